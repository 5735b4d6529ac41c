// Signals and barriers.
#pragma once

#include "tmr/builtins.h"
#include "tmr/pipes.h"

namespace pto {

namespace comm {

enum class NotifyOp { AtomicAdd, Set };
enum class WaitCmp { EQ, NE, LT, LE, GT, GE };

using Signal = GlobalTensor<int32_t, Shape<1, 1, 1, 1, 1>, Stride<1, 1, 1, 1, 1>>;

template <typename Cell>
void TNOTIFY(const Cell &signal, int32_t value, NotifyOp op, tmr::Site site = {}) {
    tmr::notify(signal.as_global(), value, op == NotifyOp::Set, site);
}

template <typename Cells>
void TWAIT(const Cells &signals, int32_t value, WaitCmp test, tmr::Site site = {}) {
    tmr::await_cells(signals.as_global(), static_cast<int>(test), value, site);
}

// It only polls, so a loop around it is found to be a wait as any other is.
template <typename Cells>
bool TTEST(const Cells &signals, int32_t value, WaitCmp test, tmr::Site site = {}) {
    const tmr::Global cells = signals.as_global();
    const int64_t *shape = cells.shape;
    for (int64_t number = 0; number < shape[0] * shape[1] * shape[2] * shape[3] * shape[4];
         ++number) {
        int64_t offset = 0;
        for (int64_t axis = 4, left = number; axis >= 0; left /= shape[axis--])
            offset += left % shape[axis] * cells.strides[axis];
        const int32_t found = ld_dev(signals.data() + offset, 0, site);
        const bool results[] = {found == value, found != value,  (found < value),
                                found <= value, (found > value), found >= value};
        if (!results[static_cast<int>(test)])
            return false;
    }
    return true;
}

} // namespace comm

enum class SyncCoreType { AIVOnly, AICOnly, Mix };

template <SyncCoreType LANES = SyncCoreType::AIVOnly>
void SYNCALL(tmr::Site site = {}) {
    tmr::meet_at_barrier(static_cast<int>(LANES), site);
}

} // namespace pto
