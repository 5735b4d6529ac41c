#include <pto/pto-inst.hpp>

#include "tensor.h"

using namespace pto;

extern "C" void kernel_entry(int64_t *words) {
    auto *x = reinterpret_cast<float *>(reinterpret_cast<ChipTensor *>(words[0])->buffer.addr);
    GlobalTensor<float, Shape<1, 1, 1, 16, 64>, Stride<1024, 1024, 1024, 64, 1>> all(x);
    Tile<TileType::Vec, float, 16, 64> tile;
    TASSIGN(tile, 0);
    TLOAD(tile, all), pipe_barrier(PIPE_ALL);
    TMUL(tile, tile, tile), pipe_barrier(PIPE_ALL);
    TSTORE(all, tile), pipe_barrier(PIPE_ALL);
}
