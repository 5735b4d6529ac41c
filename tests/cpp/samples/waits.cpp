// Kernels that wait, for launches.cpp. x is data, and y holds signals and a pipe's slots.
#include <pto/pto-inst.hpp>

#include "careful.h"
#include "intrinsic.h"
#include "tensor.h"

using namespace pto;

enum Case {
    NOTIFY,
    NOTIFY_EARLY,
    STORE,
    STORE_EARLY,
    SET_FIVE,
    LOST,
    WAIT,
    TEST,
    SPIN,
    SPIN_UNTIL_EQUAL,
    SPIN_ON_EITHER,
    PEEK,
    ROWS_SENT,
    ROWS_TAKEN,
    BARRIER,
    COUNTER,
    SLOTS,
    NOT_ATOMIC,
    BACK_TO_BACK,
    LOCK,
    PIPE,
    PIPE_BACK,
    UNSPLIT,
    TWO_PIPES,
    WAIT_UNTIL_EQUAL,
    WAIT_THEN_NOTIFY,
};

#ifdef __DAV_CUBE__
constexpr bool IS_CUBE = true;
#else
constexpr bool IS_CUBE = false;
#endif

using Row = GlobalTensor<int32_t, Shape<1, 1, 1, 1, 8>, Stride<8, 8, 8, 8, 1>>;
using Values = Tile<TileType::Vec, int32_t, 1, 8>;
using Both = Tile<TileType::Vec, int32_t, 2, 8>;
using Pair = GlobalTensor<int32_t, Shape<1, 1, 1, 2, 8>, Stride<8, 8, 8, 8, 1>>;

static int32_t own_place; // as a [[block_local]] variable, it must survive another unit's turn

static int32_t *elements(int64_t word) {
    const auto *tensor = reinterpret_cast<ChipTensor *>(word);
    return reinterpret_cast<int32_t *>(tensor->buffer.addr) + tensor->start_offset;
}

static void put(int32_t *to, int32_t value) { st_dev(value, to, 0); }

static void meet(int64_t how, int32_t *y, int32_t block, int32_t blocks, int32_t round) {
    if (how == BARRIER)
        return SYNCALL();
    if (how == SLOTS) {
        put(y + block, round);
        for (int other = 0; other < blocks; ++other) {
            while (ld_dev(y + other, 0) < round) {
            }
        }
        return;
    }
    if (how == COUNTER)
        st_atomic<int32_t>(1, y);
    else
        put(y, ld_dev(y, 0) + 1);
    while (ld_dev(y, 0) < round * blocks) {
    }
}

static void pipe(int32_t *x, int32_t *y, int32_t *fresh, int64_t pops) {
    using Pipe = TPipe<0, DIR_C2V, sizeof(int32_t) * 16, 2>;
    Pipe through(y, 0, 0);
    if (!IS_CUBE) // on an a2a3, the library takes both lanes for the first
        through.cons.setEntryOffset(own_place % 2 * sizeof(int32_t) * 8);
    for (int turn = 0; turn < (IS_CUBE ? 4 : pops); ++turn) {
        if (IS_CUBE) {
            Both both;
            TASSIGN(both, 0);
            TLOAD(both, Pair(x + 16 * turn));
            TPUSH<Pipe, Both, TILE_UP_DOWN>(through, both); // push
        } else {
            Values half;
            TPOP<Pipe, Values, TILE_UP_DOWN>(through, half); // pop
            settle();
            put(y + 32 + 4 * own_place + turn, half.GetValue(0));
            put(fresh + own_place, 1);
        }
    }
}

template <int FLAG>
static void one_transfer(int32_t *slot) {
    using Pipe = TPipe<FLAG, DIR_C2V, sizeof(int32_t) * 16, 1>;
    Pipe through(slot, 0, 0);
    Both both;
    Values half;
    TASSIGN(both, 0);
    TRANDOM(both), settle();
    if (IS_CUBE)
        TPUSH<Pipe, Both, TILE_UP_DOWN>(through, both);
    else
        TPOP<Pipe, Values, TILE_UP_DOWN>(through, half);
    settle();
}

KERNEL(words) {
    int32_t *x = elements(words[0]), *y = elements(words[1]), *fresh = elements(words[2]);
    volatile int32_t *flags = y;
    const int64_t how = words[3], n = words[4];
    const int32_t block = get_block_idx(words), blocks = get_block_num(words);
    own_place = block + get_sub_block_id(words);
    Values tile;
    TASSIGN(tile, 0);
    TRANDOM(tile), settle();
    switch (how) {
    case NOTIFY:
        x[0] = 70, settle();
        return comm::TNOTIFY(comm::Signal(y + n), 1, comm::NotifyOp::AtomicAdd);
    case NOTIFY_EARLY:
        comm::TNOTIFY(comm::Signal(y), 1, comm::NotifyOp::Set);
        x[0] = 70, settle(); // too_late
        return;
    case STORE:
        x[0] = 70, settle();
        flags[0] = 1;
        return;
    case STORE_EARLY:
        flags[0] = 1;
        x[0] = 70, settle();
        return;
    case SET_FIVE:
        return comm::TNOTIFY(comm::Signal(y), 5, comm::NotifyOp::Set);
    case LOST:
        y[tile.GetValue(0)] = 1;
        return;
    case WAIT:
        comm::TWAIT(comm::Signal(y), static_cast<int32_t>(n), comm::WaitCmp::GE); // wait
        break;
    case WAIT_UNTIL_EQUAL:
        return comm::TWAIT(comm::Signal(y), static_cast<int32_t>(n), comm::WaitCmp::EQ);
    case WAIT_THEN_NOTIFY:
        comm::TWAIT(comm::Signal(y), 1, comm::WaitCmp::GE);
        return comm::TNOTIFY(comm::Signal(y), 1, comm::NotifyOp::AtomicAdd);
    case TEST:
        while (!comm::TTEST(comm::Signal(y), static_cast<int32_t>(n), comm::WaitCmp::GE)) {
        }
        break;
    case SPIN:
        while (flags[0] < n) { // spin
        }
        break;
    case SPIN_UNTIL_EQUAL:
        while (__atomic_load_n(y, __ATOMIC_ACQUIRE) != n) {
        }
        break;
    case SPIN_ON_EITHER:
        while (!flags[0] && !flags[16]) {
        }
        break;
    case PEEK:
        fresh[1] = flags[0];
        break;
    case ROWS_SENT:
        for (int row = 0; row < 3; ++row) {
            if (n && row == 1)
                st_atomic<int32_t>(1, y);
            put(x + row, 70);
            if (!n || row != 1)
                st_atomic<int32_t>(1, y);
        }
        return;
    case ROWS_TAKEN: {
        int32_t sum = 0;
        for (int row = 0; row < 3; ++row) {
            while (flags[0] <= row) {
            }
            sum += x[row];
        }
        return put(fresh, sum);
    }
    case BARRIER:
    case COUNTER:
    case SLOTS:
    case NOT_ATOMIC:
        TLOAD(tile, Row(x + 32 + 8 * block));
        for (int round = 1; round <= 3; ++round) {
            put(x + 4 * round + own_place, x[4 * (round - 1) + (block + 1) % blocks]);
            if (round != n)
                meet(how, y, block, blocks, round - (n && round > n));
        }
        return put(y + 32 + own_place, tile.GetValue(0));
    case BACK_TO_BACK:
        for (int round = 1; round <= 3; ++round)
            meet(n, y, block, blocks, round);
        return;
    case LOCK:
        while (__atomic_exchange_n(y, 1, __ATOMIC_ACQUIRE)) {
        }
        put(x, x[0] + 1);
        return __atomic_store_n(y, 0, __ATOMIC_RELEASE);
    case PIPE:
        return pipe(x, y, fresh, n);
    case TWO_PIPES:
        one_transfer<0>(y);
        return one_transfer<1>(y + n);
    case PIPE_BACK:
    case UNSPLIT: {
        using Split = TPipe<0, DIR_BOTH, 32, 1>;
        using Whole = TPipe<0, DIR_BOTH, 32, 1, 1, true>;
        Split split(nullptr, 0, 0);
        Whole whole(nullptr, 0, 0);
        if (IS_CUBE && how == UNSPLIT)
            TPOP<Whole, Values, TILE_NO_SPLIT>(whole, tile);
        else if (IS_CUBE)
            TPOP<Split, Values, TILE_UP_DOWN>(split, tile);
        if (IS_CUBE)
            return put(fresh, x[0] + x[1]);
        put(x + own_place, 70);
        if (own_place < n)
            TPUSH<Split, Values, TILE_UP_DOWN>(split, tile);
        return;
    }
    }
    fresh[0] = x[0];
}
