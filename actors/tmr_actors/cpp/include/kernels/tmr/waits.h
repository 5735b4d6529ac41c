// Signals and barriers.
#pragma once

#include "tmr/builtins.h"
#include "tmr/pipes.h"

namespace pto {

namespace comm {

enum class NotifyOp { AtomicAdd, Set };
enum class WaitCmp { EQ, NE, LT, LE, GT, GE };

using Signal = GlobalTensor<int32_t, Shape<1, 1, 1, 1, 1>, Stride<1, 1, 1, 1, 1>>;

void TNOTIFY(tmr::First<tmr::Global> signal, int32_t value, NotifyOp op, auto &...events) {
    TSYNC(events...);
    tmr::notify(signal.operand, value, op == NotifyOp::Set, signal.site);
}

void TWAIT(tmr::First<tmr::Global> signals, int32_t value, WaitCmp test, auto &...events) {
    TSYNC(events...);
    tmr::await_cells(signals.operand, static_cast<int>(test), value, signals.site);
}

// It only polls, so a loop around it is found to be a wait as any other is.
bool TTEST(tmr::First<tmr::Global> signals, int32_t value, WaitCmp test, auto &...events) {
    TSYNC(events...);
    const tmr::Global &cells = signals.operand;
    const int64_t *shape = cells.shape;
    for (int64_t number = 0; number < shape[0] * shape[1] * shape[2] * shape[3] * shape[4];
         ++number) {
        int64_t offset = 0;
        for (int64_t axis = 4, left = number; axis >= 0; left /= shape[axis--])
            offset += left % shape[axis] * cells.strides[axis];
        const int32_t found =
            ld_dev(reinterpret_cast<int32_t *>(cells.address) + offset, 0, signals.site);
        const bool results[] = {found == value, found != value,  (found < value),
                                found <= value, (found > value), found >= value};
        if (!results[static_cast<int>(test)])
            return false;
    }
    return true;
}

} // namespace comm

enum class SyncCoreType { AIVOnly, AICOnly, Mix };
enum class SyncAllMode { Hard, Soft };

template <SyncCoreType LANES = SyncCoreType::AIVOnly>
void SYNCALL(tmr::Site site = {}) {
    tmr::meet_at_barrier(static_cast<int>(LANES), site);
}

// The soft form counts arrivals in its workspace, which holds nothing else.
template <SyncAllMode, SyncCoreType LANES = SyncCoreType::AIVOnly>
void SYNCALL(tmr::First<tmr::Global> workspace, const auto &...) {
    SYNCALL<LANES>(workspace.site);
}

} // namespace pto
