// One slab of one tile of a product.
#include "tiles.h"

constexpr int STEP = 64;

extern "C" void kernel_entry(int64_t *words) {
    const int64_t layer = words[3], column = words[4], first = words[5];
    TileLeft<float, ROWS, STEP> left;
    TileRight<float, STEP, TILE> right;
    TileAcc<float, ROWS, TILE> sum;
    TASSIGN(left, 0);
    TASSIGN(right, 0);
    TASSIGN(sum, 0);
    for (int64_t depth = first; depth < first + SLAB; depth += STEP) {
        TLOAD(left, Part<ROWS, STEP>(at(words[0], 0, depth)));
        TLOAD(right, Part<STEP, TILE>(at(words[1], layer * WIDTH + depth, column)));
        order(PIPE_MTE2, PIPE_M);
        if (depth == first)
            TMATMUL(sum, left, right);
        else
            TMATMUL_ACC(sum, sum, left, right);
        order(PIPE_M, PIPE_MTE2);
    }
    order(PIPE_M, PIPE_FIX);
    using Total = Part<ROWS, TILE>;
    TSTORE<decltype(sum), Total, AtomicType::AtomicAdd>(Total(at(words[2], 0, column)), sum);
    order(PIPE_FIX, PIPE_S);
}
