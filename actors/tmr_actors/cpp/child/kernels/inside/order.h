// The order among a core's pipes, by vector clocks, and the flags that make it.
#pragma once

#include <functional>
#include <list>
#include <map>

#include "faults.h"

namespace tmr {

constexpr int LANES = 3;

// How many steps have surely finished, on each pipe of each core of a block.
struct Clock {
    uint64_t done[LANES * PIPES] = {};

    void join(const Clock &other) {
        for (int place = 0; place < LANES * PIPES; ++place)
            done[place] = std::max(done[place], other.done[place]);
    }
};

class Order {
public:
    using Work = std::function<void(const Step &)>;

    Order(int lane, Faults &faults) : first_(lane * PIPES), faults_(faults) {}

    bool has_hung = false; // at a flag that is never set. Nothing after that is checked.

    // A pipe that waits for a flag begins nothing more, so its work is kept until then.
    bool is_held(Pipe pipe) const { return !held_[pipe].empty(); }
    void hold(const Step &step, Work work) { queue({step, known_[ON_S], 0, std::move(work)}); }
    void begin(Step &step) { begin(step, known_[ON_S]); }

    void set(const Step &step);
    void wait(const Step &step);
    void drain(bool reaches_scalar = true); // a full barrier, or one that S does not wait for
    void finish();

    const Clock &known_to(Pipe pipe) const { return known_[pipe]; }
    Clock after(Pipe pipe) const; // all that has begun on it
    void learn(Pipe pipe, const Clock &clock) { known_[pipe].join(clock); }
    uint64_t done_by(const Clock &clock, Pipe pipe) const { return clock.done[first_ + pipe]; }
    bool has_finished(const Step &step, const Clock &by) const {
        return step.count <= done_by(by, step.pipe);
    }

    uint8_t busy_ids(Pipe from, Pipe to) const;

private:
    struct Queued {
        Step step;
        Clock inherited;     // from S, which queued it
        uint64_t set_number; // of one end of a flag
        Work work = {};
    };

    // Each wait takes one set, and they are paired in the order of the source.
    struct Signal {
        int64_t balance = 0; // 1 if it is set, or less than 0 if waits have come first
        uint64_t sets = 0;
        Step last_set, early_wait;
        std::map<uint64_t, Clock> fired;
    };

    Signal &signal_of(const Step &step) { return signals_[{step.from, step.to, step.id}]; }
    void begin(Step &step, const Clock &inherited);
    void queue(Queued queued);
    bool can_run(const Queued &queued);
    void run(Queued &queued);
    void release();
    void hang_if_held();

    int first_; // the place of this core's pipes in a clock
    Faults &faults_;
    Clock known_[PIPES];
    uint64_t begun_[PIPES] = {};
    std::list<Queued> held_[PIPES];
    std::map<std::tuple<Pipe, Pipe, int>, Signal> signals_;
};

} // namespace tmr
