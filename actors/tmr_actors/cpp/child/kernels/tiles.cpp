// Observes tile instructions. A plain transfer carries its bytes along, so that scalar code can
// read an index through a tile. Anything else makes its destination unknown.

#include <algorithm>
#include <optional>
#include <string.h>
#include <utility>

#include "box.h"
#include "scalars.h"
#include "unit.h"

namespace tmr {
namespace {

constexpr double MOST_RUNS = 1 << 26, FARTHEST = 0x1p50;

void refuse_nonsense(const Box &box) {
    double runs = 1, reach = static_cast<double>(box.length);
    for (int loop = 0; loop < box.loops; ++loop) {
        runs *= static_cast<double>(box.counts[loop]);
        reach += static_cast<double>(box.counts[loop]) *
                 __builtin_fabs(static_cast<double>(box.strides[loop]));
    }
    if (runs > MOST_RUNS || reach > FARTHEST)
        end_with(Ending::CRASH, "a tile instruction's shape or strides are impossibly large");
}

// What a load or a store touches, and the same bytes in the tile if they can be carried over.
struct Transfer {
    Box global;
    std::optional<Box> local;
};

Transfer transfer_of(Global global, Local tile, Place place) {
    if (tile.valid_rows <= 0 || tile.valid_columns <= 0)
        return {{global.address, 0}, {}};
    if (global.order == Order::OTHER)
        return {Box::whole(global), {}};
    if (global.order == Order::BY_COLUMNS) {
        std::swap(global.shape[3], global.shape[4]);
        std::swap(global.strides[3], global.strides[4]);
        std::swap(tile.rows, tile.columns);
        std::swap(tile.valid_rows, tile.valid_columns);
    }
    // The device may take either side's extents, so where they differ the larger counts.
    int64_t *shape = global.shape;
    const int64_t rows = shape[0] * shape[1] * shape[2] * shape[3];
    const bool is_alike = rows == tile.valid_rows && shape[4] == tile.valid_columns &&
                          global.order == tile.order && global.width == tile.width;
    shape[4] = std::max(shape[4], tile.valid_columns);
    if (rows < tile.valid_rows) {
        std::replace_if(
            shape, shape + 4, [](int64_t count) { return count < 1; }, 1);
        int64_t *outermost =
            std::find_if(shape, shape + 3, [](int64_t count) { return count > 1; });
        const int64_t in_each = std::max<int64_t>(rows / *outermost, 1);
        *outermost = (tile.valid_rows + in_each - 1) / in_each;
    }
    if (shape[4] > 1 && global.strides[4] != 1)
        stop(Stop::UNSUPPORTED, place, "a transfer whose runs are not contiguous");
    global.strides[4] = 1;
    Box local{tile.address, tile.valid_columns * tile.width};
    local.add_loop(tile.valid_rows, tile.columns * tile.width);
    const bool is_carried = is_alike && tile.address != NOWHERE;
    return {Box::whole(global), is_carried ? std::optional(local) : std::nullopt};
}

// Returns null if the box is empty.
Buffer *touch_box(const Box &box, Mode mode, Place place, Use use = Use::DATA) {
    end_any_probe();
    if (box.length <= 0)
        return nullptr;
    refuse_nonsense(box);
    Buffer &buffer = without_open_pages(tensor_near(box.address, place));
    Traits traits = {mode, place, false, false, use};
    traits.starts_outside = mode == Mode::READ && is_outside_views(box.address);
    box.for_each_rectangle(buffer, [&](const Rectangle &bytes) {
        unit->accesses.note_in_order(buffer, bytes, traits);
    });
    if (mode == Mode::READ)
        box.fill_unknown_in(buffer);
    return &buffer;
}

Buffer &tile_memory() { return without_open_pages(core->vec); }

void spoil(Buffer &to, const Box &there, Mode mode) {
    if (there.is_surely_unknown_in(to))
        return;
    if (mode == Mode::WRITE && !is_on_chip(to.address))
        there.before_write_to(to);
    there.forget_in(to);
}

void carry(Buffer &to, const Box &there, const Buffer &from, const Box &here) {
    if (here.is_surely_unknown_in(from))
        return spoil(to, there, Mode::WRITE);
    if (!is_on_chip(to.address))
        there.before_write_to(to);
    Contents(from, here).write_to(to, there);
}

int64_t index_at(const Local &indices, int64_t number, Place place) {
    const int64_t row = number / indices.valid_columns, column = number % indices.valid_columns;
    const int64_t element = indices.order == Order::BY_ROWS ? row * indices.columns + column
                                                            : column * indices.rows + row;
    int64_t index = 0;
    char known[sizeof index];
    const uint64_t address = indices.address + element * indices.width;
    tile_memory().read(address - vec_start(), indices.width, reinterpret_cast<char *>(&index),
                       known);
    if (indices.order == Order::OTHER || row >= indices.valid_rows ||
        memchr(known, false, indices.width))
        stop_at_unknown_tile(address, place);
    use_stand_ins({known, static_cast<size_t>(indices.width)}, place);
    return index;
}

void load(const Local &to, const Global &from, Use use, Place place) {
    const Transfer transfer = transfer_of(from, to, place);
    Buffer *source = touch_box(transfer.global, Mode::READ, place, use);
    forget_tile(to.address, to.rows * to.columns * to.width); // a load may pad the rest
    if (source && transfer.local) {
        carry(tile_memory(), *transfer.local, *source, transfer.global);
        note_source_of_tile(to.address, to.rows * to.columns * to.width, source);
    }
    resume_scalars();
}

void store(const Global &to, const Local &from, Mode mode, Use use, Place place) {
    const Transfer transfer = transfer_of(to, from, place);
    Buffer *destination = touch_box(transfer.global, mode, place, use);
    if (destination && transfer.local && mode == Mode::WRITE)
        carry(*destination, transfer.global, tile_memory(), *transfer.local);
    else if (destination)
        spoil(*destination, transfer.global, mode);
    resume_scalars();
}

} // namespace

void forget_tile(uint64_t address, int64_t bytes) {
    tile_memory().forget(address - vec_start(), bytes);
    note_source_of_tile(address, bytes, nullptr);
    resume_scalars();
}

void load_tile(const Local &to, const Global &from, Site site) {
    load(to, from, Use::DATA, place_of(site));
}

void store_tile(const Global &to, const Local &from, Mode mode, Site site) {
    store(to, from, mode, Use::DATA, place_of(site));
}

void copy_slot(const Global &slot, const Local &tile, bool pushes, Site site) {
    if (pushes)
        store(slot, tile, Mode::WRITE, Use::SLOT, place_of(site));
    else
        load(tile, slot, Use::SLOT, place_of(site));
}

void copy_global(const Global &to, const Global &from, Mode mode, Site site) {
    Global shaped = to;
    std::copy_n(from.shape, 5, shaped.shape);
    const Box here = Box::whole(from), there = Box::whole(shaped);
    Buffer *source = touch_box(here, Mode::READ, place_of(site));
    Buffer *destination = touch_box(there, mode, place_of(site));
    if (destination && mode == Mode::WRITE && to.width == from.width)
        carry(*destination, there, *source, here);
    else if (destination)
        spoil(*destination, there, mode);
    resume_scalars();
}

void touch_indexed(const Global &global, const Local &tile, const Local &indices, Indexing how,
                   Mode mode, Site site) {
    if (tile.valid_rows <= 0 || tile.valid_columns <= 0 || indices.valid_columns <= 0)
        return;
    const Place place = place_of(site);
    end_any_probe();
    const int64_t *shape = global.shape;
    const int64_t bound =
        how.by_rows ? shape[3] : shape[0] * shape[1] * shape[2] * shape[3] * shape[4];
    const int64_t count = tile.valid_rows * (how.by_rows ? 1 : tile.valid_columns);
    const int64_t pitch = (how.by_rows ? global.strides[3] : 1) * global.width;
    const int64_t length = (how.by_rows ? tile.valid_columns : 1) * global.width;
    Buffer &buffer = without_open_pages(tensor_near(global.address, place));
    for (int64_t number = 0; number < count; ++number) {
        int64_t index = index_at(indices, number, place);
        if ((index < 0 || index >= bound) && how.beyond != Indexing::UNCHECKED) {
            if (how.beyond == Indexing::OMIT || bound <= 0)
                continue;
            index =
                how.beyond == Indexing::CLAMP ? bound - 1 : static_cast<uint64_t>(index) % bound;
        }
        const int64_t start = global.address - buffer.address + index * pitch;
        unit->accesses.note_in_order(buffer, {start, length}, {mode, place});
        if (mode != Mode::READ)
            spoil(buffer, {buffer.address + start, length}, mode);
    }
    resume_scalars();
}

} // namespace tmr
