#include "tensor.h"
#include <pto/pto-inst.hpp>

extern "C" __aicore__ void kernel_entry(__gm__ int64_t *args) {
    auto *x = (__gm__ int32_t *)((__gm__ ChipTensor *)args[0])->buffer.addr;
    auto *total = (__gm__ int32_t *)((__gm__ ChipTensor *)args[1])->buffer.addr;
    int32_t sum = 0;
    for (int i = 0; i < 32; ++i)
        sum += x[i];
    total[0] = sum;
    dcci(total, SINGLE_CACHE_LINE);
}
