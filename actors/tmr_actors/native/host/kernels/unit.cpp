#include "unit.h"

#include <algorithm>
#include <deque>
#include <dlfcn.h>
#include <map>
#include <set>
#include <stdio.h>
#include <tuple>
#include <utility>

#include "channel.h"
#include "failures.h"
#include "gates.h"
#include "probes.h"

namespace tmr {
namespace {

// Where a scene's communication contexts and windows are said to be. device_python/host.py agrees.
constexpr Arena OTHER_CHIPS = {uint64_t{1} << 44, uint64_t{3} << 42};
constexpr uint64_t FARTHEST_OVERRUN = uint64_t{1} << 40; // past that, a pointer is simply wild
constexpr size_t MOST_CELLS = 4096; // past that, a volatile load of a stand-in is taken as no wait
constexpr uint64_t TICKS_A_CALL = 1000; // so that a kernel which waits for the clock soon goes on

// The bytes that a unit's tile instructions have written in one buffer.
class OwnWrites {
public:
    void add(const Rectangle &bytes) { unsorted_.add(bytes); }

    void mark(int64_t start, std::string &flags) {
        const Footprint latest = std::exchange(unsorted_, {});
        for (const Rectangle &each : latest.rectangles()) {
            for (int64_t row = 0; row < each.rows; ++row)
                insert(each.start + row * each.pitch, each.start + row * each.pitch + each.length);
        }
        const int64_t end = start + static_cast<int64_t>(flags.size());
        for (auto run = runs_.upper_bound(start); run != runs_.end() && run->second < end; ++run) {
            const int64_t from = std::max(start, run->second);
            memset(&flags[from - start], true, std::min(end, run->first) - from);
        }
    }

private:
    void insert(int64_t start, int64_t end) {
        for (auto run = runs_.lower_bound(start); run != runs_.end() && run->second <= end;
             run = runs_.erase(run)) {
            start = std::min(start, run->second);
            end = std::max(end, run->first);
        }
        runs_[end] = start;
    }

    Footprint unsorted_;              // most units never read what they write, so this is lazy
    std::map<int64_t, int64_t> runs_; // each one's start, by its end
};

struct Key {
    Buffer *buffer;
    Manner how;

    auto rank() const {
        return std::tuple(how.place, buffer->address, how.mode, how.is_cached, how.is_written,
                          how.use, how.starts_outside, how.exchanged);
    }
    bool operator<(const Key &other) const { return rank() < other.rank(); }
};

struct Overrun {
    int64_t first_byte, last_byte;
};

struct Unit {
    std::map<Key, Footprint> elements;
    std::map<Key, Overrun> overruns;
    std::map<Buffer *, OwnWrites> own_writes;
    std::set<std::tuple<uint8_t, Place, uint64_t>> stand_ins; // each with its cell
    std::map<uint64_t, std::pair<uint64_t, uint64_t>>
        tile_sources; // the end and the tensor, by tile
    bool has_read_words = false;
    uint64_t ticks = 0;
    Stop stop = Stop::NONE;
    Place stopped_at = 0;
    const char *instruction = "";
    uint64_t address = 0;
    Stack stack = {};
    std::optional<Pause> pause;
    Verdict verdict = Verdict::NO_LOOP;
    Waiting waiting;
    std::map<Place, LateStore> late_stores;
};

struct Seat {
    explicit Seat(uint64_t number)
        : vec(NOWHERE + (number + 1) * 4 * VEC_BYTES, VEC_BYTES, 1, private_pages(VEC_BYTES)) {}

    Buffer vec;
    Launch launch;
    Turns turns;
    Unit unit;
};

std::deque<Seat> seats;
Seat *seat;
Unit *unit;

// A line is its file's name and its number. Scalar code has an address, and the number 0.
using Where = std::pair<const void *, int>;
std::map<Where, Place> places;
std::vector<Where> undescribed;

[[gnu::noinline]] Place number_of(Where where) {
    const auto [known, is_new] = places.try_emplace(where, static_cast<Place>(places.size()));
    if (is_new)
        undescribed.push_back(where);
    return known->second;
}

void note_inside(Buffer &buffer, const Rectangle &bytes, Manner manner) {
    Footprint &footprint = unit->elements[{&buffer, manner}];
    const int64_t width = buffer.width, together = bytes.pitch % width ? 1 : bytes.rows;
    for (int64_t row = 0; row < bytes.rows; row += together) {
        const int64_t start = bytes.start + row * bytes.pitch;
        const int64_t first = start / width, end = (start + bytes.length + width - 1) / width;
        footprint.add({first, end - first, together, bytes.pitch / width});
    }
}

void note_outside(Buffer &buffer, int64_t start, int64_t end, Manner manner) {
    const Key key{&buffer, {manner.mode, manner.place}};
    Overrun &overrun = unit->overruns.try_emplace(key, Overrun{start, end - 1}).first->second;
    overrun = {std::min(overrun.first_byte, start), std::max(overrun.last_byte, end - 1)};
}

void put_places(Message &message) {
    message.array(undescribed.size());
    for (const auto &[pointer, line] : std::exchange(undescribed, {})) {
        Dl_info library;
        if (line)
            message.site({line, static_cast<const char *>(pointer)});
        else if (dladdr(pointer, &library)) // one back, since it returns to just past the call
            message.number(static_cast<const char *>(pointer) -
                           static_cast<char *>(library.dli_fbase) - 1);
        else
            message.number(0);
    }
}

void put_touches(Message &message) {
    std::vector<std::pair<Key, Series>> touches;
    for (auto &[key, footprint] : unit->elements) {
        for (const Series &series : footprint.as_series())
            touches.emplace_back(key, series);
    }
    message.array(touches.size());
    for (const auto &[key, series] : touches) {
        const Rectangle &first = series.first;
        message.array(9 + key.how.exchanged.has_value())
            .number(key.buffer->address)
            .number(first.start);
        message.array(5).number(series.count).number(series.step);
        message.number(first.rows).number(first.pitch).number(first.length);
        message.number(static_cast<uint64_t>(key.how.mode)).number(key.how.place);
        message.flag(key.how.is_cached).flag(key.how.is_written);
        message.number(static_cast<uint64_t>(key.how.use)).flag(key.how.starts_outside);
        if (key.how.exchanged)
            message.number(*key.how.exchanged);
    }
}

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
    const Contents after(tensor, {cell.buffer + cell.offset, cell.size});
    const std::string_view before(reinterpret_cast<const char *>(&stored->before), cell.size);
    if (!tensor.is_known(cell.offset, cell.size))
        return void(message.nothing());
    // An `or` that changed nothing might have, had it come first. So it counts as a set.
    const bool is_set =
        stored->kind == Update::SET || (stored->kind == Update::OTHER && before == after.bytes);
    put_pause(message.array(4), cell);
    message.flag(is_set).bytes(stored->was_known ? before : after.bytes).bytes(after.bytes);
}

void report() {
    Message message(Tag::RAN, 9);
    put_places(message);
    put_touches(message);
    message.array(unit->overruns.size());
    for (const auto &[key, overrun] : unit->overruns) {
        message.array(5).number(key.buffer->address);
        message.signed_number(overrun.first_byte).signed_number(overrun.last_byte);
        message.number(static_cast<uint64_t>(key.how.mode)).number(key.how.place);
    }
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
    unit->elements.clear();
    unit->overruns.clear();
}

[[noreturn]] void leave_for_good() {
    end_any_probe();
    seat->turns.leave(true);
    __builtin_unreachable();
}

void run_kernel() {
    seat->launch.library->entry(seat->launch.words);
    leave_for_good();
}

} // namespace

Place place_of(Site site) { return number_of({site.file, site.line}); }

Place place_of(Caller caller) { return number_of({caller, 0}); }

Launch &take_seat(uint64_t number) {
    while (seats.size() <= number)
        seats.emplace_back(seats.size());
    seat = &seats[number];
    unit = &seat->unit;
    words_in_use = {reinterpret_cast<uint64_t>(seat->launch.words), sizeof seat->launch.words};
    return seat->launch;
}

void start_unit() {
    *unit = {};
    unit->waiting.may_poll = seat->launch.may_poll;
    seat->vec.start_again();
    seat->turns.prepare(run_kernel, *seat->launch.library);
    resume_unit(Verdict::NO_LOOP);
}

void resume_unit(Verdict verdict) {
    unit->verdict = verdict;
    unit->pause.reset();
    begin_part(seat->launch.delays_writes);
    resume_scalars();
    seat->turns.enter();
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

Verdict pause_unit(const Pause &pause) {
    end_any_probe();
    unit->pause = pause;
    seat->turns.leave(false);
    return unit->verdict;
}

Turns &present_turns() { return seat->turns; }

uint64_t ticks_so_far() { return unit->ticks; }

Waiting &waiting() { return unit->waiting; }
std::map<Place, LateStore> &late_stores() { return unit->late_stores; }

void stop(Stop why, Place place, const char *instruction, uint64_t address) {
    unit->stop = why;
    unit->stopped_at = place;
    unit->instruction = instruction;
    unit->address = address;
    leave_for_good();
}

void end_at_unseen_access(const void *address) {
    unit->stack = user_stack();
    stop(Stop::UNSEEN_ACCESS, 0, "", reinterpret_cast<uint64_t>(address));
}

void stop_at_unknown_tile(uint64_t address, Place place) {
    const auto after = unit->tile_sources.upper_bound(address);
    const bool is_loaded =
        after != unit->tile_sources.begin() && address < std::prev(after)->second.first;
    stop(Stop::UNKNOWN_TILE, place, "", is_loaded ? std::prev(after)->second.second : 0);
}

void note_source_of_tile(uint64_t address, int64_t bytes, const Buffer *source) {
    if (address != NOWHERE)
        unit->tile_sources[address] = {address + bytes, source ? source->address : 0};
}

void read_words(uint64_t address, size_t size, Caller caller) {
    unit->has_read_words = true;
    const uint64_t first = (address - words_in_use.start) / sizeof(int64_t);
    const uint64_t last = (address + size - 1 - words_in_use.start) / sizeof(int64_t);
    const uint64_t given = seat->launch.word_count;
    if (size && last >= given && last < BLOCK_WORD) // a copy of all the words is no mistake
        stop(Stop::NO_ARGUMENT, place_of(caller), "", std::max(first, given));
}

void use_stand_ins(std::string_view flags, Place place, uint64_t cell) {
    for (const Flag flag : flags) {
        if (flag != KNOWN && flag != UNKNOWN)
            unit->stand_ins.emplace(flag, place, unit->stand_ins.size() < MOST_CELLS ? cell : 0);
    }
}

bool is_outside_views(uint64_t address) { return !seat->launch.has_in_a_view(address); }

uint64_t bytes_per_block(uint64_t address) {
    const Launch &launch = seat->launch;
    for (const Descriptor *view = launch.tensors; view < launch.tensors + launch.tensor_count;
         ++view) {
        if (view->holds(address))
            return view->extent * view->width / launch.block[1];
    }
    return 0;
}

Buffer &tensor_near(uint64_t address, Place place) {
    if (OTHER_CHIPS.holds(reinterpret_cast<Address>(address)))
        stop(Stop::OTHER_CHIP, place);
    Buffer *buffer = tensor_at(address);
    if (buffer && buffer->made_after <= seat->launch.order)
        return *buffer;
    const auto distance = [=](const Buffer *to) {
        return address < to->address
                   ? to->address - address
                   : address - to->address - std::min<uint64_t>(to->size, address - to->address);
    };
    const std::vector<Buffer *> &given = seat->launch.arguments;
    const auto nearest = std::min_element(given.begin(), given.end(), [&](Buffer *a, Buffer *b) {
        return distance(a) < distance(b);
    });
    if (nearest == given.end() || distance(*nearest) > FARTHEST_OVERRUN) {
        char cause[80];
        snprintf(cause, sizeof cause, "the address %#llx is near none of its tensors",
                 static_cast<unsigned long long>(address));
        end_with(Ending::CRASH, cause);
    }
    return **nearest;
}

Buffer &vec_memory() { return seat->vec; }

uint64_t vec_start() { return seat->vec.address; }

void note(Buffer &buffer, const Rectangle &given, Manner manner) {
    const Rectangle bytes = given.normalised();
    if (bytes.start >= 0 && bytes.end() <= buffer.size)
        return note_inside(buffer, bytes, manner);
    for (int64_t row = 0; row < bytes.rows; ++row) {
        const int64_t start = bytes.start + row * bytes.pitch, end = start + bytes.length;
        const int64_t first = std::max<int64_t>(start, 0), last = std::min(end, buffer.size);
        if (start < 0)
            note_outside(buffer, start, std::min<int64_t>(end, 0), manner);
        if (first < last)
            note_inside(buffer, {first, last - first}, manner);
        if (end > buffer.size)
            note_outside(buffer, std::max(start, buffer.size), end, manner);
    }
}

void note_in_order(Buffer &buffer, const Rectangle &bytes, Manner manner) {
    const auto own = unit->own_writes.find(&buffer);
    const Rectangle range = bytes.normalised();
    const auto may_be_written = [&] {
        return own != unit->own_writes.end() ||
               !buffer.knows_nothing(range.start, range.end() - range.start);
    };
    if (manner.mode == Mode::WRITE || !buffer.starts_unwritten || !may_be_written()) {
        note(buffer, bytes, manner);
    } else {
        std::string values(bytes.length, 0), is_written(bytes.length, false);
        for (int64_t row = 0; row < bytes.rows; ++row) {
            const int64_t start = bytes.start + row * bytes.pitch;
            buffer.read(start, bytes.length, values.data(), is_written.data());
            for (Flag &flag : is_written)
                flag = flag == KNOWN;
            if (own != unit->own_writes.end())
                own->second.mark(start, is_written);
            for_each_run(is_written.data(), bytes.length,
                         [&](int64_t at, int64_t length, bool is_set) {
                             manner.is_written = is_set;
                             note(buffer, {start + at, length}, manner);
                         });
        }
    }
    if (manner.mode == Mode::WRITE && buffer.starts_unwritten)
        unit->own_writes[&buffer].add(bytes);
}

int32_t lane_number() { return seat->launch.lane; }

uint64_t next_tick() { return unit->ticks += TICKS_A_CALL; }

} // namespace tmr
