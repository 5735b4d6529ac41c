// Where a tile's elements lie, in the memories of the present core.
#pragma once

#include "tmr/observer.h"
#include "window.h"

namespace tmr {

inline pto::TileType space_of(const Local &tile) { return tile.form->space; }
inline Type type_of(const Local &tile) { return tile.form->type; }
inline bool is_boxed(const Local &tile) { return tile.form->box != pto::SLayout::NoneBox; }
inline bool is_by_columns(const Local &tile) { return tile.form->order == pto::BLayout::ColMajor; }

inline int64_t bytes_in(Type type, int64_t count) {
    return is_packed(type) ? (count + 1) / 2 : count * width_of(type);
}
inline int64_t bytes_in(const Form &form) { return bytes_in(form.type, form.rows * form.columns); }

// How many elements fill 32 bytes.
inline int64_t per_block(Type type) { return is_packed(type) ? 64 : 32 / width_of(type); }

// Its valid region. A part of that may reach further.
Window window_of(const Local &tile);
// All its room as one row, of elements of this type.
Window flat_window_of(const Local &tile, Type type);

// `source` is the tensor that the block was loaded from, if it was.
void write_tile(const Window &window, const Block &block, const Buffer *source = nullptr);
void forget_tile(const Local &tile);

} // namespace tmr
