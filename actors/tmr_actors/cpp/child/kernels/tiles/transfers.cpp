#include "transfers.h"

#include <deque>
#include <map>
#include <tuple>

#include "extents.h"
#include "kernels/inside/calls.h"
#include "kernels/scalars.h"
#include "kernels/unit.h"
#include "moves.h"
#include "operands.h"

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

struct Touched {
    Buffer *buffer = nullptr; // null if the box is empty
    Flag trace = 0;           // for any bytes that nobody had written
};

// Notes the access. `buffer` is that of the box, if the caller knows it.
Touched touch_box(const Box &box, Traits traits, Buffer *buffer = nullptr) {
    if (box.length <= 0)
        return {};
    refuse_nonsense(box);
    Touched touched = {buffer ? buffer
                              : &without_open_pages(tensor_near(box.address, traits.place))};
    traits.passes_cache = traits.mode != Mode::READ;
    traits.starts_outside = traits.mode == Mode::READ && is_outside_views(box.address);
    box.for_each_rectangle(*touched.buffer, [&](const Rectangle &bytes) {
        const Flag trace = unit->accesses.note_in_order(*touched.buffer, bytes, traits, true);
        touched.trace = std::max(touched.trace, trace);
        core->inside->transfer(*touched.buffer, bytes, traits);
    });
    if (traits.mode == Mode::READ)
        box.fill_unknown_in(*touched.buffer);
    return touched;
}

// How a store combines its values with those that are there. A plain one has no formula.
struct Storing {
    Traits traits;
    const Rowwise *formula = nullptr;
};

constexpr Rowwise SUM = rowwise<Add>(), MAXIMUM = rowwise<Greater>(), MINIMUM = rowwise<Lesser>();

// `window` lies within `box`, which has been noted.
void put(const Box &box, const Window &window, Block block, const Storing &how) {
    Buffer &buffer = *window.buffer;
    if (how.formula)
        block = converted(applied(*how.formula, {{window.read(), block}, 2}), window.type);
    const bool is_unknown = block.is_blank() && block.flag == UNKNOWN;
    if (is_unknown && box.is_surely_unknown_in(buffer))
        return;
    if (how.traits.mode == Mode::WRITE)
        box.before_write_to(buffer);
    is_unknown ? box.forget_in(buffer) : window.write(block);
    if (block.flag > UNKNOWN && how.traits.use != Use::SLOT) {
        const size_t count = block.flags ? block.size() : 1;
        use_traces({block.flags ? block.flags : &block.flag, count}, how.traits.place,
                   buffer.address);
    }
}

// What is left of values whose places nobody knows.
Block jumbled(const Block &block) {
    return {block.type, block.rows, block.columns, std::max(block.flag, UNKNOWN)};
}

Global as_rows(Global global) { return global.layout = pto::Layout::ND, global; }

// The two halves of a copy from one global to another.
Block read_whole(const Global &source, Type type, Traits traits) {
    const Touched read = touch_box(Box::whole(source), traits);
    return read.buffer ? window_of(source, *read.buffer).read(read.trace).copied()
                       : Block{type, 0, 0};
}

const Buffer *write_whole(const Global &to, const Global &source, Block block, const Storing &how) {
    const Box there = Box::whole(to);
    Buffer *buffer = touch_box(there, how.traits).buffer;
    if (!buffer)
        return nullptr;
    const Window window = window_of(to, *buffer);
    const bool is_plain = source.strides[4] == 1 && to.strides[4] == 1 && to.width == source.width;
    if (!is_plain || window.rows != block.rows || window.columns != block.columns)
        block = {to.type, window.rows, window.columns, std::max(block.flag, UNKNOWN)};
    put(there, window, block.as(to.type), how);
    return buffer;
}

void load_tile(const Local &tile, const Global &global, Traits traits) {
    const Extent extent = extent_of(global, tile, traits.place);
    const Touched touched = touch_box(extent.box, traits);
    const Window to = window_of(tile);
    Block block = {to.type, to.rows, to.columns};
    if (touched.buffer) {
        const Window from =
            window_of(extent.global, *touched.buffer).part(0, 0, to.rows, to.columns);
        if (extent.is_exact && width_of(from.type) == width_of(to.type))
            block = from.read(touched.trace).as(to.type);
        else if (touched.trace)
            block.flag = std::max(UNKNOWN, from.read(touched.trace).flag);
    }
    write_tile(to, block, touched.buffer);
    if (tile.form->pad == pto::PadValue::Null || is_boxed(tile) || !touched.buffer)
        return;
    const Window runs = is_by_columns(tile) ? to.transposed() : to;
    const int64_t rest = -runs.columns & (per_block(to.type) - 1);
    write_tile(runs.part(0, runs.columns, runs.rows, rest),
               Block::filled(to.type, runs.rows, rest, padding(to.type, tile.form->pad)),
               touched.buffer);
}

// `block` is the tile's valid region, in the global's type.
void store_tile(const Global &global, const Local &tile, const Block &block, const Storing &how) {
    const Extent extent = extent_of(global, tile, how.traits.place);
    if (Buffer *buffer = touch_box(extent.box, how.traits).buffer) {
        const Window to = window_of(extent.global, *buffer).part(0, 0, block.rows, block.columns);
        if (!extent.is_exact)
            put(extent.box, to, {block.type, block.rows, block.columns}, {how.traits});
        put(extent.box, to, extent.is_exact ? block : jumbled(block), how);
    }
}

// Calls `action(row, column, part)` with the part of the global that each index names, or null.
template <typename Action>
void for_each_index(Instruction &call, const Local &tile, const Block &indices, Action action) {
    const Global &global = *call.globals[0];
    const bool is_by_rows = call.option<pto::Coalesce>(COALESCING) == pto::Coalesce::Row;
    const auto beyond = call.option<pto::ScatterOOB>(BEYOND);
    const int64_t *shape = global.shape, columns = is_by_rows ? 1 : tile.valid_columns;
    const bool is_boxed = is_by_rows && global.layout == pto::Layout::NZ;
    int64_t bound = shape[0] * shape[1] * shape[2] * shape[3] * (is_by_rows ? 1 : shape[4]);
    int64_t pitch = is_by_rows ? global.strides[3] : 1;
    if (is_boxed)
        bound = shape[2] * shape[3];
    else if (is_by_rows && is_a5)
        bound = shape[3], pitch = tile.valid_columns;
    for (int64_t number = 0; number < tile.valid_rows * columns; ++number) {
        const Cell given = indices.at(number / indices.columns, number % indices.columns);
        use_stand_ins({&given.flag, 1}, call.place);
        if (given.flag >= UNKNOWN)
            stop_at_unknown_tile(address_of(call.source(call.sources.size - 1)), call.place);
        auto index = static_cast<int64_t>(given.bits);
        const bool is_outside =
            (index < 0 || index >= bound) && beyond != pto::ScatterOOB::Undefined;
        if (is_outside && (beyond == pto::ScatterOOB::Skip || bound <= 0)) {
            action(number / columns, number % columns, nullptr);
            continue;
        }
        if (is_outside)
            index = beyond == pto::ScatterOOB::Clamp ? bound - 1 : given.bits % bound;
        Global part = {
            global.address,  global.width,    {1, 1, 1, 1, is_by_rows ? tile.valid_columns : 1},
            {1, 1, 1, 1, 1}, pto::Layout::ND, global.type};
        if (is_boxed) {
            part.address +=
                (index / shape[3] * global.strides[2] + index % shape[3] * pitch) * global.width;
            part.layout = pto::Layout::NZ;
            part.shape[1] = (tile.valid_columns + shape[4] - 1) / shape[4];
            part.shape[4] = std::min(shape[4], tile.valid_columns);
            part.strides[1] = global.strides[1];
        } else {
            part.address += index * pitch * global.width;
        }
        action(number / columns, number % columns, &part);
    }
}

// An index has no sign.
Block indices_in(const Block &block) {
    return converted(block.as(unsigned_like(block.type)), Type::I64).copied();
}

bool has_work(const Instruction &call, const Local &tile) {
    call.require(call.has(COALESCING));
    return tile.valid_rows > 0 && tile.valid_columns > 0;
}

// On a5, most pipes never leave the chip. The slots of only so many are kept.
Buffer &slots_on_chip(const PipeEnd &end) {
    constexpr size_t MOST_KEPT = 256;
    constexpr int64_t ROOM = 4 * SPACE_BYTES;
    using Key = std::tuple<uint64_t, int32_t, int, bool>;
    static std::map<Key, Buffer> kept;
    static std::deque<Key> by_age;
    const Key key = {core->launch.order, core->launch.block[0], end.flag,
                     end.pushes == end.is_on_cube};
    if (!kept.count(key)) {
        if (by_age.size() == MOST_KEPT) {
            auto oldest = kept.extract(by_age.front());
            by_age.pop_front();
            oldest.key() = key;
            oldest.mapped().start_again();
            kept.insert(std::move(oldest));
        } else {
            kept.try_emplace(key, 0, ROOM, 1, private_pages(ROOM));
        }
        by_age.push_back(key);
    }
    return kept.at(key);
}

// Begins a transfer that must be made at once. On a held pipe, only its tile is checked, later.
void begin_with_tile(Step step, const Local &tile, bool writes) {
    check_scalars();
    Inside &inside = *core->inside;
    const auto touch = [&inside, tile, writes](const Step &begun) {
        inside.present = begun;
        inside.touch_tile(tile, bytes_of(tile), writes);
    };
    if (inside.order.is_held(step.pipe)) {
        inside.order.hold(inside.faults.log(step), touch);
        inside.present = step;
    } else {
        inside.begin(step);
        touch(inside.present);
    }
}

} // namespace

void load(Instruction &call) {
    load_tile(call.result(), *call.globals[0], {Mode::READ, call.place});
}

void prefetch(Instruction &call) {
    touch_box(Box::whole(*call.globals[0]), {Mode::READ, call.place});
    call.write({type_of(call.result()), call.result().valid_rows, call.result().valid_columns});
}

void store(Instruction &call) {
    const Global &global = *call.globals[0];
    const bool adds = call.option<pto::AtomicType>(ATOMICITY) == pto::AtomicType::AtomicAdd;
    const Block block =
        leaving(call, call.read(), global.type, call.scales.size || call.numbers.size);
    store_tile(global, call.source(), block,
               {{adds ? Mode::ATOMIC : Mode::WRITE, call.place}, adds ? &SUM : nullptr});
}

void gather_global(Instruction &call) {
    const Local &tile = call.result();
    if (!has_work(call, tile))
        return;
    Block indices;
    if (call.globals.size == 1) {
        indices = indices_in(call.read());
    } else { // they are in global memory, with some scratch space
        const Box box = Box::whole(*call.globals[1]), spare = Box::whole(*call.globals[2]);
        const Touched touched = touch_box(box, {Mode::READ, call.place});
        call.require(touched.buffer);
        indices = indices_in(window_of(*call.globals[1], *touched.buffer).read(touched.trace));
        call.sources.add(&tile);
        if (Buffer *buffer = touch_box(spare, {Mode::WRITE, call.place}).buffer)
            put(spare, window_of(*call.globals[2], *buffer), {Type::U8, 1, 1},
                {{Mode::WRITE, call.place}});
    }
    call.require(indices.size() > 0 && width_of(call.globals[0]->type) == width_of(type_of(tile)));
    Buffer &buffer = without_open_pages(tensor_near(call.globals[0]->address, call.place));
    const int64_t length =
        call.option<pto::Coalesce>(COALESCING) == pto::Coalesce::Row ? tile.valid_columns : 1;
    for_each_index(call, tile, indices, [&](int64_t row, int64_t column, const Global *part) {
        Block block = Block::filled(type_of(tile), 1, length, {});
        if (part) {
            const Flag trace =
                touch_box(Box::whole(*part), {Mode::READ, call.place}, &buffer).trace;
            block = window_of(*part, buffer).part(0, 0, 1, length).read(trace).as(block.type);
        }
        call.write(window_of(tile).part(row, column, 1, length), block, &buffer);
    });
}

void scatter_global(Instruction &call) {
    const Local &tile = call.source();
    if (!has_work(call, tile))
        return;
    const Rowwise *const formulas[] = {nullptr, &SUM, &MAXIMUM, &MINIMUM};
    const Rowwise *const formula = formulas[call.options[SCATTERING]];
    const bool is_by_rows = call.option<pto::Coalesce>(COALESCING) == pto::Coalesce::Row;
    // An a2a3 updates single elements by a plain load and store.
    const bool is_atomic = formula && (is_by_rows || is_a5);
    const Storing how = {{is_atomic ? Mode::ATOMIC : Mode::WRITE, call.place}, formula};
    const Block values = leaving(call, call.read(), call.globals[0]->type, false),
                indices = indices_in(call.read(1));
    call.require(indices.size() > 0);
    Buffer &buffer = without_open_pages(tensor_near(call.globals[0]->address, call.place));
    const int64_t length = is_by_rows ? tile.valid_columns : 1;
    for_each_index(call, tile, indices, [&](int64_t row, int64_t column, const Global *part) {
        if (!part)
            return;
        const Box box = Box::whole(*part);
        const Window window = window_of(*part, buffer).part(0, 0, 1, length);
        Block block = values.part(row, column, 1, length);
        if (formula && !is_atomic)
            block = block.also_flagged_by(
                window.read(touch_box(box, {Mode::READ, call.place}, &buffer).trace));
        touch_box(box, how.traits, &buffer);
        put(box, window, block, how);
    });
}

void stage_in(const Local &tile, Site site) {
    end_any_probe();
    begin_with_tile({"a copy's load", place_of(site), ON_MTE2}, tile, true);
    forget_tile(tile);
}

void copy_global(const Global &to, const Global &from, const Local &staging, Combining combining,
                 Site site) {
    stage_in(staging, site);
    const Global source = as_rows(from);
    Global destination = as_rows(to);
    const int64_t *shape = from.shape, rows = shape[0] * shape[1] * shape[2] * shape[3];
    if (rows > staging.valid_rows || shape[4] > staging.valid_columns) // so it goes in pieces
        std::copy_n(from.shape, 5, destination.shape);
    const Rowwise *const formulas[] = {nullptr, &SUM, &SUM, &MAXIMUM, &MINIMUM};
    const Mode mode = combining == Combining::ATOMIC_SUM ? Mode::ATOMIC : Mode::WRITE;
    const Storing how = {{mode, place_of(site)}, formulas[static_cast<int>(combining)]};
    const Block block = read_whole(source, to.type, {Mode::READ, how.traits.place});
    drain_pipes("a copy", how.traits.place);
    core->inside->begin({"a copy's store", how.traits.place, ON_MTE3});
    const Buffer *buffer = write_whole(destination, source, block, how);
    // A put's last store may be in flight on return, which is for a notify to wait for.
    core->inside->order.drain(!buffer || buffer->role != Buffer::WINDOW);
    resume_scalars();
}

uint64_t start_copy(const Global &to, const Global &from, Site site) {
    end_any_probe();
    check_scalars();
    const Global source = as_rows(from);
    Global destination = as_rows(to);
    std::copy_n(from.shape, 5, destination.shape);
    Traits traits = {Mode::READ, place_of(site)};
    traits.is_async = true;
    const uint64_t number = core->inside->begin_copy({"an asynchronous copy", traits.place});
    const Block block = read_whole(source, to.type, traits);
    traits.mode = Mode::WRITE;
    write_whole(destination, source, block, {traits});
    resume_scalars();
    return number;
}

void copy_slot(const PipeEnd &end, const Local &tile, pto::TileSplitAxis split, int64_t lane,
               bool is_quantised, Site site) {
    without_open_pages(core->tiles);
    free_scratch();
    const bool is_on_chip = !end.memory || (is_a5 && end.direction < pto::DIR_C2V_GM);
    if (is_on_chip && !is_a5) // where only the chip itself knows the lane
        lane = core->launch.lane;
    const int64_t rows = tile.valid_rows, columns = tile.valid_columns,
                  width = width_of(type_of(tile));
    const bool is_halved = !end.is_on_cube && split != pto::TILE_NO_SPLIT;
    const bool is_side_by_side = is_halved && split == pto::TILE_LEFT_RIGHT;
    const int64_t own = is_halved ? lane * (is_side_by_side ? 1 : rows) * columns * width : 0;
    const int64_t start = end.count % end.slots * end.slot_bytes + own;
    Global slot = {is_on_chip ? start : end.memory + end.entry_offset + start,
                   width,
                   {1, 1, 1, rows, columns},
                   {1, 1, 1, columns * (1 + is_side_by_side), 1},
                   pto::Layout::ND,
                   type_of(tile)};
    const Traits traits = {end.pushes ? Mode::WRITE : Mode::READ, place_of(site), false, false,
                           Use::SLOT};
    if (end.pushes)
        begin_with_tile({"TPUSH", traits.place, pipe_that_stores(tile)}, tile, false);
    else if (is_on_chip)
        core->inside->take_as_written(tile, bytes_of(tile));
    else
        begin_with_tile({"TPOP", traits.place, ON_MTE2}, tile, true);
    const Block pushed = end.pushes ? window_of(tile).read() : Block{};
    if (end.pushes && is_on_chip)
        window_of(slot, slots_on_chip(end)).write(is_quantised ? jumbled(pushed) : pushed);
    else if (end.pushes)
        store_tile(slot, tile, is_quantised ? jumbled(pushed) : pushed, {traits});
    else if (is_on_chip)
        write_tile(window_of(tile), window_of(slot, slots_on_chip(end)).read());
    else
        load_tile(tile, slot, traits);
    resume_scalars();
}

} // namespace tmr
