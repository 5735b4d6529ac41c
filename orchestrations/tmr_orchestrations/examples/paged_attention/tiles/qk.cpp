// scores = query × keysᵀ. Loading the keys by columns transposes them.
#include "common.h"

extern "C" __aicore__ void kernel_entry(__gm__ int64_t *args) {
    const Rows<bfloat16_t> query(args[0]), keys(args[1]);
    using Transposed = GlobalTensor<bfloat16_t, Shape<1, 1, 1, DYNAMIC, DYNAMIC>,
                                    Stride<1, 1, 1, 1, DYNAMIC>, Layout::DN>;
    using Staged = Tile<TileType::Mat, bfloat16_t, MOST, MOST, BLayout::RowMajor, DYNAMIC, DYNAMIC,
                        SLayout::ColMajor>;
    auto staged = placed<Staged>(0, keys.length, keys.count);
    TLOAD(staged, Transposed(keys.start, {keys.length, keys.count}, {keys.pitch}));
    multiply(query, staged, Rows<float>(args[2]));
}
