// Signals, barriers and pipes. This only pauses the unit and says why: the emulator keeps the
// counts, makes an explicit notify, and decides when the unit may go on.

#include <algorithm>
#include <map>
#include <set>
#include <string.h>
#include <utility>

#include "box.h"
#include "inside/calls.h"
#include "probes.h"
#include "scalar_pages.h"
#include "scalars.h"
#include "unit.h"

namespace tmr {
namespace {

// Whatever a probe makes of a loop, it lets others run when it has loaded one value so often.
constexpr int64_t QUIET_LOADS = 1000, MANY_LOADS = 1 << 20, MOST_LOADS = 1 << 24;
constexpr int POLLS_TO_SETTLE = 8;
// Volatile memory is often mere data. So that this stays cheap, a line gets only so many tries.
constexpr int MOST_IDLE_PROBES = 64, MOST_IMPLIED_NOTIFIES = 256;
constexpr size_t MOST_SPINS = 4096;
constexpr int BARRIERS = 3; // the first channels. Then each pipe has two.

std::set<uint64_t> notified, signals; // a signal has been waited for, or notified in so many words
std::map<Place, int> idle_probes;     // negative once the line has been seen to wait

uint64_t bits_at(uint64_t address, int64_t size) {
    return peek(reinterpret_cast<Address>(address), size);
}

void pause_on_channel(Pause::Kind kind, int channel, int64_t count, bool is_unsplit, Site site) {
    pause_unit({kind, place_of(site), 0, channel, is_unsplit, count});
}

int channel_of(const PipeEnd &pipe, bool is_room) { return BARRIERS + 2 * pipe.flag + is_room; }

Spin &count_load(uint64_t address, int64_t size, Place place) {
    auto &spins = unit->waiting.spins;
    if (spins.size() > MOST_SPINS)
        spins.clear();
    Spin &spin = spins[{place, address}];
    if (const uint64_t bits = bits_at(address, size); spin.bits != bits)
        spin = {bits};
    ++spin.loads;
    const bool is_quiet = std::exchange(spin.stores, scalar_stores) == scalar_stores;
    spin.quiet_loads = is_quiet ? spin.quiet_loads + 1 : 1;
    return spin;
}

void examine(const Pause &poll, Spin &spin) {
    unit->waiting.polls_by_update = poll.comparison;
    const Verdict verdict = pause_unit(poll);
    if (is_probe)
        return;
    int &idle = idle_probes[poll.place];
    if (verdict == Verdict::NO_LOOP) {
        idle += idle >= 0;
        ++spin.idle_probes;
    } else if (verdict == Verdict::RUN_ON) {
        spin.idle_probes = MOST_IDLE_PROBES;
        spin.quiet_loads = std::max(spin.quiet_loads, QUIET_LOADS);
    } else {
        idle = -1;
        spin = {};
        signals.insert(poll.buffer + poll.offset);
        unit->waiting.plain_load = {};
        unit->waiting.polls_to_settle = verdict == Verdict::TURN ? POLLS_TO_SETTLE : 0;
    }
}

// Comes before a volatile load, and may block. Gives UNFOLLOWED once its line has had its tries.
Use poll(uint64_t address, int64_t size, Place place, bool is_update) {
    if (size > 8 || is_on_chip(address))
        return Use::SIGNAL;
    Waiting &state = unit->waiting;
    state.plain_load = {is_update ? 0 : address, place};
    const bool is_in_series = state.series.goes_on_at(is_update ? 0 : address);
    Spin &spin = count_load(address, size, place);
    const bool is_long =
        spin.quiet_loads == QUIET_LOADS || spin.loads == MANY_LOADS || spin.loads == MOST_LOADS;
    const bool is_notified = notified.count(address);
    const bool may_wait = is_update || is_notified || spin.quiet_loads == 2;
    const bool has_tries =
        may_wait && spin.idle_probes < MOST_IDLE_PROBES &&
        (idle_probes[place] < MOST_IDLE_PROBES || (!is_update && signals.count(address)));
    if (state.polls_to_settle ? --state.polls_to_settle == 0 : is_long || has_tries) {
        Pause pause = on_cell(Pause::POLL, address, size, {Mode::READ, place});
        pause.value = is_long + 2 * is_in_series;
        pause.comparison = is_update;
        examine(pause, spin);
    }
    return is_notified && !has_tries ? Use::UNFOLLOWED : Use::SIGNAL;
}

// Comes before a volatile store or an atomic, and says if it has noted that as a possible notify.
bool imply_notify(uint64_t address, int64_t size, Traits &traits, Update kind) {
    Waiting &state = unit->waiting;
    if (!state.may_poll || size > 8 || is_on_chip(address))
        return false;
    if (++state.implied[traits.place] > MOST_IMPLIED_NOTIFIES && !signals.count(address)) {
        traits.use = Use::UNFOLLOWED;
        return false;
    }
    traits.use = Use::SIGNAL;
    admit(address, size, traits);
    const Pause pause = on_cell(Pause::STORE, address, size, traits);
    Buffer &buffer = tensor_near(address, traits.place);
    if (traits.mode == Mode::WRITE &&
        state.plain_load.first == address) // an update, but not atomic
        unit->accesses.note(buffer, {pause.offset, size},
                            {Mode::READ, state.plain_load.second, false, true});
    state.plain_load = {};
    pause_unit(pause);
    after_send_by_scalar();
    core->inside->signalling_places.insert(traits.place);
    check_scalar(buffer, {pause.offset, size}, traits);
    admit(address, size, traits);
    const bool was_known = worst_of(flags_in_pages(buffer, pause.offset, size)) < UNKNOWN;
    state.stored = {pause, kind, was_known, bits_at(address, size)};
    expect_store_at_once(buffer, {pause.offset, size});
    notified.insert(address);
    return true;
}

// A load that is volatile or atomic. It may be a wait.
[[gnu::noinline]] void touch_to_poll(Address pointer, size_t size, Place place,
                                     bool is_atomic = false, bool passes_cache = false) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    Traits traits = {Mode::READ, place, false, false, Use::SIGNAL};
    traits.passes_cache = is_atomic || passes_cache;
    if (is_probe) {
        static uint64_t admitted = 0; // a long trial should not pay for that at every turn
        if (address != admitted)
            admit(address, size, traits);
        admitted = address;
        return follow_poll(address, size, place, false);
    }
    touch(address, size, traits, !is_atomic);
    if ((traits.use = poll(address, size, place, false)) == Use::UNFOLLOWED)
        touch(address, size, traits, !is_atomic);
    admit(address, size, traits); // others may have run meanwhile, and hidden its page
    if (CellSeries &series = unit->waiting.series; !series.cells.empty() && !is_probe)
        series.loaded = bits_at(address, size);
}

// A store of that kind, or an atomic update. It may be a notify.
[[gnu::noinline]] void touch_to_notify(Address pointer, size_t size, Traits traits, Update kind) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    end_any_probe();
    if (!imply_notify(address, size, traits, kind))
        touch(address, size, traits);
}

// An atomic update that gives the old value. So it can be a wait too, as on a lock.
[[gnu::noinline]] void touch_to_update(Address pointer, size_t size, Traits traits, Update kind) {
    const Place place = traits.place;
    const auto address = reinterpret_cast<uint64_t>(pointer);
    if (is_probe)
        return follow_poll(address, size, place, true);
    if (unit->waiting.may_poll) {
        admit(address, size, {Mode::ATOMIC, place, false, false, Use::SIGNAL});
        poll(address, size, place, true);
    }
    if (!is_probe) // a trial begins within that poll
        touch_to_notify(pointer, size, traits, kind);
}

} // namespace

Pause on_cell(Pause::Kind kind, uint64_t address, int64_t size, Traits traits) {
    Buffer &buffer = tensor_near(address, traits.place);
    const auto offset = static_cast<int64_t>(address - buffer.address);
    traits.use = Use::SIGNAL;
    if (offset < 0 || offset + size > buffer.size) {
        unit->accesses.note(buffer, {offset, size}, traits);
        stop(Stop::FAR_OUTSIDE, traits.place);
    }
    if (kind != Pause::POLL) // whose load has been noted as any other is
        unit->accesses.note_in_order(buffer, {offset, size}, traits);
    if (traits.mode == Mode::READ) // the emulator is about to look at it
        buffer.fill_unknown(offset, size);
    return {kind, traits.place, buffer.address, offset, size};
}

void before_poll(Address address, size_t size, Caller caller) {
    if (arena.holds(address))
        touch_to_poll(address, size, place_of(caller));
    else
        before_load(address, size, caller);
}

void before_atomic_load(Address address, size_t size, Caller caller) {
    if (arena.holds(address))
        touch_to_poll(address, size, place_of(caller), true);
}

void before_volatile_store(Address address, size_t size, Caller caller) {
    if (arena.holds(address) && unit->waiting.may_poll)
        touch_to_notify(address, size, {Mode::WRITE, place_of(caller), true}, Update::SET);
    else
        before_store(address, size, caller);
}

void before_atomic_store(Address address, size_t size, Caller caller) {
    if (arena.holds(address))
        touch_to_notify(address, size, {Mode::WRITE, place_of(caller)}, Update::SET);
}

void before_update(Address address, size_t size, Caller caller, Update kind) {
    if (arena.holds(address))
        touch_to_update(address, size, {Mode::ATOMIC, place_of(caller)}, kind);
}

void before_exchange(Address address, size_t size, Caller caller, uint64_t value) {
    if (!arena.holds(address))
        return;
    Traits traits = {Mode::ATOMIC, place_of(caller)};
    traits.exchanged = value;
    touch_to_update(address, size, traits, Update::SET);
}

uint64_t load_uncached(Address address, size_t size, Site site) {
    if (arena.holds(address))
        touch_to_poll(address, size, place_of(site), false, true);
    return peek(address, size);
}

uint64_t touch_uncached(Mode mode, Address address, size_t size, Site site) {
    Traits traits = {mode, place_of(site)};
    traits.passes_cache = mode == Mode::WRITE;
    if (arena.holds(address))
        touch_to_notify(address, size, traits, mode == Mode::WRITE ? Update::SET : Update::ADD);
    return peek(address, size);
}

void take_as_signal(uint64_t address) {
    notified.insert(address);
    signals.insert(address);
}

void notify(const Global &cell, int64_t value, bool is_set, Site site) {
    const Traits traits = {is_set ? Mode::WRITE : Mode::ATOMIC, place_of(site)};
    // As a write, since nothing that the kernel does next depends on the cell's value.
    admit(cell.address, cell.width, {Mode::WRITE, traits.place});
    Pause pause = on_cell(is_set ? Pause::SET : Pause::ADD, cell.address, cell.width, traits);
    pause.value = value;
    before_notify(traits.place);
    pause_unit(pause);
    after_notify(cell.address, traits.place);
}

void await_cells(const Global &cells, int comparison, int64_t value, Site site) {
    const Place place = place_of(site);
    const Box box = Box::whole(cells);
    Buffer &buffer = tensor_near(cells.address, place);
    box.for_each_row(buffer, [&](int64_t start) {
        for (int64_t done = 0; done < box.length; done += cells.width) {
            const uint64_t address = buffer.address + start + done;
            Pause pause = on_cell(Pause::AWAIT, address, cells.width, {Mode::READ, place});
            pause.value = value;
            pause.comparison = comparison;
            signals.insert(address);
            pause_unit(pause);
            write_back_cache(reinterpret_cast<Address>(address), false);
        }
    });
}

void meet_at_barrier(int lanes, Site site) {
    end_any_probe();
    drain_pipes("SYNCALL", place_of(site));
    pause_on_channel(Pause::SEND, lanes, 0, false, site);
    after_send_by_scalar();
    pause_on_channel(Pause::RECEIVE, lanes, ++unit->waiting.awaited[lanes], false, site);
}

void await_slot(const PipeEnd &end, Site site) {
    const int channel = channel_of(end, end.pushes);
    const int64_t needed = ++unit->waiting.awaited[channel] - (end.pushes ? end.slots : 0);
    if (needed > 0)
        pause_on_channel(Pause::RECEIVE, channel, needed, end.is_unsplit, site);
    if (!end.pushes)
        after_awaiting_push(end, needed);
}

void pass_slot_on(const PipeEnd &end, Site site) {
    if (end.pushes)
        before_push(end);
    pause_on_channel(Pause::SEND, channel_of(end, !end.pushes), 0, false, site);
    after_push_or_pop(end);
}

} // namespace tmr
