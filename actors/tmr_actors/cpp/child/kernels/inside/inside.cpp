#include "inside.h"

#include <utility>

namespace tmr {
namespace {

constexpr int64_t ALIGNMENT = 32, KIB = 1024;
constexpr uint64_t NO_SPACE = 9;
// In the order of TileType.
constexpr int64_t KIB_OF_A2A3[] = {192, 512, 64, 64, 128, 1, 2, 0, 0, 0};
constexpr int64_t KIB_OF_A5[] = {256, 512, 64, 64, 256, 4, 4, 4, 4, 0};
// So that a kernel with many sends stays linear, an access is noted again only so often.
constexpr int MOST_SENDS_MISSED = 16;

} // namespace

// Reports a tile that is out of place at its first use only. A scalar access has no `tile`.
bool Inside::has_place(const Deed &deed, const Local *tile) {
    const int64_t size = (is_a5_ ? KIB_OF_A5 : KIB_OF_A2A3)[deed.memory] * KIB;
    const bool has_address = tile ? tile->start != UNASSIGNED : deed.memory != NO_SPACE;
    const bool is_within = deed.bytes.start >= 0 && deed.bytes.end() <= size;
    if (has_address && is_within && (!tile || tile->start % ALIGNMENT == 0))
        return true;
    const Cause cause = !has_address ? Cause::NO_ADDRESS
                        : is_within  ? Cause::MISALIGNED
                                     : Cause::PAST_END;
    if (!tile || misplaced_.emplace(tile->form, tile->start).second)
        faults.add({cause, deed, deed, {0, size}});
    return has_address;
}

void Inside::find_races(const Deed &deed, const Rectangle &against_writes) {
    const Pipe own = deed.step.pipe;
    const Histories &histories = histories_[deed.memory];
    for (int other = 0; other < PIPES; ++other) {
        const auto pipe = static_cast<Pipe>(other);
        for (int writes = 1; pipe != own && writes >= !deed.writes; --writes) {
            const Rectangle &bytes = writes ? against_writes : deed.bytes;
            const uint64_t done = order.done_by(order.known_to(own), pipe);
            const auto earlier = histories[pipe][writes].after(done, bytes);
            if (!earlier)
                continue;
            const Deed first = {earlier->first, deed.memory, earlier->second, writes == 1};
            faults.add({Cause::UNORDERED, first, deed, shared_by(first.bytes, bytes),
                        order.busy_ids(pipe, own)});
            order.learn(own, order.after(pipe)); // as its fix will, so that one bug is one finding
        }
    }
}

void Inside::remember(const Deed &deed) {
    histories_[deed.memory][deed.step.pipe][deed.writes].add(deed);
}

void Inside::touch_tile(const Local &tile, const Rectangle &bytes, bool writes) {
    const Deed deed = {present, static_cast<uint64_t>(tile.form->space), bytes, writes};
    if (order.has_hung || bytes.length <= 0 || !has_place(deed, &tile))
        return;
    find_races(deed, bytes);
    const Histories &all = histories_[deed.memory];
    const auto has_written = [&](const auto &of_pipe) { return of_pipe[true].has_any(bytes); };
    if (!writes && std::none_of(all.rbegin(), all.rend(), has_written)) {
        faults.add({Cause::UNWRITTEN_TILE, deed, deed});
        take_as_written(tile, bytes);
    }
    remember(deed);
}

void Inside::take_as_written(const Local &tile, const Rectangle &bytes) {
    remember({{}, static_cast<uint64_t>(tile.form->space), bytes, true});
}

void Inside::transfer(Buffer &tensor, const Rectangle &bytes, const Traits &traits) {
    const Deed deed = {present, tensor.address, bytes.normalised(), traits.mode != Mode::READ};
    if (order.has_hung || !present.count)
        return;
    find_races(deed, deed.bytes);
    meet_copies(deed);
    cache.transfer(tensor, deed);
    if (traits.is_async)
        return copies_.push_back({present, &tensor, bytes, traits});
    remember(deed);
    if (deed.writes && tensor.role == Buffer::WINDOW && tensor.chip != chip_)
        unfenced_ = deed;
    if (traits.use == Use::SLOT) // which its own push or pop waits for
        return;
    if (deed.writes)
        last_stores_[present.pipe] = deed;
    in_flight_.push_back({present, &tensor, bytes, traits});
    if (in_flight_.size() >= prune_at_) {
        drop_landed(order.known_to(ON_S));
        prune_at_ += 2 * in_flight_.size();
    }
}

Deed Inside::by_scalar(uint64_t memory, const Rectangle &bytes, const Traits &traits) {
    const bool writes = traits.mode != Mode::READ;
    Step step = {writes ? "a scalar store" : "a scalar load", traits.place};
    const Step *last = faults.last();
    step.number = last && last->name == step.name && last->place == step.place
                      ? last->number
                      : faults.log(step).number;
    order.begin(step);
    return {step, memory, bytes, writes};
}

// A scalar load has its value before S goes on, so nothing later races with it.
void Inside::touch_on_chip(uint64_t space, const Rectangle &bytes, const Traits &traits) {
    const Deed deed = by_scalar(std::min(space, NO_SPACE), bytes, traits);
    if (order.has_hung || !has_place(deed, nullptr))
        return;
    find_races(deed, bytes);
    if (deed.writes)
        remember(deed);
}

void Inside::touch_global(Buffer &tensor, const Rectangle &bytes, const Traits &traits,
                          Accesses &accesses) {
    const bool is_cached = traits.mode == Mode::READ ? !traits.passes_cache : traits.is_cached;
    if (order.has_hung)
        return;
    const Deed deed = by_scalar(tensor.address, bytes, traits);
    find_races(deed, is_cached && deed.writes ? lines_of(bytes.start, bytes.length) : bytes);
    meet_copies(deed);
    if (is_cached && has_cache_ && !deed.writes && tensor.role == Buffer::WINDOW) {
        cache.for_each_old(tensor, bytes, [&](const Rectangle &run, uint32_t part) {
            Traits old = traits;
            old.cached_in = part;
            accesses.note_again(tensor, run, old);
        });
    }
    if (is_cached && has_cache_)
        cache.scalar(tensor, deed);
    else if (deed.writes && traits.passes_cache)
        remember(deed);
}

void Inside::fence() {
    if (unfenced_ && order.has_finished(unfenced_->step, order.known_to(ON_S)))
        unfenced_.reset();
    for (auto each = histories_.upper_bound(NO_SPACE); each != histories_.end(); ++each)
        each->second[ON_S] = {};
}

uint64_t Inside::begin_copy(Step step) {
    begin(step);
    return present.number;
}

void Inside::finish_copy(uint64_t number) {
    const auto is_done = [=](const Transfer &side) { return side.step.number == number; };
    copies_.erase(std::remove_if(copies_.begin(), copies_.end(), is_done), copies_.end());
}

void Inside::leave_to_task(uint64_t number) {
    for (Transfer &side : copies_)
        side.is_left_to_task |= side.step.number == number;
}

void Inside::meet_copies(const Deed &deed) {
    for (const Transfer &side : copies_) {
        const Deed own = side.deed();
        if (own.memory != deed.memory || !(own.writes || deed.writes))
            continue;
        if (const Rectangle shared = shared_by(own.bytes, deed.bytes); shared.length)
            faults.add({Cause::COPY_UNFINISHED, own, deed, shared});
    }
}

void Inside::require_copies_done(Step step) {
    for (const Transfer &side : copies_) {
        if (!order.has_hung && !side.is_left_to_task && side.traits.mode != Mode::READ)
            faults.add({Cause::COPY_AT_RETURN, side.deed(), {faults.log(step)}});
    }
}

// A store that has not even finished is a worse fault, and has been reported.
void Inside::require_fence(Step notify) {
    const std::optional<Deed> store = std::exchange(unfenced_, {});
    if (store && has_cache_ && order.has_finished(store->step, order.known_to(ON_S)))
        faults.add({Cause::UNFENCED, *store, {faults.log(notify)}});
}

void Inside::require_stores_done(Cause cause, Step step) {
    faults.log(step);
    for (const Deed &store : last_stores_) {
        if (!order.has_hung && store.step.pipe != ON_S &&
            !order.has_finished(store.step, order.known_to(ON_S)))
            faults.add({cause, store, {step}, {0, 0}, order.busy_ids(store.step.pipe, ON_S)});
    }
}

void Inside::drop_landed(const Clock &by) {
    const auto is_done = [&](const Transfer &transfer) {
        return order.has_finished(transfer.step, by) || transfer.sends_missed > MOST_SENDS_MISSED;
    };
    in_flight_.erase(std::remove_if(in_flight_.begin(), in_flight_.end(), is_done),
                     in_flight_.end());
}

void Inside::note_unlanded(const Clock &published, Accesses &accesses) {
    if (order.has_hung)
        return;
    drop_landed(published);
    for (std::vector<Transfer> *transfers : {&in_flight_, &copies_}) {
        for (Transfer &transfer : *transfers) {
            transfer.traits.is_late = transfer.traits.is_written = true;
            if (transfer.sends_missed++ <= MOST_SENDS_MISSED)
                accesses.note_again(*transfer.tensor, transfer.bytes, transfer.traits);
        }
    }
    if (cache.dirty().all().size() <= MOST_SENDS_MISSED ||
        ++sends_while_dirty_ <= MOST_SENDS_MISSED)
        note_dirty(accesses, true);
}

void Inside::note_dirty(Accesses &accesses, bool is_late) {
    for (const auto &[start, store] : cache.dirty().all()) {
        Traits traits = {Mode::WRITE, store.step.place, true};
        traits.is_late = is_late;
        const auto offset = static_cast<int64_t>(start - store.buffer->address);
        if (!order.has_hung && !(is_late && signalling_places.count(traits.place)))
            accesses.note_again(*store.buffer, {offset, store.end - start}, traits);
    }
}

} // namespace tmr
