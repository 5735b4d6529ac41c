#include "window.h"

namespace tmr {
namespace {

bool is_empty(const Window &window) {
    return !window.buffer || window.rows <= 0 || window.columns <= 0;
}

bool runs_downwards(const Window &window) {
    return window.down.run_from(0) > 1 && window.rows > 1 &&
           (window.across.run_from(0) == 1 || window.columns == 1);
}

// The bytes of a window of half bytes. The two halves of each lie side by side in a row.
Window in_bytes(Window window) {
    window.type = Type::U8;
    window.columns = (window.columns + 1) / 2;
    window.across.first /= 2;
    window.across.digits[0] = {window.across.digits[0].count / 2, 2};
    for (Axis *axis : {&window.down, &window.across}) {
        for (int digit = 0; digit < axis->size; ++digit)
            axis->digits[digit].step /= 2;
    }
    return window;
}

// Calls `action(offset, row, column, count)` for each run of elements that lie side by side.
// With `joins_rows`, a run may go on into the next rows.
template <typename Action>
void for_each_run_in(const Window &window, bool joins_rows, Action action) {
    const int64_t width = width_of(window.type), columns = window.columns;
    const Axis &down = window.down, &across = window.across;
    if (joins_rows && across.run_from(0) >= columns && down.size == 1 &&
        down.digits[0].step == columns)
        return action(window.range().first, 0, 0, window.rows * columns);
    int64_t *const starts = scratch<int64_t>(window.rows);
    for (int64_t row = 0; row < window.rows; ++row)
        starts[row] = window.start + down.offset_of(row) * width;
    for (int64_t column = 0, count; column < columns; column += count) {
        count = std::min(across.run_from(column), columns - column);
        const int64_t within = across.offset_of(column) * width;
        for (int64_t row = 0; row < window.rows; ++row)
            action(starts[row] + within, row, column, count);
    }
}

// Most runs of a boxed tile are this short, and a call would cost more than the copy.
void copy_run(char *to, const char *from, int64_t length) {
    length == 32 ? memcpy(to, from, 32) : memcpy(to, from, length);
}

Block read_known(const Window &window, char *bytes, int64_t low) {
    const int64_t width = width_of(window.type);
    const Block block = Block::fresh(window.type, window.rows, window.columns);
    for_each_run_in(window, true, [&](int64_t offset, int64_t row, int64_t column, int64_t count) {
        copy_run(block.data + (row * block.pitch + column) * width, bytes + (offset - low),
                 count * width);
    });
    return block;
}

Block read_with_flags(const Window &window, Flag trace) {
    const int64_t width = width_of(window.type);
    const Block block = Block::fresh(window.type, window.rows, window.columns);
    Flag *const flags = scratch<Flag>(block.size() * width);
    for_each_run_in(window, true, [&](int64_t offset, int64_t row, int64_t column, int64_t count) {
        const int64_t at = (row * block.pitch + column) * width;
        window.buffer->read(offset, count * width, block.data + at, flags + at);
        if (trace)
            window.buffer->trace_unwritten(offset, count * width, flags + at, trace);
    });
    if (are_all(flags[0], flags, block.size() * width))
        return block.also_flagged_by({block.type, block.rows, block.columns, flags[0]});
    for (int64_t element = 0; element < block.size(); ++element)
        flags[element] = worst_of(flags + element * width, width);
    return block.with_flags(flags);
}

} // namespace

Axis::Axis(std::initializer_list<Digit> given) {
    for (const Digit &digit : given) {
        Digit *const last = size ? &digits[size - 1] : nullptr;
        if (last && (last->count == 1 || last->count * last->step == digit.step) &&
            digit.count != 1)
            *last = {last->count * digit.count, last->count == 1 ? digit.step : last->step};
        else if (!last || digit.count != 1)
            digits[size++] = digit;
    }
}

int64_t Axis::offset_of(int64_t index) const {
    int64_t offset = 0;
    index += first;
    for (int digit = 0; digit < size - 1; index /= digits[digit++].count)
        offset += index % digits[digit].count * digits[digit].step;
    return offset + index * digits[size - 1].step;
}

std::pair<int64_t, int64_t> Axis::bounds(int64_t count) const {
    int64_t low = 0, high = 0, from = first, to = first + count - 1;
    for (int digit = 0; digit < size; ++digit) {
        const auto [base, step] = digits[digit];
        int64_t least = from, most = to;
        if (digit < size - 1) {
            from /= base, to /= base;
            least = from == to ? least % base : 0;
            most = from == to ? most % base : base - 1;
        }
        low += std::min(least * step, most * step);
        high += std::max(least * step, most * step);
    }
    return {low, high};
}

int64_t Axis::run_from(int64_t index) const {
    if (digits[0].step != 1)
        return 1;
    return size == 1 ? INT64_MAX : digits[0].count - (first + index) % digits[0].count;
}

Window Window::part(int64_t first_row, int64_t first_column, int64_t height, int64_t length) const {
    Window part = {buffer, start, type, height, length, down, across};
    part.down.first += first_row;
    part.across.first += first_column;
    return part;
}

std::pair<int64_t, int64_t> Window::range() const {
    const auto [top, bottom] = down.bounds(rows);
    const auto [left, right] = across.bounds(columns);
    const int64_t halves = is_packed(type) ? 1 : 2 * width_of(type);
    return {start + (top + left) * halves / 2, start + ((bottom + right + 1) * halves + 1) / 2};
}

Block Window::known_rows() const {
    const int64_t pitch = down.digits[0].step;
    if (is_empty(*this) || across.run_from(0) < columns || down.size > 1 || pitch < columns)
        return {type, rows, columns};
    const auto [low, high] = range();
    return {type, rows, columns, KNOWN, nullptr, buffer->known_bytes(low, high - low), pitch};
}

Block Window::read(Flag trace) const {
    const Block blank = {type, std::max<int64_t>(rows, 0), std::max<int64_t>(columns, 0)};
    if (is_empty(*this))
        return blank;
    const auto [low, high] = range();
    if (!trace && (buffer->knows_nothing(low, high - low) || buffer->is_unchosen(low, high - low)))
        return blank;
    if (runs_downwards(*this))
        return transposed().read(trace).transposed();
    if (is_packed(type)) {
        const Block bytes = in_bytes(*this).read(trace);
        return Block::of(type, rows, columns, [&](int64_t row, int64_t column) {
            const Cell pair = bytes.at(row, column / 2);
            return Cell{pair.bits >> column % 2 * 4 & 0xf, pair.flag};
        });
    }
    if (const Block plain = known_rows(); plain.data)
        return plain;
    char *const bytes = buffer->known_bytes(low, high - low);
    return bytes ? read_known(*this, bytes, low) : read_with_flags(*this, trace);
}

void Window::write(const Block &block) const {
    if (is_empty(*this))
        return;
    const auto [low, high] = range();
    const int64_t width = width_of(type), length = high - low;
    const bool is_dense = length * (is_packed(type) ? 2 : 1) == block.size() * width;
    if (block.is_blank() && block.flag == UNKNOWN && buffer->knows_nothing(low, length))
        return;
    if (block.is_blank() && is_dense)
        return buffer->write(low, length, nullptr, block.flag);
    if (runs_downwards(*this))
        return transposed().write(block.transposed());
    if (is_packed(type)) {
        const Window bytes = in_bytes(*this);
        return bytes.write(
            Block::of(Type::U8, rows, bytes.columns, [&](int64_t row, int64_t column) {
                const Cell one = block.at(row, 2 * column), other = block.at(row, 2 * column + 1);
                return Cell{one.bits | other.bits << 4, std::max(one.flag, other.flag)};
            }));
    }
    char *bytes = nullptr;
    if (block.flag == KNOWN)
        bytes = is_dense ? buffer->bytes_to_fill(low, length) : buffer->known_bytes(low, length);
    const char *const data =
        block.data || !block.flags ? block.data : scratch<char>(block.size() * width);
    const int64_t pitch = block.data ? block.pitch : columns, lowest = low;
    Flag *const flags = block.flags ? scratch<Flag>(block.size() * width) : nullptr;
    for (int64_t at = 0; flags && at < block.size() * width; ++at)
        flags[at] = block.flags[at >> __builtin_ctzll(width)];
    for_each_run_in(
        *this, pitch == columns, [&](int64_t offset, int64_t row, int64_t column, int64_t count) {
            const char *const from = data ? data + (row * pitch + column) * width : nullptr;
            if (bytes)
                copy_run(bytes + (offset - lowest), from, count * width);
            else if (flags)
                buffer->write(offset, count * width, from,
                              flags + (row * columns + column) * width);
            else
                buffer->write(offset, count * width, from, block.flag);
        });
}

} // namespace tmr
