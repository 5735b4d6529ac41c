#include "order.h"

namespace tmr {

void Order::begin(Step &step, const Clock &inherited) {
    known_[step.pipe].join(inherited);
    step.count = ++begun_[step.pipe];
}

Clock Order::after(Pipe pipe) const {
    Clock clock = known_[pipe];
    clock.done[first_ + pipe] = begun_[pipe];
    return clock;
}

void Order::set(const Step &step) {
    Signal &signal = signal_of(step);
    if (signal.balance > 0)
        faults_.add({Cause::SET_TWICE, {signal.last_set}, {step}});
    else
        ++signal.balance;
    signal.last_set = step;
    queue({step, known_[ON_S], ++signal.sets});
    release();
}

void Order::wait(const Step &step) {
    Signal &signal = signal_of(step);
    if (signal.balance == 0)
        signal.early_wait = step;
    queue({step, known_[ON_S], signal.sets - --signal.balance});
    if (is_held(ON_S))
        hang_if_held();
}

void Order::queue(Queued queued) {
    constexpr size_t LONGEST = 1 << 16; // far more than a chip can queue before S must wait
    std::list<Queued> &held = held_[queued.step.pipe];
    if (held.empty() && can_run(queued))
        return run(queued);
    held.push_back(std::move(queued));
    if (held.size() > LONGEST)
        hang_if_held();
}

bool Order::can_run(const Queued &queued) {
    return !queued.step.waits || has_hung || signal_of(queued.step).fired.count(queued.set_number);
}

void Order::run(Queued &queued) {
    Step &step = queued.step;
    if (queued.work) {
        begin(step, queued.inherited);
        return queued.work(step);
    }
    known_[step.pipe].join(queued.inherited);
    auto &fired = signal_of(step).fired;
    if (!step.waits) {
        fired[queued.set_number] = after(step.pipe);
    } else if (const auto set = fired.find(queued.set_number); set != fired.end()) {
        known_[step.pipe].join(set->second);
        fired.erase(fired.begin(), std::next(set));
    }
}

// In the order of the source, as far as the flags allow.
void Order::release() {
    while (true) {
        std::list<Queued> *next = nullptr;
        for (std::list<Queued> &held : held_) {
            if (!held.empty() && can_run(held.front()) &&
                (!next || held.front().step.number < next->front().step.number))
                next = &held;
        }
        if (!next)
            return;
        run(next->front());
        next->pop_front();
    }
}

void Order::hang_if_held() {
    const Queued *culprit = nullptr;
    const auto rank = [&](const Queued &wait) { // one whose set was never even reached comes first
        return std::pair(wait.set_number <= signal_of(wait.step).sets, wait.step.number);
    };
    for (const std::list<Queued> &held : held_) {
        if (!held.empty() && (!culprit || rank(held.front()) < rank(*culprit)))
            culprit = &held.front();
    }
    if (!culprit)
        return;
    const Signal &signal = signal_of(culprit->step);
    const Step wait = signal.balance < 0 ? signal.early_wait : culprit->step;
    faults_.add({Cause::NEVER_SET, {signal.sets ? signal.last_set : wait}, {wait}});
    has_hung = true;
    release(); // so that the other checks still see all that the unit would touch
}

void Order::drain(bool reaches_scalar) {
    hang_if_held();
    Clock all;
    for (int pipe = 0; pipe < PIPES; ++pipe)
        all.join(after(static_cast<Pipe>(pipe)));
    static_assert(ON_S == 0);
    std::fill(known_ + !reaches_scalar, known_ + PIPES, all);
}

void Order::finish() {
    hang_if_held();
    for (const auto &[name, signal] : signals_) {
        if (signal.balance > 0 && !has_hung)
            faults_.add({Cause::LEFT_SET, {signal.last_set}, {signal.last_set}});
    }
}

uint8_t Order::busy_ids(Pipe from, Pipe to) const {
    uint8_t busy = 0;
    for (auto each = signals_.lower_bound({from, to, 0}),
              end = signals_.lower_bound({from, to, EVENT_IDS});
         each != end; ++each)
        busy |= (each->second.balance != 0) << std::get<2>(each->first);
    return busy;
}

} // namespace tmr
