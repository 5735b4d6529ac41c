#include "tensor.h"
#include <pto/pto-inst.hpp>

// Squares the 16 elements of x that start at the task's scalar.
extern "C" __aicore__ void kernel_entry(__gm__ int64_t *args) {
    auto *x = (__gm__ int32_t *)((__gm__ ChipTensor *)args[0])->buffer.addr;
    for (int64_t i = args[1]; i < args[1] + 16; ++i)
        x[i] *= x[i];
    dcci(x, ENTIRE_DATA_CACHE); // scalar stores stay in the core's cache until this
}
