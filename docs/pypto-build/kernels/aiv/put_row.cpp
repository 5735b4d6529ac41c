#include "tensor.h"
#include <pto/pto-inst.hpp>
using namespace pto;

using Row = GlobalTensor<float, Shape<1, 1, 1, 1, 64>, Stride<64, 64, 64, 64, 1>>;

template <typename T>
static __gm__ T *start_of(int64_t word) {
    return reinterpret_cast<__gm__ T *>(reinterpret_cast<__gm__ Tensor *>(word)->buffer.addr);
}

extern "C" __aicore__ void kernel_entry(__gm__ int64_t *args) {
    const int64_t token = args[3], slot = start_of<int32_t>(args[1])[token];
    Tile<TileType::Vec, float, 1, 64> row;
    TASSIGN(row, 0);
    TLOAD(row, Row(start_of<float>(args[0]) + token * 64));
    pipe_barrier(PIPE_ALL);
    TSTORE(Row(start_of<float>(args[2]) + slot * 64), row);
    pipe_barrier(PIPE_ALL);
}
