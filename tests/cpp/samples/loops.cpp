// Hand-written loops on volatile memory, for launches.cpp. x is data, and y holds the flags.
#include <pto/pto-inst.hpp>

#include "careful.h"
#include "intrinsic.h"
#include "tensor.h"

using namespace pto;

enum Case {
    ADD,
    WRITE_AND_ADD,
    WRITE_AND_SET,
    WRITE_AND_STORE_PLAINLY,
    OFFER,
    ACCEPT,
    UNTIL_ODD,
    UNTIL_AT_LEAST,
    UNTIL_EQUAL,
    UNTIL_BOTH,
    ADD_TO_EACH,
    WRITE_AND_ADD_TO_ONE,
    UNTIL_EACH,
    UNTIL_TIRED,
    UNTIL_TIRED_THEN_TRAP,
    UNTIL_SET_WHILE_COUNTING,
    UNTIL_SET_WHILE_STORING,
    PEEK_THEN_WAIT,
    SUM,
    REVERSING_BARRIER,
    TESTING_BARRIER,
    MANY_FLAGS,
};

using Two = GlobalTensor<int32_t, Shape<1, 1, 1, 1, 2>, Stride<2, 2, 2, 2, 1>>;

static int32_t *elements(int64_t word) {
    const auto *tensor = reinterpret_cast<ChipTensor *>(word);
    return reinterpret_cast<int32_t *>(tensor->buffer.addr) + tensor->start_offset;
}

static void meet(int64_t how, int32_t *y, int32_t block, int32_t blocks, int32_t round) {
    volatile int32_t *sense = y + 16;
    if (how == TESTING_BARRIER) {
        st_dev(round, y + block, 0);
        while (!comm::TTEST(Two(y), round, comm::WaitCmp::GE)) {
        }
    } else if (__atomic_add_fetch(y, 1, __ATOMIC_ACQ_REL) == blocks) {
        __atomic_store_n(y, 0, __ATOMIC_RELAXED);
        *sense = round % 2;
    } else {
        while (*sense != round % 2) {
        }
    }
}

KERNEL(words) {
    int32_t *x = elements(words[0]), *y = elements(words[1]), *fresh = elements(words[2]);
    volatile int32_t *flags = y;
    const int64_t how = words[3], n = words[4];
    const int32_t block = get_block_idx(words), blocks = get_block_num(words);
    int32_t sum = 0;
    switch (how) {
    case WRITE_AND_ADD:
        x[0] = 7, settle();
        [[fallthrough]];
    case ADD:
        return st_atomic<int32_t>(static_cast<int32_t>(n), y);
    case WRITE_AND_SET:
        x[0] = 7, settle();
        flags[n] = 1;
        return;
    case WRITE_AND_STORE_PLAINLY:
        x[0] = 7, settle();
        y[0] = 1; // plain_store
        return;
    case OFFER:
        for (int round = 0; round < n; ++round) {
            x[0] = 7, settle();
            flags[0] = 1;
            while (flags[0] != 0) {
            }
        }
        x[0] = 8;
        return;
    case ACCEPT:
        for (int round = 0; round < n; ++round) {
            while (flags[0] != 1) {
            }
            fresh[0] = x[0];
            flags[0] = 0;
        }
        return;
    case UNTIL_ODD:
        while (!(flags[0] & 1)) {
        }
        break;
    case UNTIL_AT_LEAST:
        while (flags[0] < n) {
        }
        break;
    case UNTIL_EQUAL:
        while (flags[0] != n) {
        }
        break;
    case UNTIL_BOTH:
        while (!flags[0] || !flags[16]) {
        }
        break;
    case UNTIL_TIRED:
        for (int64_t tries = 0; tries < n && !flags[0]; ++tries) { // gives_up
        }
        break;
    case UNTIL_TIRED_THEN_TRAP:
        for (int64_t tries = 0; !flags[0]; ++tries) {
            if (tries == n)
                __builtin_trap();
        }
        break;
    case UNTIL_SET_WHILE_COUNTING:
        while (!flags[0])
            ++sum;
        break;
    case UNTIL_SET_WHILE_STORING:
        while (!flags[0])
            fresh[1] = ++sum;
        break;
    case ADD_TO_EACH:
        for (int cell = 0; cell < 20; ++cell)
            st_atomic<int32_t>(1, y + cell);
        return;
    case WRITE_AND_ADD_TO_ONE:
        x[0] = 7, settle();
        return st_atomic<int32_t>(1, y + n);
    case UNTIL_EACH:
        for (int cell = 0; cell < 20; ++cell) {
            while (flags[cell] < (cell == n ? 2 : 1)) {
            }
        }
        break;
    case PEEK_THEN_WAIT:
        // One line, which is no wait in all but the last of its calls.
        for (int64_t left = n; left >= 0; --left) {
            while (flags[0] < 1 - left) { // vacuous
            }
            fresh[1] = 0;
        }
        break;
    case SUM:
        for (int64_t turn = 0; turn < n; ++turn)
            sum += flags[0];
        break;
    case REVERSING_BARRIER:
    case TESTING_BARRIER:
        for (int round = 1; round <= 3; ++round) {
            st_dev(x[4 * (round - 1) + (block + 1) % blocks], x + 4 * round + block, 0);
            if (round != n)
                meet(how, y, block, blocks, round - (n && round > n));
        }
        return;
    case MANY_FLAGS:
        x[0] = 7, settle();
        for (int64_t left = n; left >= 0; --left)
            flags[left ? 1 : 0] = 1; // many_stores
        return;
    }
    fresh[0] = x[0] + sum;
}
