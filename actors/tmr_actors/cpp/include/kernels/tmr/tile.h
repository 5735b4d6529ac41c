// Tile: a matrix in a core's own memory. Tiles alias, so one is only an address and its extents.
#pragma once

#include "tmr/global_tensor.h"

namespace pto {

constexpr int C0_SIZE_BYTE = 32, BLOCK_BYTE_SIZE = 32, FRACTAL_NZ_ROW = 16;

template <TileType TYPE, typename Element, int ROWS, int COLUMNS, BLayout ORDER = BLayout::RowMajor,
          int VALID_ROWS = ROWS, int VALID_COLUMNS = COLUMNS, SLayout BOX = SLayout::NoneBox,
          int FRACTAL = 512, PadValue PAD = PadValue::Null, CompactMode COMPACT = CompactMode::Null>
class Tile : public tmr::Local {
public:
    using DType = Element;
    static constexpr int Rows = ROWS, Cols = COLUMNS;

    Tile() : Tile(ROWS, COLUMNS) {}
    explicit Tile(int64_t extent) : Tile(extent, VALID_ROWS == DYNAMIC ? COLUMNS : extent) {}
    Tile(int64_t rows, int64_t columns)
        : Local{&FORM, tmr::UNASSIGNED, VALID_ROWS == DYNAMIC ? rows : VALID_ROWS,
                VALID_COLUMNS == DYNAMIC ? columns : VALID_COLUMNS} {}

    void SetValidShape(int64_t rows, int64_t columns) {
        valid_rows = rows;
        valid_columns = columns;
    }
    int GetValidRow() const { return static_cast<int>(valid_rows); }
    int GetValidCol() const { return static_cast<int>(valid_columns); }

    // The element hooks see these, as they see any load and store.
    Element *data() const { return reinterpret_cast<Element *>(tmr::address_of(*this)); }
    [[gnu::always_inline]] Element GetValue(int64_t index) const { return data()[index]; }
    [[gnu::always_inline]] void SetValue(int64_t index, Element value) { data()[index] = value; }

private:
    static constexpr tmr::Form FORM = {
        TYPE, tmr::TYPE_OF<Element>, ROWS, COLUMNS, ORDER, BOX, FRACTAL, PAD, COMPACT};
};

#define TMR_TILE_ALIAS(name, type, order, box, fractal)                                            \
    template <typename Element, int ROWS, int COLUMNS, int VALID_ROWS = ROWS,                      \
              int VALID_COLUMNS = COLUMNS>                                                         \
    using name = Tile<TileType::type, Element, ROWS, COLUMNS, BLayout::order, VALID_ROWS,          \
                      VALID_COLUMNS, SLayout::box, fractal>

#ifdef TMR_A5
TMR_TILE_ALIAS(TileLeft, Left, ColMajor, RowMajor, 512);
#else
TMR_TILE_ALIAS(TileLeft, Left, RowMajor, RowMajor, 512);
#endif
TMR_TILE_ALIAS(TileRight, Right, RowMajor, ColMajor, 512);
TMR_TILE_ALIAS(TileAcc, Acc, ColMajor, RowMajor, 1024);
TMR_TILE_ALIAS(TileLeftScale, ScaleLeft, RowMajor, RowMajor, 32);
TMR_TILE_ALIAS(TileRightScale, ScaleRight, ColMajor, ColMajor, 32);

template <int... SIZES>
struct ConvTileShape {};

// Only TIMG2COL reads one, so it is just so many bytes.
template <TileType TYPE, typename Element, int BYTES, auto LAYOUT, typename Sizes>
struct ConvTile : Tile<TYPE, uint8_t, 1, BYTES> {};

// None of these moves any data.

template <typename Byte>
void TASSIGN(tmr::Local &tile, Byte byte) {
    tile.start = static_cast<uint64_t>(byte);
}

template <uint64_t BYTE>
void TASSIGN(tmr::Local &tile) {
    tile.start = BYTE;
}

template <typename Element>
uint64_t GetScaleAddr(Element *data) {
    return reinterpret_cast<uint64_t>(data) % (1 << 20) / 16;
}

} // namespace pto
