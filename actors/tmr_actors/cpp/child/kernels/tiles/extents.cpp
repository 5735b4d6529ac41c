#include "extents.h"

#include "kernels/unit.h"

namespace tmr {
namespace {

using pto::Layout;

int64_t rows_in(const int64_t *shape) { return shape[0] * shape[1] * shape[2] * shape[3]; }

// Its runs lie along the last dimension.
Box box_of(Global global) {
    if (is_packed(global.type)) {
        global.shape[4] = (global.shape[4] + 1) / 2;
        for (int axis = 0; axis < 4; ++axis)
            global.strides[axis] /= 2;
    }
    return Box::whole(global);
}

Global as_one_run(Global global, const Local &tile) {
    const int64_t count = tile.valid_rows * tile.valid_columns;
    const bool is_column = is_by_columns(tile);
    global.layout = is_column ? Layout::DN : Layout::ND;
    std::fill_n(global.shape, 5, 1);
    std::fill_n(global.strides, 5, 1);
    global.shape[is_column ? 3 : 4] = count;
    return global;
}

// Acc packs its blocks of columns, whatever the strides say.
Extent of_acc_in_boxes(Global global, const Local &tile) {
    const int64_t *shape = global.shape, inner = shape[4], block = shape[2] * shape[3] * inner;
    const int64_t strides[] = {shape[1] * block, block, shape[3] * inner, inner, 1};
    std::copy_n(strides, 5, global.strides);
    Box box = {global.address, tile.valid_rows * inner * global.width};
    box.add_loop((tile.valid_columns + inner - 1) / inner, block * global.width);
    return {box, global, true};
}

// Gives a shape this many runs, by its outermost dimension that has several.
void set_runs(int64_t *shape, int64_t runs) {
    std::replace_if(
        shape, shape + 4, [](int64_t count) { return count < 1; }, 1);
    int64_t *outermost = std::find_if(shape, shape + 3, [](int64_t count) { return count > 1; });
    const int64_t in_each = rows_in(shape) / *outermost;
    *outermost = (runs + in_each - 1) / in_each;
}

} // namespace

Extent extent_of(const Global &given, const Local &tile, Place place) {
    Global global = given;
    if (tile.valid_rows <= 0 || tile.valid_columns <= 0)
        return {{global.address, 0}, global, false};
    const bool is_acc = space_of(tile) == pto::TileType::Acc;
    if (global.layout == Layout::NZ && is_acc && global.shape[4] > 0)
        return of_acc_in_boxes(global, tile);
    if (global.layout != Layout::ND && global.layout != Layout::DN)
        return {box_of(global), global, true};
    const bool is_line = is_by_columns(tile) ? tile.form->columns == 1 : tile.form->rows == 1;
    if (!is_boxed(tile) && is_line && is_by_columns(tile) != (global.layout == Layout::DN))
        global = as_one_run(global, tile);

    Global by_runs = global;
    int64_t runs = tile.valid_rows, length = tile.valid_columns, *const shape = by_runs.shape;
    if (global.layout == Layout::DN) {
        std::swap(shape[3], shape[4]);
        std::swap(by_runs.strides[3], by_runs.strides[4]);
        std::swap(runs, length);
    }
    // Acc goes by its own extents. Other tiles may go by either side's, so the larger counts.
    const bool is_exact =
        is_acc ? runs <= rows_in(shape) : runs == rows_in(shape) && length == shape[4];
    shape[4] = is_acc ? length : std::max(shape[4], length);
    if (is_acc ? runs != rows_in(shape) : runs > rows_in(shape))
        set_runs(shape, runs);
    if (shape[4] > 1 && by_runs.strides[4] != 1)
        stop(Stop::UNSUPPORTED, place, "a transfer whose runs are not contiguous");
    by_runs.strides[4] = 1;
    return {box_of(by_runs), global, is_exact};
}

Window window_of(const Global &global, Buffer &buffer) {
    const auto digit = [&](int axis) {
        return Axis::Digit{std::max<int64_t>(global.shape[axis], 1), global.strides[axis]};
    };
    const auto run = [&](int axis) { return Axis::Digit{digit(axis).count, 1}; };
    const int64_t *shape = global.shape;
    const auto start = static_cast<int64_t>(global.address - buffer.address);
    const auto window = [&](int64_t rows, Axis down, Axis across) {
        const int64_t columns = rows > 0 ? rows_in(shape) * shape[4] / rows : 0;
        return Window{&buffer, start, global.type, rows, columns, down, across};
    };
    switch (global.layout) {
    case Layout::ND:
        return window(rows_in(shape), {digit(3), digit(2), digit(1), digit(0)}, {run(4)});
    case Layout::DN:
        return window(shape[3], {run(3)}, {digit(4), digit(2), digit(1), digit(0)});
    case Layout::NZ:
        return window(shape[2] * shape[3], {digit(3), digit(2)}, {run(4), digit(1), digit(0)});
    default:
        const Window scales = window(shape[1] * shape[3], {digit(3), digit(1)}, {run(4), digit(2)});
        return global.layout == Layout::MX_A_ZZ ? scales : scales.transposed();
    }
}

} // namespace tmr
