// Products of matrices.
#pragma once

#include "reductions.h"

namespace tmr {

// The product is worked out in panels of this size, whose sums stay in registers.
constexpr int64_t PANEL_ROWS = 4, PANEL_VECTORS = 2, VECTOR_BYTES = 32;

template <typename T>
void multiply_panel(const T *const (&left)[PANEL_ROWS], const T *right, int64_t right_pitch,
                    int64_t depth, T *to, int64_t pitch) {
    typedef T Vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T))));
    Vector sums[PANEL_ROWS][PANEL_VECTORS] = {};
    for (int64_t k = 0; k < depth; ++k) {
        const Vector *const line = reinterpret_cast<const Vector *>(right + k * right_pitch);
#pragma GCC unroll 8
        for (int64_t each = 0; each < PANEL_ROWS * PANEL_VECTORS; ++each)
            sums[each / PANEL_VECTORS][each % PANEL_VECTORS] +=
                left[each / PANEL_VECTORS][k] * line[each % PANEL_VECTORS];
    }
#pragma GCC unroll 8
    for (int64_t each = 0; each < PANEL_ROWS * PANEL_VECTORS; ++each)
        reinterpret_cast<Vector *>(to + each / PANEL_VECTORS * pitch)[each % PANEL_VECTORS] =
            sums[each / PANEL_VECTORS][each % PANEL_VECTORS];
}

template <typename T>
Block product_of(const Block &a, Block b) {
    constexpr int64_t PANEL_COLUMNS = PANEL_VECTORS * VECTOR_BYTES / sizeof(T);
    const int64_t columns = b.columns,
                  pitch = (columns + PANEL_COLUMNS - 1) / PANEL_COLUMNS * PANEL_COLUMNS;
    if (pitch != columns)
        b = b.tiled(b.rows, pitch);
    Block product = Block::fresh(a.type, a.rows + PANEL_ROWS, pitch);
    for (int64_t column = 0; column < columns; column += PANEL_COLUMNS) {
        for (int64_t row = 0; row < a.rows; row += PANEL_ROWS) {
            const T *left[PANEL_ROWS];
            for (int64_t below = 0; below < PANEL_ROWS; ++below)
                left[below] = a.row<T>(std::min(row + below, a.rows - 1));
            multiply_panel(left, b.row<T>(0) + column, b.pitch, a.columns,
                           product.row<T>(row) + column, pitch);
        }
    }
    return product.part(0, 0, a.rows, columns);
}

// Each scale serves so many elements along the depth.
constexpr int64_t SCALED_TOGETHER = 32;

inline Block scaled(const Block &values, const Block &scales) {
    const Block each =
        Block::of(scales.type, values.rows, values.columns, [&](int64_t row, int64_t column) {
            return scales.at(row, column / SCALED_TOGETHER);
        });
    return applied(rowwise<Multiply>(), {{values, each}, 2});
}

inline void multiply_tiles(Instruction &call, bool is_one_row) {
    using pto::TileType;
    Few<const Local *> factors, scales;
    const Local *addend = nullptr;
    for (const Local *source : call.sources) {
        if (space_of(*source) == TileType::Acc || space_of(*source) == TileType::Bias)
            addend = source;
        else
            (type_of(*source) == Type::E8M0 ? scales : factors).add(source);
    }
    call.require(factors.size == 2 && scales.size % 2 == 0);
    const int64_t rows = is_one_row ? 1 : factors[0]->valid_rows,
                  columns = factors[1]->valid_columns;
    const int64_t depth = is_one_row ? factors[1]->valid_rows : factors[0]->valid_columns;
    Block a = window_of(*factors[0]).part(0, 0, rows, depth).read();
    Block b = window_of(*factors[1]).part(0, 0, depth, columns).read();
    if (scales.size && !(a.is_blank() && b.is_blank())) {
        const int64_t groups = (depth + SCALED_TOGETHER - 1) / SCALED_TOGETHER;
        a = scaled(a, window_of(*scales[0]).part(0, 0, rows, groups).read());
        b = scaled(b.transposed(),
                   window_of(*scales[1]).transposed().part(0, 0, columns, groups).read())
                .transposed();
    }
    Block product = {domain_of(a.type), rows, columns};
    if (a.data && b.data) {
        a = in_domain(a), b = converted(b, a.type);
        if (a.data && b.data)
            product =
                in_domain_of(a.type, [&](auto zero) { return product_of<decltype(zero)>(a, b); });
    }
    product = product.also_flagged_by(a.worst_in_rows().tiled(rows, columns));
    const Block down =
        b.flags ? b.transposed().worst_in_rows().transposed() : Block{b.type, 1, columns, b.flag};
    product = product.also_flagged_by(down.tiled(rows, columns));
    if (addend) {
        const bool is_bias = space_of(*addend) == TileType::Bias;
        const Block more = window_of(*addend).part(0, 0, is_bias ? 1 : rows, columns).read();
        product =
            applied(rowwise<Add>(), {{product, is_bias ? more.tiled(rows, columns) : more}, 2});
    }
    call.write(product);
}

inline void multiply(Instruction &call) { multiply_tiles(call, false); }
inline void multiply_row(Instruction &call) { multiply_tiles(call, true); }

} // namespace tmr
