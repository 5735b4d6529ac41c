// One slab of one tile of a product. Its loads are double-buffered, as generated kernels' are.
#include "tiles.h"

constexpr int STEP = 64;

extern "C" void kernel_entry(int64_t *words) {
    const int64_t layer = words[3], column = words[4], first = words[5];
    TileLeft<float, ROWS, STEP> left[2];
    TileRight<float, STEP, TILE> right[2];
    TileAcc<float, ROWS, TILE> sum;
    for (int64_t depth = first; depth < first + SLAB; depth += 2 * STEP) {
        TLOAD(left[0], Part<ROWS, STEP>(at(words[0], 0, depth)));
        TLOAD(right[0], Part<STEP, TILE>(at(words[1], layer * WIDTH + depth, column)));
        TLOAD(left[1], Part<ROWS, STEP>(at(words[0], 0, depth + STEP)));
        TLOAD(right[1], Part<STEP, TILE>(at(words[1], layer * WIDTH + depth + STEP, column)));
        TMATMUL_ACC(sum, sum, left[0], right[0]);
        TMATMUL_ACC(sum, sum, left[1], right[1]);
    }
    using Total = Part<ROWS, TILE>;
    TSTORE<decltype(sum), Total, AtomicType::AtomicAdd>(Total(at(words[2], 0, column)), sum);
}
