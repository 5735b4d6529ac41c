// Runs a unit's next part, and sends the emulator what it did.

#include <utility>

#include "gates.h"
#include "inside/calls.h"
#include "landing.h"
#include "scalars.h"
#include "unit.h"

namespace tmr {
namespace {

void put_pause(Message &message, const Pause &pause) {
    message.array(7).number(pause.kind).number(pause.place).number(pause.buffer);
    message.signed_number(pause.offset).number(pause.size);
    message.signed_number(pause.value).number(pause.comparison);
}

void put_stored(Message &message, const std::optional<Stored> &stored) {
    if (!stored)
        return void(message.nothing());
    const Pause &cell = stored->cell;
    const Buffer &tensor = *tensor_at(cell.buffer);
    std::string after(cell.size, 0), flags(cell.size, 0);
    tensor.read(cell.offset, cell.size, after.data(), flags.data());
    const std::string_view before(reinterpret_cast<const char *>(&stored->before), cell.size);
    if (worst_of(flags) >= UNKNOWN)
        return void(message.nothing());
    // An `or` that changed nothing might have, had it come first. So it counts as a set.
    const bool is_set =
        stored->kind == Update::SET || (stored->kind == Update::OTHER && before == after);
    put_pause(message.array(4), cell);
    message.flag(is_set).bytes(stored->was_known ? before : after).bytes(after);
}

void report() {
    Message message(Tag::RAN, 11);
    put_places(message);
    unit->accesses.report(message);
    unit->accesses.report_overruns(message);
    unit->left_dirty.report(message);
    core->inside->faults.report(message);
    if (unit->stop == Stop::NONE) {
        message.nothing();
    } else {
        message.array(5).number(static_cast<uint64_t>(unit->stop)).number(unit->stopped_at);
        message.bytes(unit->instruction).number(unit->address);
        message.numbers(unit->stack.offsets, unit->stack.depth);
    }
    if (unit->pause)
        put_pause(message, *unit->pause);
    else
        message.nothing();
    put_stored(message, std::exchange(unit->waiting.stored, {}));
    message.array(unit->stand_ins.size());
    for (const auto &[flag, place, cell] : std::exchange(unit->stand_ins, {}))
        message.array(3).number(flag).number(place).number(cell);
    message.flag(unit->has_read_words).number(end_part()).send();
    ++core->inside->cache.part;
}

void run_kernel() {
    core->launch.library->entry(core->launch.words);
    at_return();
    await_conditions();
    leave_for_good();
}

} // namespace

void start_unit() {
    *unit = {};
    const Launch &launch = core->launch;
    unit->waiting.may_poll = launch.may_poll;
    core->inside.emplace(launch.chip, launch.is_on_cube ? 0 : 1 + launch.lane, is_a5,
                         !launch.is_simulated);
    core->tiles.start_again();
    core->turns.prepare(run_kernel, *core->launch.library);
    resume_unit(Verdict::NO_LOOP);
}

void resume_unit(Verdict verdict) {
    unit->verdict = verdict;
    unit->pause.reset();
    begin_part(core->launch.delays_writes);
    resume_scalars();
    core->turns.enter();
    if (has_refused_a_system_call() && unit->stop == Stop::NONE) {
        unit->stop = Stop::UNSEEN_ACCESS;
        unit->pause.reset();
    }
    const uint64_t changed = flush_scalars(unit->stop != Stop::NONE);
    if (changed && unit->stop == Stop::NONE) {
        unit->stop = Stop::UNSEEN_CHANGE;
        unit->address = changed;
        unit->pause.reset();
    }
    report();
}

} // namespace tmr
