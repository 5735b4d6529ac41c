#include "tensor.h"
#include <pto/pto-inst.hpp>

using namespace pto;
using Row = GlobalTensor<float, Shape<1, 1, 1, 1, 64>, Stride<1, 1, 1, 64, 1>>;

// The second tensor becomes twice the first.
extern "C" __aicore__ void kernel_entry(__gm__ int64_t *args) {
    Row from((__gm__ float *)((__gm__ ChipTensor *)args[0])->buffer.addr);
    Row to((__gm__ float *)((__gm__ ChipTensor *)args[1])->buffer.addr);
    Tile<TileType::Vec, float, 1, 64> row;
    TASSIGN(row, 0);
    Event<Op::TLOAD, Op::TMULS> loaded = TLOAD(row, from);
    Event<Op::TMULS, Op::TSTORE_VEC> doubled = TMULS(row, row, 2.0f, loaded);
    TSTORE(to, row, doubled);
    pipe_barrier(PIPE_ALL);
}
