// partial = weights × values.
#include "common.h"

extern "C" __aicore__ void kernel_entry(__gm__ int64_t *args) {
    const Rows<bfloat16_t> weights(args[0]), values(args[1]);
    using Staged = Tile<TileType::Mat, bfloat16_t, MOST, MOST, BLayout::ColMajor, DYNAMIC, DYNAMIC,
                        SLayout::RowMajor>;
    auto staged = placed<Staged>(0, values.count, values.length);
    TLOAD(staged, values.all());
    multiply(weights, staged, Rows<float>(args[2]));
}
