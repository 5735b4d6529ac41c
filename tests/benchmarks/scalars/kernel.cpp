// Scalar loops over three matrices. Its scalars are which loop, and how many times.
#include "tensor.h"

constexpr int SIDE = 256;

static int32_t *elements(int64_t word) {
    return reinterpret_cast<int32_t *>(reinterpret_cast<ChipTensor *>(word)->buffer.addr);
}

extern "C" void kernel_entry(int64_t *words) {
    const int32_t *a = elements(words[0]), *b = elements(words[1]);
    int32_t *c = elements(words[2]);
    const int64_t loop = words[3], turns = words[4];
    for (int64_t turn = 0; turn < turns; ++turn) {
        for (uint32_t place = 0; place < SIDE * SIDE; ++place) {
            if (loop == 0)
                c[place] = a[place] + b[place];
            else if (loop == 1)
                c[place] = a[place] + b[place % SIDE * SIDE + place / SIDE];
            else
                c[place] = a[place] + b[place * 2654435761u >> 16];
        }
    }
#ifdef __CCE_AICORE__
    dcci(c, ENTIRE_DATA_CACHE);
#endif
}
