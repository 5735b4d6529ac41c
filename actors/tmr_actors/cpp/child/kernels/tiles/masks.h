// The instructions that pick elements: by a mask, by a pattern, or by their places.
#pragma once

#include "reductions.h"

namespace tmr {

// A byte for each pair of elements, with 1 where the comparison holds.
inline Block compared(const Block &left, const Block &right, pto::CmpMode mode) {
    const Block a = in_domain(left), b = converted(right, a.type);
    const bool has_values = a.data && b.data;
    const Block truths =
        has_values ? Block::fresh(Type::U8, a.rows, a.columns) : Block{Type::U8, a.rows, a.columns};
    // What it gives for less, equal, greater and unordered, in the order of the modes.
    constexpr uint8_t ANSWERS[] = {0b0010, 0b1101, 0b0001, 0b0011, 0b0100, 0b0110};
    const uint32_t answers = ANSWERS[static_cast<int>(mode)];
    in_domain_of(a.type, [&](auto zero) {
        using T = decltype(zero);
        for (int64_t row = 0; has_values && row < a.rows; ++row) {
            const T *const x = a.row<T>(row), *const y = b.row<T>(row);
            uint8_t *__restrict to = truths.row<uint8_t>(row);
            for (int64_t at = 0, count = a.columns; at < count; ++at)
                to[at] = (answers & (x[at] < y[at]    ? 1
                                     : x[at] == y[at] ? 2
                                     : x[at] > y[at]  ? 4
                                                      : 8)) != 0;
        }
    });
    return truths.also_flagged_by(a).also_flagged_by(b);
}

// The bytes of the first rows of a mask, whatever its elements are.
inline Window bytes_of_mask(const Local &mask, int64_t rows, int64_t bits) {
    Window window = flat_window_of(mask, Type::U8).part(0, 0, rows, (bits + 7) / 8);
    window.down = {{0, mask.form->columns * width_of(type_of(mask))}};
    return window;
}

inline void write_mask(Instruction &call, const Block &truths) {
    const Window window = bytes_of_mask(call.result(), truths.rows, truths.columns);
    if (truths.is_blank())
        return call.write(window, {Type::U8, window.rows, window.columns, truths.flag});
    const Block mask = Block::fresh(Type::U8, window.rows, window.columns);
    Flag *const flags = truths.flags ? scratch<Flag>(mask.size()) : nullptr;
    const int64_t columns = truths.columns, bytes = mask.columns;
    for (int64_t row = 0; row < mask.rows; ++row) {
        const uint8_t *const from = truths.data ? truths.row<uint8_t>(row) : nullptr;
        uint8_t *__restrict to = mask.row<uint8_t>(row);
        for (int64_t byte = 0; from && byte < bytes; ++byte) {
            uint64_t eight;
            memcpy(&eight, from + 8 * byte, 8); // scratch space has room to spare
            to[byte] = (eight & 0x0101010101010101) * 0x0102040810204080 >> 56;
        }
        to[bytes - 1] &= 0xff >> (8 * bytes - columns);
        for (int64_t byte = 0; flags && byte < bytes; ++byte)
            flags[row * bytes + byte] = worst_of(truths.flags + row * columns + 8 * byte,
                                                 std::min<int64_t>(8, columns - 8 * byte));
    }
    call.write(window, flags ? mask.with_flags(flags)
                             : mask.also_flagged_by({Type::U8, mask.rows, bytes, truths.flag}));
}

inline void compare(Instruction &call) {
    const Block a = call.read();
    write_mask(call,
               compared(a, call.read(1, a.rows, a.columns), call.option<pto::CmpMode>(COMPARISON)));
}

inline void compare_with_one(Instruction &call) {
    call.require(call.inputs.size == 2);
    const Block a = call.read(), x = call.read(call.inputs[1], 1, 1, a.type);
    write_mask(call,
               compared(a, x.tiled(a.rows, a.columns), call.option<pto::CmpMode>(COMPARISON)));
}

inline void choose(Instruction &call) {
    const Type type = type_of(call.result());
    const int64_t rows = call.result().valid_rows, columns = call.result().valid_columns;
    call.require(call.inputs.size == 3);
    const Block mask = bytes_of_mask(call.source(), rows, columns).read();
    const Block a = call.read(call.inputs[1], rows, columns, type),
                b = call.read(call.inputs[2], rows, columns, type);
    call.require(width_of(a.type) == width_of(type) && width_of(b.type) == width_of(type));
    if (mask.is_blank() && !a.flags && !b.flags)
        return call.write({type, rows, columns, std::max(mask.flag, std::min(a.flag, b.flag))});
    if (std::max({mask.flag, a.flag, b.flag}) > KNOWN) {
        return call.write(Block::of(type, rows, columns, [&](int64_t row, int64_t column) {
            const Cell byte = mask.at(row, column / 8), one = a.at(row, column),
                       other = b.at(row, column);
            const Cell chosen = byte.bits >> column % 8 & 1 ? one : other;
            const Flag own = byte.flag < UNKNOWN ? chosen.flag : std::min(one.flag, other.flag);
            return Cell{chosen.bits, std::max(byte.flag, own)};
        }));
    }
    const Block chosen = Block::fresh(type, rows, columns);
    uint8_t *const truths = scratch<uint8_t>(columns + 8);
    with_width(width_of(type), [&](auto zero) {
        using T = decltype(zero);
        for (int64_t row = 0; row < rows; ++row) {
            for (int64_t byte = 0; byte < mask.columns; ++byte) {
                const uint64_t spread =
                    mask.row<uint8_t>(row)[byte] * 0x0101010101010101u & 0x8040201008040201;
                memcpy(truths + 8 * byte, &spread, 8);
            }
            const T *const x = a.row<T>(row), *const y = b.row<T>(row);
            T *__restrict to = chosen.row<T>(row);
            for (int64_t at = 0; at < columns; ++at) {
                const T one = x[at], other = y[at];
                to[at] = truths[at] ? one : other;
            }
        }
    });
    call.write(chosen);
}

// The first index that a pattern takes, and the step to the next.
inline std::pair<int64_t, int64_t> steps_of(const Instruction &call) {
    constexpr std::pair<int64_t, int64_t> STEPS[] = {{0, 2}, {1, 2}, {0, 4}, {1, 4},
                                                     {2, 4}, {3, 4}, {0, 1}};
    call.require(call.has(PATTERN) &&
                 width_of(type_of(call.source())) == width_of(type_of(call.result())));
    return STEPS[call.options[PATTERN]];
}

inline void gather_pattern(Instruction &call) {
    const int64_t first = steps_of(call).first, step = steps_of(call).second;
    const bool picks_rows = call.options[AXIS];
    const Block from = picks_rows ? call.read().transposed() : call.read();
    const int64_t count = (from.columns - first + step - 1) / step;
    Block picked = {type_of(call.result()), from.rows, count, from.flag};
    if (!from.is_blank())
        picked = Block::of(picked.type, from.rows, count, [&](int64_t row, int64_t column) {
            return from.at(row, first + column * step);
        });
    if (!picks_rows && call.result().form->rows == 1) // which takes the rows one after another
        picked.columns = picked.pitch = picked.size(), picked.rows = 1;
    call.write(picks_rows ? picked.transposed() : picked);
}

// `from` is one row. An index that is unknown, or lies outside it, gives an unknown element.
inline Cell picked_by(Cell index, const Block &from) {
    const Cell cell =
        index.flag < UNKNOWN ? from.at(0, static_cast<int64_t>(index.bits)) : UNKNOWN_CELL;
    return {cell.bits, std::max(cell.flag, index.flag)};
}

inline void gather_matches(Instruction &call) {
    const Local &result = call.result();
    const Block from = call.read(),
                limits = flat_window_of(call.source(1), type_of(call.source(1))).read();
    const Block truths =
        compared(from, limits.part(0, 0, 1, from.rows).transposed().tiled(from.rows, from.columns),
                 call.option<pto::CmpMode>(COMPARISON));
    const Block flags = truths.worst_in_rows();
    const int64_t pitch = call.source().form->columns;
    for (int64_t row = 0; row < from.rows; ++row) {
        Block places = Block::fresh(Type::I64, 1, from.columns);
        places.flag = flags.flag_at(row, 0), places.columns = 0;
        for (int64_t column = 0; column < from.columns && places.columns < result.valid_columns;
             ++column) {
            if (truths.at(row, column).bits)
                places.put(places.columns++, call.number(0) + row * pitch + column);
        }
        call.write(places.flag < UNKNOWN ? places
                                         : Block{Type::I64, 1, result.valid_columns, places.flag},
                   0, row);
        const Cell count = {static_cast<uint64_t>(places.columns), places.flag};
        call.write(flat_window_of(call.result(1), type_of(call.result(1))).part(0, row, 1, 1),
                   Block::filled(Type::I64, 1, 1, count));
    }
}

inline void gather(Instruction &call) {
    if (call.sources.size == 1)
        return gather_pattern(call);
    if (call.results.size == 2)
        return gather_matches(call);
    const Local &result = call.result();
    const Block from = flat_window_of(call.source(), type_of(result)).read();
    const Block places =
        converted(call.read(1, result.valid_rows, result.valid_columns), Type::I64);
    if (places.is_blank() || (from.is_blank() && from.flag == UNKNOWN))
        return call.write(Block{from.type, places.rows, places.columns}.also_flagged_by(places));
    call.write(Block::of(from.type, places.rows, places.columns, [&](int64_t row, int64_t column) {
        return picked_by(places.at(row, column), from);
    }));
}

inline void gather_bytes(Instruction &call) {
    const Local &result = call.result();
    const Type type = type_of(result);
    const int64_t each = per_block(type), width = width_of(type);
    const Block from = flat_window_of(call.source(), Type::U8).read();
    const Block places = converted(
        call.read(1, result.valid_rows, (result.valid_columns + each - 1) / each), Type::I64);
    call.write(
        Block::of(type, result.valid_rows, result.valid_columns, [&](int64_t row, int64_t column) {
            const Cell start = places.at(row, column / each);
            Cell element;
            for (int64_t byte = 0; byte < width; ++byte) {
                const Cell part =
                    picked_by({start.bits + column % each * width + byte, start.flag}, from);
                element = {element.bits | part.bits << 8 * byte, std::max(element.flag, part.flag)};
            }
            return element;
        }));
}

inline void scatter_pattern(Instruction &call) {
    const int64_t first = steps_of(call).first, step = steps_of(call).second;
    const Local &result = call.result();
    const Block from = call.read();
    call.write(Block::of(type_of(result), result.valid_rows, result.valid_columns,
                         [&](int64_t row, int64_t column) {
                             int64_t &index = call.options[AXIS] ? row : column;
                             if (index % step != first)
                                 return Cell{};
                             index /= step;
                             return from.at(row, column);
                         }));
}

inline void scatter(Instruction &call) {
    if (call.sources.size == 1)
        return scatter_pattern(call);
    const Window window = flat_window_of(call.result(), type_of(call.result()));
    const Block places = converted(call.read(1), Type::I64),
                from = call.read(0, places.rows, places.columns);
    if (places.flag >= UNKNOWN)
        return call.write(window, {window.type, 1, window.columns, places.flag});
    Cell *const cells = scratch<Cell>(window.columns);
    const Block old = is_a5 ? window.read() : Block::filled(window.type, 1, window.columns, {});
    for (int64_t place = 0; place < window.columns; ++place)
        cells[place] = old.at(0, place);
    for (int64_t row = 0; row < places.rows; ++row) {
        for (int64_t column = 0; column < places.columns; ++column) {
            const Cell place = places.at(row, column), cell = from.at(row, column);
            if (place.bits < static_cast<uint64_t>(window.columns))
                cells[place.bits] = {cell.bits, std::max(cell.flag, place.flag)};
        }
    }
    call.write(window, Block::of(window.type, 1, window.columns,
                                 [&](int64_t, int64_t place) { return cells[place]; }));
}

} // namespace tmr
