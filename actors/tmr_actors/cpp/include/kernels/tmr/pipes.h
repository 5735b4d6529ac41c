// Pipes: bounded queues of tiles between the AIC and the AIVs of one block.
#pragma once

#include "tmr/tile.h"

namespace pto {

enum Direction { DIR_C2V = 1, DIR_V2C, DIR_BOTH, DIR_C2V_GM = 5, DIR_V2C_GM, DIR_BOTH_GM };
enum TileSplitAxis { TILE_NO_SPLIT, TILE_UP_DOWN, TILE_LEFT_RIGHT };

template <int FLAG, int DIRECTION, uint32_t SLOT_BYTES, uint32_t SLOTS, uint32_t LOCAL_SLOTS = 2,
          bool IS_UNSPLIT = false, bool HAS_UNIT_FLAG = false>
class TPipe {
public:
    struct End {
        void setEntryOffset(int bytes) { entry_offset = bytes; }
        int getTileId() const { return static_cast<int>(tmr::transfers_so_far(pipe)); }

        tmr::Pipe pipe;
        int64_t entry_offset = -1; // where it is set, it replaces the lane's own offset
    };

    TPipe(const void *slots, uint32_t to_vector, uint32_t to_cube)
        : slots_(reinterpret_cast<uint64_t>(slots)), popped_at_(IS_CUBE ? to_cube : to_vector) {}

    template <typename AnyTile>
    void push(const AnyTile &tile, TileSplitAxis split, tmr::Site site) const {
        tmr::transfer(prod.pipe, next_slot(prod, tile.as_local(), split), tile.as_local(), site);
    }

    template <typename AnyTile>
    void pop(AnyTile &tile, TileSplitAxis split, tmr::Site site) const {
        tile.move_to(popped_at_ + cons.getTileId() % LOCAL_SLOTS * SLOT_BYTES);
        tmr::transfer(cons.pipe, next_slot(cons, tile.as_local(), split), tile.as_local(), site);
    }

    End prod{{FLAG, SLOTS, IS_UNSPLIT, true}}, cons{{FLAG, SLOTS, IS_UNSPLIT, false}};

private:
#ifdef __DAV_CUBE__
    static constexpr bool IS_CUBE = true;
#else
    static constexpr bool IS_CUBE = false;
#endif

    // PyPTO once sized its buffers for a tile library in which both directions shared one ring.
    bool has_two_rings() const {
#ifdef TMR_PIPES_BY_PYPTO
        if (tmr::bytes_per_block(slots_) / (SLOTS * SLOT_BYTES) == 1)
            return false;
#endif
        return (DIRECTION & DIR_BOTH) == DIR_BOTH;
    }

    tmr::Global next_slot(const End &end, const tmr::Local &tile, TileSplitAxis split) const {
        const int64_t rows = tile.valid_rows, columns = tile.valid_columns;
        const bool is_halved = !IS_CUBE && split != TILE_NO_SPLIT;
        const bool is_side_by_side = is_halved && split == TILE_LEFT_RIGHT;
        const int64_t half = (is_side_by_side ? 1 : rows) * columns * tile.width;
        const int64_t within =
            end.entry_offset >= 0 ? end.entry_offset : is_halved * tmr::lane_number() * half;
        const bool is_second_ring = end.pipe.pushes != IS_CUBE && has_two_rings();
        const uint64_t slot = end.getTileId() % SLOTS + is_second_ring * SLOTS;
        return {slots_ ? slots_ + slot * SLOT_BYTES + within : 0,
                tile.width,
                {1, 1, 1, rows, columns},
                {1, 1, 1, columns * (1 + is_side_by_side), 1},
                tmr::Order::BY_ROWS};
    }

    uint64_t slots_, popped_at_;
};

template <typename Pipe, typename AnyTile, TileSplitAxis SPLIT>
void TPUSH(Pipe &pipe, const AnyTile &tile, tmr::Site site = {}) {
    pipe.push(tile, SPLIT, site);
}

template <typename Pipe, typename AnyTile, TileSplitAxis SPLIT>
void TPOP(Pipe &pipe, AnyTile &tile, tmr::Site site = {}) {
    pipe.pop(tile, SPLIT, site);
}

// The pop has freed the slot already.
template <typename Pipe, TileSplitAxis>
void TFREE(Pipe &) {}

} // namespace pto
