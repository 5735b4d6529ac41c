// Each block follows its script. Odd steps wait and notify by hand, and even ones by intrinsics.
#include <pto/pto-inst.hpp>

#include "intrinsic.h"
#include "tensor.h"

using namespace pto;

enum Code : int32_t { END, READ, WRITE, ADD, AT_LEAST };

struct Step {
    Code code;
    int32_t place, amount;
};

constexpr int32_t BLOCKS = 2, STEPS = 16, LINE = 16;

template <typename T>
static T *start_of(int64_t word) {
    return reinterpret_cast<T *>(reinterpret_cast<ChipTensor *>(word)->buffer.addr);
}

extern "C" __aicore__ void kernel_entry(__gm__ int64_t *words) {
    const int32_t unit = static_cast<int32_t>(words[4]) * BLOCKS + get_block_idx(words);
    int32_t *data = start_of<int32_t>(words[0]), *cells = start_of<int32_t>(words[1]);
    int32_t &seen = start_of<int32_t>(words[2])[unit * LINE];
    const Step *script = start_of<Step>(words[3]) + unit * STEPS;
    for (int32_t step = 0; script[step].code != END; ++step) {
        const auto [code, place, amount] = script[step];
        if (code == READ) {
            seen = (31 * seen + data[place * LINE] + 1) % 9973;
        } else if (code == WRITE) {
            data[place * LINE] = 1 + step + STEPS * unit;
        } else if (code == ADD && step % 2) {
            st_atomic<int32_t>(amount, cells + place);
        } else if (code == ADD) {
            comm::TNOTIFY(comm::Signal(cells + place), amount, comm::NotifyOp::AtomicAdd);
        } else if (step % 2) {
            while (ld_dev(cells + place, 0) < amount) {
            }
        } else {
            comm::TWAIT(comm::Signal(cells + place), amount, comm::WaitCmp::GE);
        }
        dcci(data, ENTIRE_DATA_CACHE);
    }
}
