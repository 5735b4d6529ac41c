#include "tensor.h"
#include "ways.h"

extern "C" __aicore__ void kernel_entry(__gm__ int64_t *args) {
    auto *x = reinterpret_cast<int32_t *>(reinterpret_cast<ChipTensor *>(args[0])->buffer.addr);
    touch(args[1], x + args[2]);
}
