// The instructions that work element by element.
#pragma once

#include "formulas.h"
#include "instruction.h"

namespace tmr {

// A formula, as a function on a row of each domain that it has.
struct Rowwise {
    template <typename T>
    using Function = void (*)(T *, const T *, const T *, const T *, int64_t);

    int inputs;
    Domain domain;
    Function<float> on_floats = nullptr;
    Function<int64_t> on_integers = nullptr;

    void operator()(float *to, const float *a, const float *b, const float *c, int64_t n) const {
        on_floats(to, a, b, c, n);
    }
    void operator()(int64_t *to, const int64_t *a, const int64_t *b, const int64_t *c,
                    int64_t n) const {
        on_integers(to, a, b, c, n);
    }
};

// `to` may be one of the others, but must not overlap them in any other way.
template <typename Formula, typename T>
void apply_to_row(T *to, const T *a, const T *b, const T *c, int64_t count) {
#pragma omp simd
    for (int64_t at = 0; at < count; ++at)
        to[at] = Formula::of(a[at], b[at], c[at]);
}

template <typename Formula>
constexpr Rowwise rowwise() {
    Rowwise formula = {Formula::INPUTS, Formula::DOMAIN_OF};
    if constexpr (Formula::DOMAIN_OF != BITS)
        formula.on_floats = apply_to_row<Formula, float>;
    if constexpr (Formula::DOMAIN_OF != FLOATS)
        formula.on_integers = apply_to_row<Formula, int64_t>;
    return formula;
}

// The blocks have one shape. The result is in the domain of the first, and in `room` if it is
// given.
inline Block applied(const Rowwise &formula, Few<Block> blocks, const Block *room = nullptr) {
    const Type given = blocks[0].type;
    const bool is_raw = formula.domain == BITS && is_float(given);
    const Type type = formula.domain == FLOATS ? Type::F32 : is_raw ? Type::I64 : domain_of(given);
    const bool has_values =
        std::all_of(blocks.begin(), blocks.end(), [](const Block &block) { return block.data; });
    Block result = {type, blocks[0].rows, blocks[0].columns, KNOWN};
    if (has_values) {
        result = room ? *room : Block::fresh(type, result.rows, result.columns);
        for (int which = 0; which < blocks.size; ++which) {
            const Block &block = blocks[which];
            blocks.items[which] =
                converted(is_raw ? block.as(unsigned_like(block.type)) : block, type);
        }
    }
    for (const Block &block : blocks)
        result = result.also_flagged_by(block);
    const Block &a = blocks[0], &b = blocks[blocks.size > 1], &c = blocks[blocks.size - 1];
    in_domain_of(type, [&](auto zero) {
        using T = decltype(zero);
        const bool is_one_run = result.pitch == a.columns && a.pitch == a.columns &&
                                b.pitch == a.columns && c.pitch == a.columns;
        const int64_t rows = !result.data ? 0 : is_one_run ? 1 : result.rows;
        for (int64_t row = 0; row < rows; ++row)
            formula(result.row<T>(row), a.row<T>(row), b.row<T>(row), c.row<T>(row),
                    is_one_run ? a.size() : a.columns);
    });
    return is_raw ? converted(result, unsigned_like(given)).as(given) : result;
}

// The usual case needs no copy: known floats, which are apart from the result or are the result.
inline bool apply_in_place(Instruction &call, const Rowwise &formula, const Few<Block> &blocks) {
    const Block room =
        call.scratches.size || !formula.on_floats ? Block{} : window_of(call.result()).known_rows();
    const auto end_of = [](const Block &block) {
        return block.row<float>(block.rows - 1) + block.columns;
    };
    const auto suits = [&](const Block &block) {
        return block.type == Type::F32 && block.flag == KNOWN &&
               ((block.data == room.data && block.pitch == room.pitch) ||
                end_of(block) <= room.row<float>(0) || end_of(room) <= block.row<float>(0));
    };
    if (!room.data || room.type != Type::F32 || !std::all_of(blocks.begin(), blocks.end(), suits))
        return false;
    applied(formula, blocks, &room);
    return true;
}

// How the inputs after the first are stretched over the result.
enum class Spread { NONE, ALONG_ROWS, DOWN_COLUMNS };

inline void apply(Instruction &call, const Rowwise &formula, Spread spread) {
    call.require(call.inputs.size == formula.inputs);
    const int64_t rows = call.result().valid_rows, columns = call.result().valid_columns;
    const Type scalar_type =
        formula.domain == FLOATS ? Type::F32 : type_of(call.source(call.sources.size - 1));
    Few<Block> blocks;
    for (const Input &input : call.inputs) {
        int64_t height = rows, length = columns;
        if (blocks.size && spread == Spread::DOWN_COLUMNS)
            height = 1;
        if (blocks.size && spread == Spread::ALONG_ROWS) {
            const bool is_one = is_by_columns(*input.tile) || formula.inputs == Dequantise::INPUTS;
            length = is_one ? 1 : std::min(per_block(input.type), input.tile->form->columns);
        }
        const Block block = call.read(input, height, length, scalar_type);
        blocks.add(height == rows && length == columns ? block : block.tiled(rows, columns));
    }
    if (apply_in_place(call, formula, blocks))
        return;
    const Block result = applied(formula, blocks);
    // Only a result that is narrower than its sources is a conversion, and so saturates.
    const bool narrows = width_of(type_of(call.result())) < width_of(type_of(call.source()));
    const auto mode = narrows ? pto::RoundMode::CAST_RINT : pto::RoundMode::CAST_NONE;
    call.write(converted(result, type_of(call.result()), mode,
                         narrows ? Overflow::CLAMP : Overflow::WRAP));
}

template <typename Formula>
void each(Instruction &call) {
    apply(call, rowwise<Formula>(), Spread::NONE);
}

template <typename Formula>
void by_rows(Instruction &call) {
    apply(call, rowwise<Formula>(), Spread::ALONG_ROWS);
}

template <typename Formula>
void by_columns(Instruction &call) {
    apply(call, rowwise<Formula>(), Spread::DOWN_COLUMNS);
}

inline bool is_within(const Block &block, int64_t row, int64_t column) {
    return row < block.rows && column < block.columns;
}

inline void apply_in_part(Instruction &call, const Rowwise &formula) {
    const Local &result = call.result();
    const Block a = call.read(0), b = call.read(1);
    const int64_t rows = std::min(a.rows, b.rows), columns = std::min(a.columns, b.columns);
    const Block both = converted(
        applied(formula, {{a.part(0, 0, rows, columns), b.part(0, 0, rows, columns)}, 2}), a.type);
    call.write(Block::of(a.type, result.valid_rows, result.valid_columns,
                         [&](int64_t row, int64_t column) {
                             return (is_within(both, row, column) ? both
                                     : is_within(a, row, column)  ? a
                                                                  : b)
                                 .at(row, column);
                         }));
}

template <typename Formula>
void in_part(Instruction &call) {
    apply_in_part(call, rowwise<Formula>());
}

inline void convert(Instruction &call) {
    using pto::SaturationMode;
    const Block from = call.read(0, call.result().valid_rows, call.result().valid_columns);
    const Type to = type_of(call.result());
    const auto mode = call.option<pto::RoundMode>(ROUNDING);
    if (from.type == Type::F32 && to == Type::F32)
        return call.write(whole_floats(from, mode));
    const bool may_wrap = (from.type == Type::F16 && width_of(to) <= 2 && to != Type::U16) ||
                          ((from.type == Type::F32 || from.type == Type::I32) && to == Type::I16) ||
                          (from.type == Type::I64 && to == Type::I32);
    const bool is_on =
        call.has(SATURATION) && call.option<SaturationMode>(SATURATION) == SaturationMode::ON;
    call.write(converted(from, to, mode, may_wrap && !is_on ? Overflow::WRAP : Overflow::CLAMP));
}

} // namespace tmr
