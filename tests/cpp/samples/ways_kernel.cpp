#include "careful.h"
#include "tensor.h"
#include "ways.h"

KERNEL(args) {
    auto *x = reinterpret_cast<int32_t *>(reinterpret_cast<ChipTensor *>(args[0])->buffer.addr);
    touch(args[1], x + args[2]);
}
