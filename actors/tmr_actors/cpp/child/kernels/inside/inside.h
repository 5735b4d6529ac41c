// Checks what one unit does inside its core: its pipes, flags, tiles and cache.
#pragma once

#include <array>
#include <memory>

#include "cache.h"
#include "history.h"
#include "order.h"

namespace tmr {

// The clock of each push that the cores of one block have made, by pipe and by lane.
using Pushes = std::map<std::pair<int, int>, std::vector<Clock>>;

class Inside {
public:
    // `lane` is 0 for the AIC. A simulator's branch replaces dcci, so it has no cache.
    Inside(uint64_t chip, int lane, bool is_a5, bool has_cache)
        : lane(lane), order(lane, faults), cache(faults), chip_(chip), is_a5_(is_a5),
          has_cache_(has_cache) {}

    const int lane;
    Faults faults;
    Order order;
    Cache cache;
    std::shared_ptr<Pushes> pushes;
    Step present; // whose touches come next. With no count, its transfers are not checked.
    std::set<Place> signalling_places; // whose stores are hand-overs, and not data

    void begin(Step step) { order.begin(present = faults.log(step)); }

    // `bytes` are of the tile's memory.
    void touch_tile(const Local &tile, const Rectangle &bytes, bool writes);
    void take_as_written(const Local &tile, const Rectangle &bytes); // by another core
    void transfer(Buffer &tensor, const Rectangle &bytes, const Traits &traits);

    // Scalar accesses come in bulk, at any time before S next does something else.
    void touch_on_chip(uint64_t space, const Rectangle &bytes, const Traits &traits);
    void touch_global(Buffer &tensor, const Rectangle &bytes, const Traits &traits,
                      Accesses &accesses);
    void fence(); // a dsb

    // An asynchronous copy is on no pipe. Its transfers come after `begin_copy`, which numbers it,
    // and no barrier covers them.
    uint64_t begin_copy(Step step);
    void finish_copy(uint64_t number);
    void leave_to_task(uint64_t number); // whose completion waits for it
    void require_copies_done(Step step);

    // Each store that S has not seen finish is a fault. `step` is a notify, or the return.
    void require_stores_done(Cause cause, Step step);
    void require_fence(Step notify);
    // A send has passed on `published`. All else may come after it, and is noted again as late.
    void note_unlanded(const Clock &published, Accesses &accesses);
    void note_dirty(Accesses &accesses, bool is_late);

private:
    using Histories = std::array<std::array<History, 2>, PIPES>; // of reads, and of writes

    struct Transfer {
        Step step;
        Buffer *tensor;
        Rectangle bytes;
        Traits traits;
        int sends_missed = 0;
        bool is_left_to_task = false; // of an asynchronous copy

        Deed deed() const {
            return {step, tensor->address, bytes.normalised(), traits.mode != Mode::READ};
        }
    };

    Deed by_scalar(uint64_t memory, const Rectangle &bytes, const Traits &traits);
    bool has_place(const Deed &deed, const Local *tile);
    void find_races(const Deed &deed, const Rectangle &against_writes);
    void remember(const Deed &deed);
    void drop_landed(const Clock &by);
    void meet_copies(const Deed &deed);

    uint64_t chip_;
    bool is_a5_, has_cache_;
    std::map<uint64_t, Histories> histories_; // by memory
    std::set<std::pair<const Form *, uint64_t>> misplaced_;
    std::vector<Transfer> in_flight_, copies_;
    std::optional<Deed> unfenced_; // the latest store to another chip, until a dsb follows it
    size_t prune_at_ = 64;
    int sends_while_dirty_ = 0;
    Deed last_stores_[PIPES];
};

} // namespace tmr
