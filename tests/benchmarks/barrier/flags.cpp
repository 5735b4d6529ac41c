// In each round, a block counts on a cache line of its own, and polls those of all.
#include <pto/pto-inst.hpp>

#include "intrinsic.h"
#include "tensor.h"

extern "C" void kernel_entry(int64_t *words) {
    using Line = volatile int32_t[16];
    auto *lines = reinterpret_cast<Line *>(reinterpret_cast<ChipTensor *>(words[0])->buffer.addr);
    for (int32_t done = 0; done < words[1]; ++done) {
        st_dev(done + 1, const_cast<int32_t *>(lines[get_block_idx(words)]), 0);
        for (Line *line = lines; line < lines + get_block_num(words); ++line) {
            while ((*line)[0] <= done)
                dcci(const_cast<int32_t *>(*line), SINGLE_CACHE_LINE);
        }
    }
}
