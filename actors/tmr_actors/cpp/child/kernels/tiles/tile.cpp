#include "tile.h"

#include "kernels/scalars.h"
#include "kernels/unit.h"

namespace tmr {
namespace {

constexpr int64_t BOX_SIDE = 16, ACC_FRACTAL = 1024, SCALE_FRACTAL = 32;

int64_t rounded_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }

// Sets the axes of a matrix whose boxes have their rows side by side.
void lay_out_boxes(const Form &form, bool are_boxes_by_columns, int64_t rows, int64_t columns,
                   Axis &down, Axis &across) {
    const int64_t inner = form.fractal == ACC_FRACTAL     ? BOX_SIDE
                          : form.fractal == SCALE_FRACTAL ? 2
                                                          : per_block(form.type);
    if (form.compact == pto::CompactMode::Normal)
        rows = rounded_up(rows, BOX_SIDE), columns = rounded_up(columns, inner);
    if (are_boxes_by_columns) {
        down = {{0, inner}};
        across = {{inner, 1}, {0, rows * inner}};
    } else {
        down = {{BOX_SIDE, inner}, {0, BOX_SIDE * rounded_up(columns, inner)}};
        across = {{inner, 1}, {0, BOX_SIDE * inner}};
    }
}

Window placed(const Local &tile, Type type, int64_t rows, int64_t columns) {
    const bool has_place = tile.start < SPACE_BYTES && bytes_in(*tile.form) <= SPACE_BYTES;
    const auto start = static_cast<int64_t>(address_of(tile) - core->tiles.address);
    return {has_place ? &core->tiles : nullptr, start, type, rows, columns, {}, {}};
}

} // namespace

uint64_t address_of(const Local &tile) {
    if (tile.start >= SPACE_BYTES)
        return core->tiles.address + (SPACES - 1) * SPACE_BYTES;
    return core->tiles.address + static_cast<int64_t>(space_of(tile)) * SPACE_BYTES + tile.start;
}

uint64_t start_of_part(const Local &tile, int64_t row, int64_t column) {
    const Window window = window_of(tile);
    return tile.start + (window.part(row, column, 1, 1).range().first - window.start);
}

Window window_of(const Local &tile) {
    const Form &form = *tile.form;
    Window window = placed(tile, form.type, tile.valid_rows, tile.valid_columns);
    const bool is_compact = is_boxed(tile) && form.compact == pto::CompactMode::Normal;
    const int64_t rows = is_compact ? tile.valid_rows : form.rows;
    const int64_t columns = is_compact ? tile.valid_columns : form.columns;
    if (form.box == pto::SLayout::RowMajor) {
        lay_out_boxes(form, is_by_columns(tile), rows, columns, window.down, window.across);
    } else if (form.box == pto::SLayout::ColMajor) { // the same, transposed
        lay_out_boxes(form, !is_by_columns(tile), columns, rows, window.across, window.down);
    } else {
        window.down = {{0, is_by_columns(tile) ? 1 : columns}};
        window.across = {{0, is_by_columns(tile) ? rows : 1}};
    }
    return window;
}

Window flat_window_of(const Local &tile, Type type) {
    Window window = placed(tile, type, 1, bytes_in(*tile.form) / width_of(type));
    window.down = {{0, window.columns}};
    window.across = {{0, 1}};
    return window;
}

void write_tile(const Window &window, const Block &block, const Buffer *source) {
    if (!window.buffer || window.rows <= 0 || window.columns <= 0)
        return;
    // An instruction reads before it writes, although its operands may overlap.
    const bool is_on_chip = block.data && core->tiles.owns(block.data);
    window.write(is_on_chip ? block.copied() : block);
    const auto [low, high] = window.range();
    const uint64_t address = core->tiles.address;
    unit->tile_sources[address + low] = {address + high, source ? source->address : 0,
                                         is_float(window.type)};
}

void forget_tile(const Local &tile) {
    without_open_pages(core->tiles);
    free_scratch();
    const Window window = flat_window_of(tile, Type::U8);
    write_tile(window, {Type::U8, 1, window.columns});
    resume_scalars();
}

} // namespace tmr
