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
    TLOAD(row, from);
    set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
    wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
    TMULS(row, row, 2.0f);
    set_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
    wait_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
    TSTORE(to, row);
    pipe_barrier(PIPE_ALL);
}
