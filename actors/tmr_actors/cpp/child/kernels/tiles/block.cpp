#include "block.h"

#include <sys/mman.h>

#include "failures.h"

namespace tmr {
namespace {

constexpr int64_t SCRATCH_BYTES = int64_t{1} << 31, SCRATCH_ALIGNMENT = 64;
int64_t scratch_used = 0;

template <typename T>
void transpose_elements(const T *from, int64_t pitch, T *to, int64_t rows, int64_t columns) {
    constexpr int64_t SIDE = 16; // of a square that stays in the cache
    for (int64_t top = 0; top < rows; top += SIDE) {
        const int64_t bottom = std::min(rows, top + SIDE);
        for (int64_t column = 0; column < columns; ++column) {
            for (int64_t row = top; row < bottom; ++row)
                to[column * rows + row] = from[row * pitch + column];
        }
    }
}

template <typename T>
void tile_elements(const T *from, int64_t pitch, int64_t rows, int64_t columns, T *to,
                   int64_t height, int64_t length) {
    for (int64_t row = 0; row < height; ++row, to += length) {
        const T *const line = from + row % rows * pitch;
        if (columns == 1)
            std::fill_n(to, length, *line);
        for (int64_t done = 0; columns > 1 && done < length; done += columns)
            std::copy_n(line, std::min(columns, length - done), to + done);
    }
}

} // namespace

void *scratch_bytes(int64_t count) {
    const int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    static void *const start = mmap(0, SCRATCH_BYTES, PROT_READ | PROT_WRITE, unbacked, -1, 0);
    if (start == MAP_FAILED || count < 0 || count > SCRATCH_BYTES - scratch_used)
        end_with(Ending::CRASH, "a tile instruction's shape or strides are impossibly large");
    char *const bytes = static_cast<char *>(start) + scratch_used;
    scratch_used += (count / SCRATCH_ALIGNMENT + 1) * SCRATCH_ALIGNMENT;
    return bytes;
}

void free_scratch() { scratch_used = 0; }

Block Block::filled(Type type, int64_t rows, int64_t columns, Cell cell) {
    if (cell.flag >= UNKNOWN)
        return {type, rows, columns, cell.flag};
    Block one = fresh(type, 1, 1);
    one.put(0, cell.bits);
    one.flag = cell.flag;
    return one.tiled(rows, columns);
}

Block Block::like(Type other) const {
    char *const room = data ? scratch<char>(size() * width_of(other)) : nullptr;
    return {other, rows, columns, flag, flags, room, columns};
}

Block Block::with_flags(Flag *each) const {
    Flag best = LAST_TRACE, worst = KNOWN;
    for (int64_t at = 0, count = size(); at < count; ++at) {
        best = std::min(best, each[at]);
        worst = std::max(worst, each[at]);
    }
    return {
        type, rows, columns, worst, best < worst ? each : nullptr, best < UNKNOWN ? data : nullptr,
        pitch};
}

Block Block::also_flagged_by(const Block &other) const {
    if (other.flag == KNOWN)
        return *this;
    const Block &even = flags ? other : *this, &uneven = flags ? *this : other;
    if (!even.flags && (!uneven.flags || even.flag >= uneven.flag)) {
        const Flag worst = std::max(flag, other.flag);
        return {type, rows, columns, worst, nullptr, worst < UNKNOWN ? data : nullptr, pitch};
    }
    Flag *const each = scratch<Flag>(size());
    even.flags ? memcpy(each, even.flags, size()) : memset(each, even.flag, size());
    const Flag *const theirs = uneven.flags;
    for (int64_t at = 0, count = size(); at < count; ++at)
        each[at] = std::max(each[at], theirs[at]);
    return with_flags(each);
}

Block Block::worst_in_rows() const {
    const Block column = {type, rows, 1, flag};
    if (!flags)
        return column;
    Flag *const each = scratch<Flag>(rows);
    for (int64_t row = 0; row < rows; ++row)
        each[row] = worst_of(flags + row * columns, columns);
    return column.with_flags(each);
}

Block Block::copied() const {
    Block copy = like(type);
    const int64_t width = width_of(type);
    for (int64_t row = 0; data && row < rows; ++row)
        memcpy(copy.data + row * columns * width, data + row * pitch * width, columns * width);
    return copy;
}

Block Block::transposed() const {
    Block turned = like(type);
    std::swap(turned.rows, turned.columns);
    turned.pitch = rows;
    if (flags)
        transpose_elements(flags, columns, turned.flags = scratch<Flag>(size()), rows, columns);
    if (data) {
        with_width(width_of(type), [&](auto zero) {
            using T = decltype(zero);
            transpose_elements(row<T>(0), pitch, turned.row<T>(0), rows, columns);
        });
    }
    return turned;
}

Block Block::part(int64_t first_row, int64_t first_column, int64_t height, int64_t length) const {
    const bool is_inside = first_row + height <= rows && first_column + length <= columns;
    if (is_inside && !flags) {
        char *const corner =
            data ? data + (first_row * pitch + first_column) * width_of(type) : data;
        return {type, height, length, flag, nullptr, corner, pitch};
    }
    return of(type, height, length, [&](int64_t row, int64_t column) {
        return at(first_row + row, first_column + column);
    });
}

Block Block::tiled(int64_t height, int64_t length) const {
    Block wide = {type, height, length, size() ? flag : UNKNOWN};
    if (flags)
        tile_elements(flags, columns, rows, columns, wide.flags = scratch<Flag>(wide.size()),
                      height, length);
    if (data && size()) {
        const int64_t distinct = rows == 1 ? 1 : height;
        wide.data = scratch<char>(distinct * length * width_of(type));
        wide.pitch = rows == 1 ? 0 : length;
        with_width(width_of(type), [&](auto zero) {
            using T = decltype(zero);
            tile_elements(row<T>(0), pitch, rows, columns, wide.row<T>(0), distinct, length);
        });
    }
    return wide;
}

} // namespace tmr
