// Signals, barriers and pipes. This only pauses the unit and says why: the emulator keeps the
// counts, makes an explicit notify, and decides when the unit may go on.
#include <map>
#include <set>
#include <string.h>

#include "failures.h"
#include "probes.h"
#include "unit.h"

namespace tmr {
namespace {

constexpr int LOADS_IN_A_SPIN = 1000;
constexpr int OTHER_LOADS_IN_A_TURN = 4096;
// Volatile memory is often mere data. So that this stays cheap, a line gets only so many tries.
constexpr int MOST_IDLE_PROBES = 64, MOST_IMPLIED_NOTIFIES = 256;
constexpr int BARRIERS = 3; // the first channels. Then each pipe has two.

std::set<uint64_t> notified, awaited;
std::map<Place, int> idle_probes; // negative once the line has been seen to wait

uint64_t bits_at(uint64_t address, int64_t size) {
    return peek(reinterpret_cast<Address>(address), size);
}

Pause on_cell(Pause::Kind kind, uint64_t address, int64_t size, Manner manner) {
    Buffer &buffer = tensor_near(address, manner.place);
    const auto offset = static_cast<int64_t>(address - buffer.address);
    manner.use = Use::SIGNAL;
    if (offset < 0 || offset + size > buffer.size) {
        note(buffer, {offset, size}, manner);
        stop(Stop::FAR_OUTSIDE, manner.place);
    }
    if (kind != Pause::POLL) // whose load has been noted as any other is
        note_in_order(buffer, {offset, size}, manner);
    return {kind, manner.place, buffer.address, offset, size};
}

void pause_on_channel(Pause::Kind kind, int channel, int64_t count, bool is_unsplit, Site site) {
    pause_unit({kind, place_of(site), 0, channel, is_unsplit, count});
}

int channel_of(const Pipe &pipe, bool is_room) { return BARRIERS + 2 * pipe.flag + is_room; }

// Whether one line has loaded one value again and again, while the unit stored nothing.
bool is_spinning(uint64_t address, int64_t size, Place place) {
    Spin &spin = waiting().spins[place];
    if (spin.address != address && spin.address && ++spin.other_loads < OTHER_LOADS_IN_A_TURN)
        return false;
    const uint64_t bits = bits_at(address, size);
    if (spin.address != address || spin.bits != bits || spin.stores != scalar_stores)
        spin = {address, bits, scalar_stores};
    spin.other_loads = 0;
    return ++spin.loads % LOADS_IN_A_SPIN == 0;
}

} // namespace

void poll(uint64_t address, int64_t size, Place place, bool is_update) {
    if (is_probe) {
        if (is_update &&
            !(waiting().polls_by_update && is_probed(reinterpret_cast<Address>(address))))
            end_any_probe();
        return count_probed_poll(reinterpret_cast<Address>(address));
    }
    if (size > 8 || is_on_chip(address))
        return;
    const bool may_be_a_wait = !is_update && notified.count(address);
    bool was_a_wait = false;
    if (is_spinning(address, size, place) ||
        (may_be_a_wait && idle_probes[place] < MOST_IDLE_PROBES)) {
        waiting().polls_by_update = is_update;
        was_a_wait = pause_unit(on_cell(Pause::POLL, address, size, {Mode::READ, place}));
        int &idle = idle_probes[place];
        idle = was_a_wait || idle < 0 ? -1 : idle + 1;
        if (was_a_wait)
            awaited.insert(address);
    }
    waiting().plain_load = {was_a_wait || is_update ? 0 : address, place};
}

bool imply_notify(uint64_t address, int64_t size, Manner manner) {
    Waiting &state = waiting();
    if (!state.may_poll || size > 8 || is_on_chip(address) ||
        is_probed(reinterpret_cast<Address>(address)) ||
        (++state.implied[manner.place] > MOST_IMPLIED_NOTIFIES && !awaited.count(address)))
        return false;
    end_any_probe();
    admit(address, size, manner);
    const Pause pause = on_cell(Pause::STORE, address, size, manner);
    Buffer &buffer = tensor_near(address, manner.place);
    if (manner.mode == Mode::WRITE &&
        state.plain_load.first == address) // an update, but not atomic
        note(buffer, {pause.offset, size}, {Mode::READ, state.plain_load.second, false, true});
    state.plain_load = {};
    pause_unit(pause);
    admit(address, size, manner);
    const Contents before(buffer, {address, size});
    Contents(before.bytes).write_to(buffer, {address, size}); // the store will make it known
    state.stored = {pause, manner.mode == Mode::WRITE, before.is_known(), bits_at(address, size)};
    notified.insert(address);
    return true;
}

void notify(const Global &cell, int64_t value, bool is_set, Site site) {
    const Manner manner = {is_set ? Mode::WRITE : Mode::ATOMIC, place_of(site)};
    admit(cell.address, cell.width, manner);
    Pause pause = on_cell(is_set ? Pause::SET : Pause::ADD, cell.address, cell.width, manner);
    pause.value = value;
    notified.insert(cell.address);
    pause_unit(pause);
}

void await_cells(const Global &cells, int comparison, int64_t value, Site site) {
    const Place place = place_of(site);
    const Box box = Box::whole(cells);
    const Buffer &buffer = tensor_near(cells.address, place);
    box.for_each_row(buffer, [&](int64_t start) {
        for (int64_t done = 0; done < box.length; done += cells.width) {
            const uint64_t address = buffer.address + start + done;
            Pause pause = on_cell(Pause::AWAIT, address, cells.width, {Mode::READ, place});
            pause.value = value;
            pause.comparison = comparison;
            awaited.insert(address);
            pause_unit(pause);
        }
    });
}

void meet_at_barrier(int lanes, Site site) {
    pause_on_channel(Pause::SEND, lanes, 0, false, site);
    pause_on_channel(Pause::RECEIVE, lanes, ++waiting().sent[lanes], false, site);
}

int64_t transfers_so_far(const Pipe &pipe) {
    return waiting().sent[channel_of(pipe, !pipe.pushes)];
}

void transfer(const Pipe &pipe, const Global &slot, const Local &tile, Site site) {
    const int64_t needed = transfers_so_far(pipe) + 1 - (pipe.pushes ? pipe.slots : 0);
    if (needed > 0)
        pause_on_channel(Pause::RECEIVE, channel_of(pipe, pipe.pushes), needed, pipe.is_unsplit,
                         site);
    if (slot.address)
        copy_slot(slot, tile, pipe.pushes, site);
    else if (!pipe.pushes)
        forget_tile(tile.address, tile.rows * tile.columns * tile.width);
    ++waiting().sent[channel_of(pipe, !pipe.pushes)];
    pause_on_channel(Pause::SEND, channel_of(pipe, !pipe.pushes), 0, false, site);
}

} // namespace tmr
