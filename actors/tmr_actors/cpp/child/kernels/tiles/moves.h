// The instructions that move values between tiles, or make them up from nothing.
#pragma once

#include "elementwise.h"
#include "kernels/unit.h"

namespace tmr {

// A tile's values as they arrive in another type. Only on their way out of Acc are they converted.
inline Block leaving(const Instruction &call, Block block, Type to, bool is_quantised) {
    if (call.option<pto::ReluPreMode>(RELU) == pto::ReluPreMode::NormalRelu)
        block = converted(applied(rowwise<Relu>(), {{block}, 1}), block.type);
    const bool is_from_acc = space_of(call.source()) == pto::TileType::Acc;
    const bool is_bias = call.results.size && space_of(call.result()) == pto::TileType::Bias;
    const bool narrows =
        is_from_acc && block.type == Type::F32 && (to == Type::F16 || to == Type::BF16);
    if (!(is_from_acc && is_quantised) && (narrows || is_bias))
        return converted(block, to);
    if (!(is_from_acc && is_quantised) && width_of(block.type) == width_of(to))
        return block.as(to);
    return Block{to, block.rows, block.columns}.also_flagged_by(block);
}

// `corners` is how many of the call's numbers are coordinates. Any other is a scale.
inline void move_window(Instruction &call, const Window &to, const Window &from, int corners) {
    const bool is_quantised = call.scales.size || call.numbers.size > corners;
    call.write(to, leaving(call, from.read(), to.type, is_quantised));
}

inline Window filled_part_of(const Local &tile) {
    const bool is_factor =
        space_of(tile) == pto::TileType::Left || space_of(tile) == pto::TileType::Right;
    const bool is_whole = is_factor && !is_a5 && tile.form->compact == pto::CompactMode::Null;
    return is_whole ? window_of(tile).part(0, 0, tile.form->rows, tile.form->columns)
                    : window_of(tile);
}

inline void move(Instruction &call) {
    Window to = filled_part_of(call.result());
    const Local &from = call.source();
    if (space_of(from) == pto::TileType::Vec && space_of(call.result()) == pto::TileType::Vec)
        to = to.part(0, 0, std::min(to.rows, from.valid_rows),
                     std::min(to.columns, from.valid_columns));
    move_window(call, to, window_of(from).part(0, 0, to.rows, to.columns), 0);
}

inline void extract(Instruction &call) {
    for (int which = 0; which < call.results.size; ++which) {
        const Window to = filled_part_of(call.result(which));
        const int64_t row = call.number(2 * which), column = call.number(2 * which + 1);
        move_window(call, to, window_of(call.source()).part(row, column, to.rows, to.columns),
                    2 * call.results.size);
    }
}

inline void insert(Instruction &call) {
    const Window from = window_of(call.source());
    move_window(
        call,
        window_of(call.result()).part(call.number(0), call.number(1), from.rows, from.columns),
        from, 2);
}

inline void transpose(Instruction &call) {
    call.write(call.read().transposed().as(type_of(call.result())));
}

inline void concatenate(Instruction &call) {
    const Local &result = call.result();
    const int64_t rows = result.valid_rows;
    const Block a = call.read(0, rows, call.source(0).valid_columns).copied();
    const Block b = call.read(1, rows, call.source(1).valid_columns).copied();
    if (call.sources.size == 2) {
        call.write(a);
        return call.write(b, 0, 0, a.columns);
    }
    // Each row has its own lengths, multiplied by the size of an element of theirs.
    const Block of_a = converted(call.read(2, rows, 1), Type::I64).copied();
    const Block of_b = converted(call.read(3, rows, 1), Type::I64).copied();
    const int64_t size = width_of(type_of(call.source(2)));
    for (int64_t row = 0; row < rows; ++row) {
        const Cell left = of_a.at(row, 0), right = of_b.at(row, 0);
        const Flag flag = std::max(left.flag, right.flag);
        const int64_t first = std::min<uint64_t>(left.bits / size, result.valid_columns);
        const int64_t both = std::min<uint64_t>(first + right.bits / size, result.valid_columns);
        call.write(
            Block::of(a.type, 1, flag < UNKNOWN ? both : result.valid_columns,
                      [&](int64_t, int64_t column) {
                          const Cell cell =
                              column < first ? a.at(row, column) : b.at(row, column - first);
                          return Cell{cell.bits, flag < UNKNOWN ? std::max(cell.flag, flag) : flag};
                      }),
            0, row);
        if (call.results.size == 2)
            call.write(Block::filled(Type::I64, 1, 1, {static_cast<uint64_t>(both * size), flag}),
                       1, row);
    }
}

inline void fill_pad(Instruction &call) {
    const Local &result = call.result();
    const Form &form = *result.form;
    const bool is_mat = space_of(result) == pto::TileType::Mat;
    const int64_t rows = is_a5 || is_mat ? form.rows : result.valid_rows;
    const Block from = call.read().copied();
    const Cell pad = padding(form.type, is_mat ? pto::PadValue::Zero : form.pad);
    const int64_t kept = std::min(from.rows, rows);
    call.write(from);
    if (from.columns < form.columns)
        call.write(Block::filled(form.type, kept, form.columns - from.columns, pad), 0, 0,
                   from.columns);
    if (kept < rows)
        call.write(Block::filled(form.type, rows - kept, form.columns, pad), 0, kept);
}

// For these two, a row of the results is the second's followed by the first's.
template <typename Source>
void write_both(Instruction &call, Source cell_at) {
    const int64_t rows = call.result().valid_rows, columns = call.result().valid_columns;
    const auto half = [&](int64_t which) {
        return Block::of(type_of(call.result()), rows, columns,
                         [&](int64_t row, int64_t column) { return cell_at(row, column, which); });
    };
    const Block first = half(0), second = half(1);
    call.write(first, 1);
    call.write(second, 0);
}

inline void interleave(Instruction &call) {
    const int64_t rows = call.result().valid_rows, columns = call.result().valid_columns;
    const Block b = call.read(0, rows, columns), a = call.read(1, rows, columns);
    write_both(call, [&](int64_t row, int64_t column, int64_t half) {
        const int64_t place = half * columns + column;
        return (place % 2 ? b : a).at(row, place / 2);
    });
}

inline void deinterleave(Instruction &call) {
    const Block b = call.read(0), a = call.read(call.sources.size - 1);
    write_both(call, [&](int64_t row, int64_t column, int64_t parity) {
        const int64_t place = 2 * column + parity;
        if (place < a.columns || call.sources.size == 1)
            return a.at(row, place);
        return b.at(row, place - a.columns);
    });
}

inline void expand_scalar(Instruction &call) {
    const Local &result = call.result();
    call.require(call.inputs.size == 1);
    call.write(call.read(call.inputs[0], result.valid_rows, result.valid_columns, type_of(result)));
}

inline void expand_rows(Instruction &call) {
    const Local &result = call.result();
    call.write(call.read(0, result.valid_rows, 1).tiled(result.valid_rows, result.valid_columns));
}

inline void expand_columns(Instruction &call) {
    const Local &result = call.result();
    call.write(
        call.read(0, 1, result.valid_columns).tiled(result.valid_rows, result.valid_columns));
}

inline void count_up(Instruction &call) {
    const int64_t columns = call.result().valid_columns, step = call.options[CONSTANT] ? -1 : 1;
    call.require(call.inputs.size == 1);
    const Block steps = Block::of(Type::I64, 1, columns, [&](int64_t, int64_t column) {
        return Cell{static_cast<uint64_t>(column * step)};
    });
    call.write(
        applied(rowwise<Add>(),
                {{call.read(call.inputs[0], 1, columns, type_of(call.result())), steps}, 2}));
}

inline void triangle(Instruction &call) {
    const Local &result = call.result();
    call.write(Block::of(Type::U8, result.valid_rows, result.valid_columns,
                         [&](int64_t row, int64_t column) {
                             const int64_t beyond = column - row - call.number(0);
                             return Cell{call.options[CONSTANT] ? beyond >= 0 : beyond <= 0};
                         }));
}

} // namespace tmr
