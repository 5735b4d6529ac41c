// The instructions that reduce rows or columns.
#pragma once

#include "elementwise.h"

namespace tmr {

// In lanes that the compiler can keep in vectors, which it may not do to one long chain.
template <typename Formula, typename T>
T fold_row(const T *values, int64_t count) {
    constexpr int64_t LANES = 16;
    T total = values[0];
    int64_t done = 1;
    if (count >= LANES) {
        T lanes[LANES];
        std::copy_n(values, LANES, lanes);
        for (done = LANES; done + LANES <= count; done += LANES) {
#pragma GCC unroll 1
            for (int64_t lane = 0; lane < LANES; ++lane)
                lanes[lane] = Formula::of(lanes[lane], values[done + lane]);
        }
#pragma GCC unroll 1
        for (int64_t lane = 0; lane < 8; ++lane)
            lanes[lane] = Formula::of(lanes[lane], lanes[lane + 8]);
#pragma GCC unroll 1
        for (int64_t lane = 0; lane < 4; ++lane)
            lanes[lane] = Formula::of(lanes[lane], lanes[lane + 4]);
        total = Formula::of(Formula::of(lanes[0], lanes[2]), Formula::of(lanes[1], lanes[3]));
    }
    for (; done < count; ++done)
        total = Formula::of(total, values[done]);
    return total;
}

inline Block in_domain(const Block &block) { return converted(block, domain_of(block.type)); }

// Room for one result for each row, with the flags that those have.
inline Block one_for_each_row(const Block &block, Type type) {
    const Block totals =
        block.data ? Block::fresh(type, block.rows, 1) : Block{type, block.rows, 1};
    return totals.also_flagged_by(block.worst_in_rows());
}

template <typename Formula>
void fold_rows(Instruction &call) {
    const Block values = in_domain(call.read()), totals = one_for_each_row(values, values.type);
    in_domain_of(values.type, [&](auto zero) {
        using T = decltype(zero);
        for (int64_t row = 0; totals.data && row < values.rows; ++row)
            *totals.row<T>(row) = fold_row<Formula>(values.row<T>(row), values.columns);
    });
    call.write(totals);
}

inline void fold_down(Instruction &call, const Rowwise &formula) {
    const Block values = in_domain(call.read());
    Block flags = {values.type, 1, values.columns, values.flag};
    if (values.flags)
        flags = values.transposed().worst_in_rows().transposed();
    if (!values.data)
        return call.write(flags);
    Block totals = Block::fresh(values.type, 1, values.columns), spare = totals.like(values.type);
    in_domain_of(values.type, [&](auto zero) {
        using T = decltype(zero);
        std::copy_n(values.row<T>(0), values.columns, totals.row<T>(0));
        for (int64_t row = 1; row < values.rows; ++row, std::swap(totals, spare))
            formula(spare.row<T>(0), totals.row<T>(0), values.row<T>(row), values.row<T>(row),
                    values.columns);
    });
    call.write(totals.also_flagged_by(flags));
}

template <typename Formula>
void fold_columns(Instruction &call) {
    fold_down(call, rowwise<Formula>());
}

enum Extreme { GREATEST, LEAST };

// Whether one element of a block in its domain is more extreme than one of another.
inline bool beats(Extreme extreme, Type domain, Cell one, Cell other) {
    if (extreme == LEAST)
        std::swap(one, other);
    return domain == Type::F32 ? float_of(one.bits) > float_of(other.bits)
                               : static_cast<int64_t>(one.bits) > static_cast<int64_t>(other.bits);
}

// Where the first of a row's extreme values is.
template <typename T>
int32_t place_of_extreme(Extreme extreme, const T *values, int32_t count,
                         int32_t *__restrict places) {
    const T best =
        extreme == GREATEST ? fold_row<Greater>(values, count) : fold_row<Lesser>(values, count);
    for (int32_t at = 0; at < count; ++at)
        places[at] = ((values[at] == best) | (values[at] != values[at])) ? at : count;
    return fold_row<Lesser>(places, count);
}

inline void find_extremes(Instruction &call, Extreme extreme, bool is_of_columns) {
    const Block values = in_domain(is_of_columns ? call.read().transposed() : call.read());
    const Block flags = values.worst_in_rows(), places = one_for_each_row(values, Type::I32);
    int32_t *const spare = scratch<int32_t>(values.columns);
    in_domain_of(values.type, [&](auto zero) {
        for (int64_t row = 0; places.data && row < values.rows; ++row)
            *places.row<int32_t>(row) =
                place_of_extreme(extreme, values.row<decltype(zero)>(row), values.columns, spare);
    });
    if (call.results.size == 2) {
        const Block best = Block::of(values.type, values.rows, 1, [&](int64_t row, int64_t) {
            return Cell{values.at(row, places.at(row, 0).bits).bits, flags.flag_at(row, 0)};
        });
        call.write(is_of_columns ? best.transposed() : best);
    }
    call.write(is_of_columns ? places.transposed() : places, call.results.size - 1);
}

template <Extreme EXTREME>
void extremes_of_rows(Instruction &call) {
    find_extremes(call, EXTREME, false);
}

template <Extreme EXTREME>
void extremes_of_columns(Instruction &call) {
    find_extremes(call, EXTREME, true);
}

template <Extreme EXTREME>
void winners_in_part(Instruction &call) {
    const int64_t rows = call.result().valid_rows, columns = call.result().valid_columns;
    const Block a = in_domain(call.read(0)), b = in_domain(call.read(1));
    const auto winners_among = [&](const Block &of_a, const Block &of_b) {
        return Block::of(of_a.type, rows, columns, [&](int64_t row, int64_t column) {
            if (!is_within(a, row, column) || !is_within(b, row, column))
                return (is_within(a, row, column) ? of_a : of_b).at(row, column);
            const Cell ours = a.at(row, column), theirs = b.at(row, column);
            const Cell winner =
                (beats(EXTREME, a.type, theirs, ours) ? of_b : of_a).at(row, column);
            return Cell{winner.bits, std::max({winner.flag, ours.flag, theirs.flag})};
        });
    };
    const Block values = winners_among(a, b);
    const Block places =
        winners_among(call.read(2, a.rows, a.columns), call.read(3, b.rows, b.columns));
    call.write(values);
    call.write(places, 1);
}

inline void sum_pairs(Instruction &call) {
    const int64_t rows = call.result().valid_rows, columns = call.result().valid_columns;
    const Block all = call.read(0, rows, columns);
    Few<Block> halves;
    for (const int64_t first : {0, 1}) {
        halves.add(Block::of(all.type, rows, columns / 2, [&](int64_t row, int64_t column) {
            return all.at(row, 2 * column + first);
        }));
    }
    call.write(applied(rowwise<Add>(), halves).part(0, 0, rows, columns));
}

} // namespace tmr
