#include "faults.h"

#include <utility>

namespace tmr {
namespace {

void put_step(Message &message, const Step &step) {
    message.array(7).bytes(step.name).number(step.place).number(step.pipe);
    message.number(step.from).number(step.to).number(step.id).number(step.number);
}

void put_bytes(Message &message, const Rectangle &bytes) {
    message.array(4).signed_number(bytes.start).number(bytes.length);
    message.number(bytes.rows).signed_number(bytes.pitch);
}

void put_deed(Message &message, const Deed &deed) {
    put_step(message.array(4), deed.step);
    put_bytes(message.number(deed.memory), deed.bytes);
    message.flag(deed.writes);
}

// Best is one that the unit never uses. Kernels take theirs from 0 up, and pipe_sync takes 7.
int free_id(uint8_t used, uint8_t busy) {
    for (const uint8_t taken : {used, busy}) {
        for (const int id : {6, 5, 4, 3, 2, 1, 0, 7}) {
            if (!(taken >> id & 1))
                return id;
        }
    }
    return EVENT_IDS;
}

} // namespace

Step &Faults::log(Step &step) {
    step.number = ++logged_;
    latest_[logged_ % SHOWN] = step;
    if (step.from != ON_ALL)
        used_ids_[step.from][step.to] |= 1 << step.id;
    return step;
}

void Faults::add(Fault fault) {
    if (!known_.emplace(fault.cause, fault.first.step.place, fault.second.step.place).second)
        return;
    const uint64_t shown = fault.cause <= Cause::LEFT_SET ? std::min(logged_, SHOWN) : 0;
    for (uint64_t number = logged_ - shown + 1; number <= logged_; ++number)
        fault.steps.push_back(latest_[number % SHOWN]);
    unreported_.push_back(std::move(fault));
}

void Faults::report(Message &message) {
    message.array(unreported_.size());
    for (const Fault &fault : std::exchange(unreported_, {})) {
        message.array(6).number(static_cast<uint64_t>(fault.cause));
        put_deed(message, fault.first);
        put_deed(message, fault.second);
        put_bytes(message, fault.shared);
        const uint8_t used = used_ids_[fault.first.step.pipe][fault.second.step.pipe];
        message.number(free_id(used, fault.busy_ids)).array(fault.steps.size());
        for (const Step &step : fault.steps)
            put_step(message, step);
    }
}

} // namespace tmr
