// Pipes: bounded queues of tiles between the AIC and the AIVs of one block.
#pragma once

#include "tmr/comm.h"

namespace tmr {

// What the tile library takes its lane to be. pto-inst.hpp lets a kernel's own macro say.
template <typename = void>
int64_t lane_in_pipes() {
    return get_subblockid();
}

} // namespace tmr

namespace pto {

template <int FLAG, int DIRECTION, uint32_t SLOT_BYTES, uint32_t SLOTS, uint32_t LOCAL_SLOTS = 2,
          bool IS_UNSPLIT = false, bool HAS_UNIT_FLAG = false>
class TPipe {
public:
    struct End : tmr::PipeEnd {
        void setEntryOffset(int bytes) { entry_offset = bytes; }
        int getTileId() const { return static_cast<int>(count); }
    };

    TPipe(const void *slots, uint32_t to_vector, uint32_t to_cube)
        : prod(end_of(slots, true)), cons(end_of(slots, false)),
          popped_at_(IS_CUBE ? to_cube : to_vector) {}

    // `more` are events, and perhaps the lane.
    template <typename... More>
    void transfer(End &end, tmr::First<tmr::Local> at, TileSplitAxis split, bool is_quantised,
                  More &...more) {
        int64_t lane = own_lane();
        [[maybe_unused]] const auto take = [&]<typename T>(T &operand) {
            if constexpr (std::is_integral_v<T>)
                lane = operand;
            else
                operand.Wait(at.site);
        };
        (take(more), ...);
        tmr::await_slot(end, at.site);
        if (!end.pushes)
            const_cast<tmr::Local &>(at.operand).start =
                popped_at_ + end.count % LOCAL_SLOTS * SLOT_BYTES;
        tmr::copy_slot(end, at.operand, split, lane, is_quantised, at.site);
        tmr::pass_slot_on(end, at.site);
        ++end.count;
    }

    // For a kernel that copies by itself: awaits the next slot, and points `view` there.
    void point(End &end, tmr::First<tmr::Global> at, TileSplitAxis split) {
        tmr::await_slot(end, at.site);
        auto &view = const_cast<tmr::Global &>(at.operand);
        const int64_t lane = IS_CUBE || !split ? 0 : own_lane();
        const int64_t share = (split == TILE_UP_DOWN ? view.shape[3] : 1) * view.shape[4];
        view.address = end.memory + end.entry_offset + end.count++ % SLOTS * SLOT_BYTES +
                       lane * share * view.width;
    }

    End prod, cons;

private:
#ifdef __DAV_CUBE__
    static constexpr bool IS_CUBE = true;
#else
    static constexpr bool IS_CUBE = false;
#endif

    // By way of FLAG, so that the compiler waits until it has seen any macro.
    static int64_t own_lane() { return tmr::lane_in_pipes<std::enable_if_t<FLAG == FLAG>>(); }

    static End end_of(const void *slots, bool pushes) {
        const auto memory = reinterpret_cast<uint64_t>(slots);
        bool has_two_rings = (DIRECTION & DIR_BOTH) == DIR_BOTH;
#ifdef TMR_PIPES_BY_PYPTO // which once sized its buffers for a tile library that had only one
        has_two_rings &= tmr::bytes_per_block(memory) / (SLOTS * SLOT_BYTES) != 1;
#endif
        const int64_t offset = has_two_rings && pushes != IS_CUBE ? SLOTS * SLOT_BYTES : 0;
        return {{FLAG, DIRECTION, SLOT_BYTES, SLOTS, IS_UNSPLIT, IS_CUBE, pushes, memory, offset}};
    }

    uint64_t popped_at_;
};

template <typename Pipe, typename = void, TileSplitAxis SPLIT = TILE_NO_SPLIT>
RecordEvent TPUSH(Pipe &pipe, tmr::First<tmr::Local> tile, auto &&...more) {
    pipe.transfer(pipe.prod, tile, SPLIT, false, more...);
    return {tile.site};
}

template <typename Pipe, typename = void, TileSplitAxis SPLIT = TILE_NO_SPLIT>
RecordEvent TPOP(Pipe &pipe, tmr::First<tmr::Local> tile, auto &&...more) {
    pipe.transfer(pipe.cons, tile, SPLIT, false, more...);
    return {tile.site};
}

// The pop of a tile has freed its slot already.
template <typename Pipe, TileSplitAxis = TILE_NO_SPLIT>
RecordEvent TFREE(Pipe &, std::derived_from<AnyEvent> auto &...events) {
    TSYNC(events...);
    return {};
}

// With their operands the other way round.
template <typename..., typename Pipe>
RecordEvent TPUSH(tmr::First<tmr::Local> tile, Pipe &pipe, auto &&...more) {
    return TPUSH(pipe, tile, more...);
}

template <typename..., typename Pipe>
RecordEvent TPOP(tmr::First<tmr::Local> tile, Pipe &pipe, auto &&...more) {
    return TPOP(pipe, tile, more...);
}

template <auto... SETTINGS>
struct FixpipeParams {};

template <typename Pipe, typename, typename Conversion>
RecordEvent TPUSH(Pipe &pipe, tmr::First<tmr::Local> tile, auto &&...more) {
    pipe.transfer(pipe.prod, tile, TILE_NO_SPLIT, true, more...);
    return {tile.site};
}

// Given a global tensor in place of a tile, these four copy nothing.
template <typename Pipe, typename = void, TileSplitAxis SPLIT = TILE_NO_SPLIT>
RecordEvent TALLOC(Pipe &pipe, tmr::First<tmr::Global> view, auto &...events) {
    TSYNC(events...);
    pipe.point(pipe.prod, view, SPLIT);
    return {};
}

template <typename Pipe, typename = void, TileSplitAxis = TILE_NO_SPLIT>
RecordEvent TPUSH(Pipe &pipe, tmr::First<tmr::Global> view, auto &...events) {
    TSYNC(events...);
    tmr::pass_slot_on(pipe.prod, view.site);
    return {};
}

template <typename Pipe, typename = void, TileSplitAxis SPLIT = TILE_NO_SPLIT>
RecordEvent TPOP(Pipe &pipe, tmr::First<tmr::Global> view, auto &...events) {
    TSYNC(events...);
    pipe.point(pipe.cons, view, SPLIT);
    return {};
}

template <typename Pipe, typename = void, TileSplitAxis = TILE_NO_SPLIT>
RecordEvent TFREE(Pipe &pipe, tmr::First<tmr::Global> view, auto &...events) {
    TSYNC(events...);
    tmr::pass_slot_on(pipe.cons, view.site);
    return {};
}

enum class GridDirection { NORTH, SOUTH, EAST, WEST };
enum class GridSpan { ROW, COL };

#define TMR_ACROSS_GRID(name)                                                                      \
    template <auto WHERE, int DISTANCE = 1, typename... Rest>                                      \
    RecordEvent name(tmr::AnyOperand first, const Rest &...) {                                     \
        tmr::give_up("a transfer across a grid of cores", first.site);                             \
    }

TMR_ACROSS_GRID(TPUSH)
TMR_ACROSS_GRID(TPOP)

} // namespace pto
