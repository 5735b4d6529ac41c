#include "calls.h"

#include "kernels/scalars.h"
#include "kernels/unit.h"

namespace tmr {
namespace {

// Scalar accesses so far come before whatever S does next.
Inside &caught_up() {
    check_scalars();
    return *core->inside;
}

Pushes &pushes_of_block() {
    static std::map<std::pair<uint64_t, int32_t>, std::weak_ptr<Pushes>> by_block;
    std::shared_ptr<Pushes> &own = core->inside->pushes;
    if (own)
        return *own;
    for (auto each = by_block.begin(); each != by_block.end();)
        each = each->second.expired() ? by_block.erase(each) : std::next(each);
    std::weak_ptr<Pushes> &shared = by_block[{core->launch.order, core->launch.block[0]}];
    shared = own = shared.expired() ? std::make_shared<Pushes>() : shared.lock();
    return *own;
}

// A push signals once its store has finished, and a pop frees its slot once its load has.
Clock signalled_by(const PipeEnd &end) {
    const Order &order = core->inside->order;
    Clock clock = order.after(end.pushes ? ON_MTE3 : ON_MTE2);
    if (end.pushes && end.is_on_cube)
        clock.join(order.after(ON_FIX));
    clock.join(order.known_to(ON_S));
    return clock;
}

} // namespace

// A probe only tries out a loop's scalar code, so none of these concerns it.

void use_flag(bool waits, int from, int to, int id, Site site) {
    if (on_leaving_loop)
        return;
    if (from < 0 || from >= PIPES || to < 0 || to >= PIPES || id < 0 || id >= EVENT_IDS)
        give_up("a flag with a pipe or an event id that the chip lacks", site);
    Inside &inside = caught_up();
    Step step = {waits ? "wait_flag" : "set_flag",
                 place_of(site),
                 static_cast<Pipe>(waits ? to : from),
                 static_cast<Pipe>(from),
                 static_cast<Pipe>(to),
                 id,
                 waits};
    if (!inside.order.has_hung)
        waits ? inside.order.wait(inside.faults.log(step))
              : inside.order.set(inside.faults.log(step));
}

int next_event_id(int from, int to) { return unit->events_made[from][to]++ % EVENT_IDS; }

void drain_pipes(const char *name, Place place) {
    Inside &inside = caught_up();
    Step step = {name, place, ON_ALL};
    inside.faults.log(step);
    inside.order.drain();
}

void await_all_pipes(Site site) {
    if (!on_leaving_loop)
        drain_pipes("pipe_barrier", place_of(site));
}

void write_back_cache(const volatile void *address, bool is_entire) {
    if (on_leaving_loop)
        return;
    Cache &cache = caught_up().cache;
    is_entire ? cache.write_back_all() : cache.write_back(reinterpret_cast<uint64_t>(address));
}

void await_scalar_stores() {
    if (!on_leaving_loop)
        caught_up().fence();
}

void await_copy(uint64_t number) {
    if (!on_leaving_loop)
        caught_up().finish_copy(number);
}

void before_notify(Place place) {
    Inside &inside = caught_up();
    inside.require_stores_done(Cause::STORE_AT_NOTIFY, {"TNOTIFY", place});
    inside.require_fence({"TNOTIFY", place});
}

void after_notify(uint64_t cell, Place place) {
    Inside &inside = *core->inside;
    Clock published = inside.order.known_to(ON_S);
    for (const Pipe pipe : {ON_MTE3, ON_FIX}) { // whose unfinished stores have just been reported
        if (inside.order.done_by(inside.order.after(pipe), pipe) >
            inside.order.done_by(published, pipe))
            published.join(inside.order.after(pipe));
    }
    inside.note_unlanded(published, unit->accesses);
    inside.cache.write_back(cell);
    drain_pipes("TNOTIFY", place);
}

void after_send_by_scalar() {
    Inside &inside = caught_up();
    inside.note_unlanded(inside.order.known_to(ON_S), unit->accesses);
}

void before_push(const PipeEnd &end) {
    pushes_of_block()[{end.flag, caught_up().lane}].push_back(signalled_by(end));
}

void after_push_or_pop(const PipeEnd &end) {
    caught_up().note_unlanded(signalled_by(end), unit->accesses);
}

// A reply thus tells a core that its own earlier push has finished.
void after_awaiting_push(const PipeEnd &end, int64_t number) {
    Inside &inside = caught_up();
    for (int lane = end.is_on_cube; lane < (end.is_on_cube ? LANES : 1); ++lane) {
        const std::vector<Clock> &clocks = pushes_of_block()[{end.flag, lane}];
        if (number <= static_cast<int64_t>(clocks.size()))
            inside.order.learn(ON_S, clocks[number - 1]);
    }
}

void at_return() {
    end_any_probe();
    Inside &inside = caught_up();
    inside.order.finish();
    inside.require_stores_done(Cause::STORE_AT_RETURN, {"the return", NOWHERE});
    inside.require_copies_done({"the return", NOWHERE});
    inside.note_dirty(unit->left_dirty, false);
}

} // namespace tmr
