// What the four tile kernels share. Each works on 16 heads at a time.
#pragma once

#include <pto/pto-inst.hpp>

#include "tensor.h"

using namespace pto;

constexpr int HEADS = 16, MOST = 128; // tokens in a block, and elements in a head

// One of a task's tensors, as rows.
template <typename T>
struct Rows {
    using Part = GlobalTensor<T, Shape<1, 1, 1, DYNAMIC, DYNAMIC>, Stride<1, 1, 1, DYNAMIC, 1>>;

    explicit Rows(int64_t word) {
        const auto &tensor = *reinterpret_cast<__gm__ ChipTensor *>(word);
        start = reinterpret_cast<__gm__ T *>(tensor.buffer.addr) + tensor.start_offset;
        count = tensor.shapes[0];
        length = tensor.ndims > 1 ? tensor.shapes[1] : 1;
        pitch = tensor.strides[0];
    }

    int heads_from(int first) const { return count - first < HEADS ? count - first : HEADS; }
    Part heads(int first) const {
        return {start + first * pitch, {heads_from(first), length}, {pitch}};
    }
    Part all() const { return {start, {count, length}, {pitch}}; }

    // For a tensor with one number for each head.
    auto numbers(int first) const {
        using Line = GlobalTensor<T, Shape<1, 1, 1, 1, DYNAMIC>, Stride<1, 1, 1, 1, 1>>;
        return Line(start + first, {heads_from(first)});
    }

    __gm__ T *start;
    int count, length, pitch;
};

template <typename T, PadValue PAD = PadValue::Null>
using ByHead = Tile<TileType::Vec, T, HEADS, MOST, BLayout::RowMajor, DYNAMIC, DYNAMIC,
                    SLayout::NoneBox, 512, PAD>;

// These two are the same bytes: arithmetic takes the row, and a tile's rows take the column.
using Numbers = Tile<TileType::Vec, float, 1, HEADS, BLayout::RowMajor, 1, DYNAMIC>;
using Column = Tile<TileType::Vec, float, HEADS, 1, BLayout::ColMajor, DYNAMIC, 1>;

template <typename AnyTile, typename... Extents>
AnyTile placed(int slot, Extents... extents) {
    AnyTile tile(extents...);
    TASSIGN(tile, slot * HEADS * MOST * sizeof(float));
    return tile;
}

inline Column as_column(const Numbers &numbers) {
    Column column(numbers.GetValidCol());
    TRESHAPE(column, numbers);
    return column;
}

inline void hand_over(pipe_t from, pipe_t to) {
    set_flag(from, to, EVENT_ID0);
    wait_flag(from, to, EVENT_ID0);
}

// out = left × right, for each 16 heads. `right` has been loaded.
template <typename Loaded>
void multiply(const Rows<bfloat16_t> &left, const Loaded &right, const Rows<float> &out) {
    using Staged = Tile<TileType::Mat, bfloat16_t, HEADS, MOST, BLayout::ColMajor, DYNAMIC, DYNAMIC,
                        SLayout::RowMajor>;
    auto b =
        placed<TileRight<bfloat16_t, MOST, MOST, DYNAMIC, DYNAMIC>>(0, left.length, out.length);
    hand_over(PIPE_MTE2, PIPE_MTE1);
    TMOV(b, right);
    for (int first = 0; first < left.count; first += HEADS) {
        const int heads = left.heads_from(first);
        auto staged = placed<Staged>(4, heads, left.length);
        auto a = placed<TileLeft<bfloat16_t, HEADS, MOST, DYNAMIC, DYNAMIC>>(0, heads, left.length);
        auto product = placed<TileAcc<float, HEADS, MOST, DYNAMIC, DYNAMIC>>(0, heads, out.length);
        TLOAD(staged, left.heads(first));
        hand_over(PIPE_MTE2, PIPE_MTE1);
        TMOV(a, staged);
        hand_over(PIPE_MTE1, PIPE_M);
        TMATMUL(product, a, b);
        hand_over(PIPE_M, PIPE_FIX);
        TSTORE(out.heads(first), product);
        pipe_barrier(PIPE_ALL);
    }
}
