// One slab of one tile of a product. Its loads are double-buffered, as generated kernels' are.
#include "tiles.h"

constexpr int STEP = 64;

extern "C" void kernel_entry(int64_t *words) {
    const int64_t layer = words[3], column = words[4], first = words[5];
    TileLeft<float, ROWS, STEP> left[2];
    TileRight<float, STEP, TILE> right[2];
    TileAcc<float, ROWS, TILE> sum;
    TASSIGN(sum, 0);
    for (int side = 0; side < 2; ++side) {
        TASSIGN(left[side], side * ROWS * STEP * sizeof(float));
        TASSIGN(right[side], side * STEP * TILE * sizeof(float));
        set_flag(PIPE_M, PIPE_MTE2, side);
    }
    for (int64_t depth = first, side = 0; depth < first + SLAB; depth += STEP, side ^= 1) {
        wait_flag(PIPE_M, PIPE_MTE2, side);
        TLOAD(left[side], Part<ROWS, STEP>(at(words[0], 0, depth)));
        TLOAD(right[side], Part<STEP, TILE>(at(words[1], layer * WIDTH + depth, column)));
        order(PIPE_MTE2, PIPE_M);
        if (depth == first)
            TMATMUL(sum, left[side], right[side]);
        else
            TMATMUL_ACC(sum, sum, left[side], right[side]);
        set_flag(PIPE_M, PIPE_MTE2, side);
    }
    for (int side = 0; side < 2; ++side)
        wait_flag(PIPE_M, PIPE_MTE2, side);
    order(PIPE_M, PIPE_FIX);
    using Total = Part<ROWS, TILE>;
    TSTORE<decltype(sum), Total, AtomicType::AtomicAdd>(Total(at(words[2], 0, column)), sum);
    order(PIPE_FIX, PIPE_S);
}
