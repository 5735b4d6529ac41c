// Deferred completion: a kernel registers conditions, and its task completes once all have held.

#include "inside/calls.h"
#include "unit.h"

namespace tmr {
namespace {

constexpr int MOST_CONDITIONS = 64, INVALID = 101, OVERFLOWED = 102;

// kernels/unit.py puts each in words.
enum Refusal { REPORTED, NULL_ADDRESS, UNKNOWN_KIND, NO_WORKSPACE, TOO_MANY };

// The emulator ends the run.
[[noreturn]] void refuse(Refusal why, int code, Site site) {
    pause_unit({Pause::REFUSED, place_of(site), 0, why, 0, code});
    leave_for_good();
}

void count_condition(Site site) {
    end_any_probe();
    if (++unit->conditions > MOST_CONDITIONS)
        refuse(TOO_MANY, OVERFLOWED, site);
}

} // namespace

void defer_to_counter(uint64_t address, uint32_t at_least, bool is_counter, Site site) {
    count_condition(site);
    if (!address || !is_counter)
        refuse(address ? UNKNOWN_KIND : NULL_ADDRESS, INVALID, site);
    if (at_least) // as any value passes 0. Its address is looked up at the return.
        unit->counters.push_back({Pause::CONDITION, place_of(site), address, 0, 4, at_least});
}

void defer_to_copy(const Global &to, const Global &from, bool has_workspace, Site site) {
    count_condition(site);
    if (!to.address || !from.address || !has_workspace)
        refuse(has_workspace ? NULL_ADDRESS : NO_WORKSPACE, INVALID, site);
    core->inside->leave_to_task(start_copy(to, from, site));
}

void fail_deferral(int code, Site site) { refuse(REPORTED, code, site); }

void await_conditions() {
    if (!unit->conditions)
        return;
    pause_unit({Pause::RETURN, 0, 0, 0, 0, unit->conditions});
    for (size_t number = 0; number < unit->counters.size(); ++number) {
        const Pause &counter = unit->counters[number];
        Pause pause = on_cell(Pause::CONDITION, counter.buffer, 4, {Mode::READ, counter.place});
        pause.value = counter.value;
        pause_unit(pause);
    }
}

} // namespace tmr
