// Doubles a tensor in place, a row at a time, through two tiles. Its scalars are as kernel.cpp's.
#include "tensor.h"

using namespace pto;

using Row = GlobalTensor<float, Shape<1, 1, 1, 1, 8>, Stride<8, 8, 8, 8, 1>>;

static void order(pipe_t first, pipe_t second) {
    set_flag(first, second, EVENT_ID0);
    wait_flag(first, second, EVENT_ID0);
}

extern "C" void kernel_entry(int64_t *words) {
    auto *rows = reinterpret_cast<float *>(reinterpret_cast<ChipTensor *>(words[2])->buffer.addr);
    for (int side = 0; side < 2; ++side)
        set_flag(PIPE_MTE3, PIPE_MTE2, side);
    for (int64_t row = 0; row < words[4]; ++row) {
        Tile<TileType::Vec, float, 1, 8> tile;
        TASSIGN(tile, row % 2 * 32);
        wait_flag(PIPE_MTE3, PIPE_MTE2, row % 2);
        TLOAD(tile, Row(rows + 8 * row));
        order(PIPE_MTE2, PIPE_V);
        TMULS(tile, tile, 2.0f);
        order(PIPE_V, PIPE_MTE3);
        TSTORE(Row(rows + 8 * row), tile);
        set_flag(PIPE_MTE3, PIPE_MTE2, row % 2);
    }
    for (int side = 0; side < 2; ++side)
        wait_flag(PIPE_MTE3, PIPE_MTE2, side);
    pipe_barrier(PIPE_ALL);
}
