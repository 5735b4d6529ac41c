// Tile: a matrix in a core's own memory. Tiles alias, so one is only an address and its extents.
#pragma once

#include <type_traits>

#include "tmr/global_tensor.h"

namespace pto {

constexpr int C0_SIZE_BYTE = 32, BLOCK_BYTE_SIZE = 32, FRACTAL_NZ_ROW = 16;

enum class TileType { Vec, Mat, Left, Right, Acc, Bias, Scaling, ScaleLeft, ScaleRight };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class PadValue { Null, Zero, Max, Min };
enum class CompactMode { Null, Normal, RowPlusOne };

template <TileType TYPE, typename Element, int ROWS, int COLUMNS, BLayout ORDER = BLayout::RowMajor,
          int VALID_ROWS = ROWS, int VALID_COLUMNS = COLUMNS, SLayout BOX = SLayout::NoneBox,
          int FRACTAL = 512, PadValue PAD = PadValue::Null, CompactMode COMPACT = CompactMode::Null>
class Tile {
public:
    using DType = Element;
    static constexpr int Rows = ROWS, Cols = COLUMNS;
    static constexpr int64_t BYTES = int64_t{ROWS} * COLUMNS * sizeof(Element);

    Tile() = default;
    Tile(int64_t rows, int64_t columns) { SetValidShape(rows, columns); }
    explicit Tile(int64_t extent) { (VALID_ROWS == DYNAMIC ? rows_ : columns_) = extent; }

    void SetValidShape(int64_t rows, int64_t columns) {
        rows_ = rows;
        columns_ = columns;
    }
    int GetValidRow() const { return static_cast<int>(rows_); }
    int GetValidCol() const { return static_cast<int>(columns_); }

    // The element hooks see these, as they see any load and store.
    Element *data() const { return reinterpret_cast<Element *>(address); }
    [[gnu::always_inline]] Element GetValue(int64_t index) const { return data()[index]; }
    [[gnu::always_inline]] void SetValue(int64_t index, Element value) { data()[index] = value; }

    void move_to(uint64_t byte) {
        const bool is_modelled = TYPE == TileType::Vec && byte < tmr::VEC_BYTES;
        address = is_modelled ? tmr::vec_start() + byte : tmr::NOWHERE;
    }

    tmr::Local as_local() const {
        const bool is_plain = BOX == SLayout::NoneBox && COMPACT == CompactMode::Null;
        const auto order =
            ORDER == BLayout::RowMajor ? tmr::Order::BY_ROWS : tmr::Order::BY_COLUMNS;
        return {address,
                sizeof(Element),
                ROWS,
                COLUMNS,
                rows_,
                columns_,
                is_plain ? order : tmr::Order::OTHER};
    }

    uint64_t address = tmr::NOWHERE;

private:
    int64_t rows_ = VALID_ROWS == DYNAMIC ? ROWS : VALID_ROWS;
    int64_t columns_ = VALID_COLUMNS == DYNAMIC ? COLUMNS : VALID_COLUMNS;
};

#define TMR_TILE_ALIAS(name, type)                                                                 \
    template <typename Element, int ROWS, int COLUMNS, int VALID_ROWS = ROWS,                      \
              int VALID_COLUMNS = COLUMNS>                                                         \
    using name =                                                                                   \
        Tile<TileType::type, Element, ROWS, COLUMNS, BLayout::RowMajor, VALID_ROWS, VALID_COLUMNS>

TMR_TILE_ALIAS(TileLeft, Left);
TMR_TILE_ALIAS(TileRight, Right);
TMR_TILE_ALIAS(TileAcc, Acc);
TMR_TILE_ALIAS(TileLeftScale, ScaleLeft);
TMR_TILE_ALIAS(TileRightScale, ScaleRight);

template <typename AnyTile, typename Byte, typename = decltype(AnyTile::BYTES)>
void TASSIGN(AnyTile &tile, Byte byte) {
    tile.move_to(static_cast<uint64_t>(byte));
}

template <typename To, typename From>
void TRESHAPE(To &to, const From &from) {
    to.move_to(from.address - tmr::vec_start());
}

template <typename Element>
uint64_t GetScaleAddr(Element *) {
    return 0;
}

} // namespace pto
