#pragma once

#include <pto/pto-inst.hpp>

#include "sizes.h"
#include "tensor.h"

using namespace pto;

template <int HEIGHT, int LENGTH>
using Part = GlobalTensor<float, Shape<1, 1, 1, HEIGHT, LENGTH>, Stride<1, 1, 1, WIDTH, 1>>;
using Values = Tile<TileType::Vec, float, ROWS, TILE>;

inline float *at(int64_t word, int64_t row, int64_t column) {
    return reinterpret_cast<float *>(reinterpret_cast<ChipTensor *>(word)->buffer.addr) +
           row * WIDTH + column;
}

inline void order(pipe_t first, pipe_t second) {
    set_flag(first, second, EVENT_ID0);
    wait_flag(first, second, EVENT_ID0);
}
