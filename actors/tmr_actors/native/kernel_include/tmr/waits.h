// Signals, barriers and pipes. A kernel that reaches one which can wait stops there, and falls
// back.
#pragma once

#include "tmr/builtins.h"
#include "tmr/tile.h"

namespace pto {

namespace comm {

enum class NotifyOp { AtomicAdd, Set };
enum class WaitCmp { EQ, NE, LT, LE, GT, GE };

using Signal = GlobalTensor<int32_t, Shape<1, 1, 1, 1, 1>, Stride<1, 1, 1, 1, 1>>;

template <typename Cell>
void TNOTIFY(const Cell &signal, int32_t value, NotifyOp op, tmr::Site site = {}) {
    if (op == NotifyOp::AtomicAdd)
        st_atomic<int32_t>(value, signal.data(), site);
    else
        st_dev(value, signal.data(), 0, site);
}

template <typename Cells>
void TWAIT(const Cells &, int32_t, WaitCmp, tmr::Site site = {}) {
    tmr::stop_to_wait("TWAIT", site);
}

template <typename Cells>
bool TTEST(const Cells &, int32_t, WaitCmp, tmr::Site site = {}) {
    tmr::stop_to_wait("TTEST", site);
}

} // namespace comm

enum class SyncCoreType { AIVOnly, AICOnly, Mix };

template <SyncCoreType = SyncCoreType::AIVOnly>
void SYNCALL(tmr::Site site = {}) {
    tmr::stop_to_wait("SYNCALL", site);
}

enum Direction { DIR_C2V = 1, DIR_V2C, DIR_BOTH, DIR_C2V_GM = 5, DIR_V2C_GM, DIR_BOTH_GM };
enum TileSplitAxis { TILE_NO_SPLIT, TILE_UP_DOWN, TILE_LEFT_RIGHT };

template <int FLAG, int DIRECTION, uint32_t SLOT_BYTES, uint32_t SLOTS, uint32_t LOCAL_SLOTS = 2,
          bool IS_UNSPLIT = false, bool HAS_UNIT_FLAG = false>
struct TPipe {
    struct End {
        void setEntryOffset(int) {}
        int getTileId() const { return 0; }
    };

    TPipe(const void *, uint32_t, uint32_t) {}

    End prod, cons;
};

template <typename Pipe, typename AnyTile, TileSplitAxis>
void TPUSH(Pipe &, const AnyTile &, tmr::Site site = {}) {
    tmr::stop_to_wait("TPUSH", site);
}

template <typename Pipe, typename AnyTile, TileSplitAxis>
void TPOP(Pipe &, AnyTile &, tmr::Site site = {}) {
    tmr::stop_to_wait("TPOP", site);
}

template <typename Pipe, TileSplitAxis>
void TFREE(Pipe &) {}

} // namespace pto
