#include "unit.h"

#include <algorithm>
#include <deque>
#include <stdio.h>

#include "gates.h"

namespace tmr {
namespace {

// Where a context says the windows are of the ranks that it lacks. host/domains.py agrees.
constexpr uint64_t NO_RANK_STEP = uint64_t{1} << 36;
constexpr Arena NO_RANKS = {uint64_t{1} << 44, 128 * NO_RANK_STEP};
constexpr Arena WORKSPACE = {DMA_WORKSPACE, uint64_t{1} << 42};
constexpr uint64_t FARTHEST_OVERRUN = uint64_t{1} << 40; // past that, a pointer is simply wild
constexpr size_t MOST_CELLS = 4096; // past that, a volatile load of a stand-in is taken as no wait
constexpr uint64_t TICKS_A_CALL = 1000; // so that a kernel which waits for the clock soon goes on

std::deque<Core> cores;

} // namespace

Core::Core(uint64_t number)
    : tiles(ON_CHIP + (number + 1) * 16 * SPACE_BYTES, SPACES * SPACE_BYTES, 1,
            private_pages(SPACES * SPACE_BYTES)) {}

void switch_to_core(uint64_t number) {
    while (cores.size() <= number)
        cores.emplace_back(cores.size());
    core = &cores[number];
    unit = &core->unit;
    words_in_use = {reinterpret_cast<uint64_t>(core->launch.words), sizeof core->launch.words};
}

void leave_for_good() {
    end_any_probe();
    core->turns.leave(true);
    __builtin_unreachable();
}

Verdict pause_unit(const Pause &pause) {
    end_any_probe();
    unit->pause = pause;
    core->turns.leave(false);
    return unit->verdict;
}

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
    const TileSource *source = source_of_tile(address);
    stop(Stop::UNKNOWN_TILE, place, "", source ? source->tensor : 0);
}

const TileSource *source_of_tile(uint64_t address) {
    const auto after = unit->tile_sources.upper_bound(address);
    if (after == unit->tile_sources.begin() || address >= std::prev(after)->second.end)
        return nullptr;
    return &std::prev(after)->second;
}

void give_up(const char *instruction, Site site) {
    stop(Stop::UNSUPPORTED, place_of(site), instruction);
}

[[gnu::noinline]] void read_words(uint64_t address, size_t size, Caller caller) {
    unit->has_read_words = true;
    const uint64_t first = (address - words_in_use.start) / sizeof(int64_t);
    const uint64_t last = (address + size - 1 - words_in_use.start) / sizeof(int64_t);
    const uint64_t given = core->launch.word_count;
    if (size && last >= given && last < BLOCK_WORD) // a copy of all the words is no mistake
        stop(Stop::NO_ARGUMENT, place_of(caller), "", std::max(first, given));
}

void use_stand_ins(std::string_view flags, Place place, uint64_t cell) {
    Flag last = KNOWN;
    for (const Flag flag : flags) {
        if (std::exchange(last, flag) == flag || flag == KNOWN || flag == UNCHOSEN ||
            flag == UNKNOWN)
            continue;
        const bool has_room = flag > UNKNOWN || unit->stand_ins.size() < MOST_CELLS;
        unit->stand_ins.emplace(flag, place, has_room ? cell : 0);
    }
}

void use_traces(std::string_view flags, Place place, uint64_t tensor) {
    for (size_t at = worst_of(flags) > UNKNOWN ? 0 : flags.size(); at < flags.size(); ++at) {
        if (flags[at] > UNKNOWN && (at == 0 || flags[at] != flags[at - 1]))
            use_stand_ins(flags.substr(at, 1), place, tensor);
    }
}

bool is_outside_views(uint64_t address) { return !core->launch.has_in_a_view(address); }

uint64_t bytes_per_block(uint64_t address) {
    const Launch &launch = core->launch;
    for (const Descriptor *view = launch.tensors; view < launch.tensors + launch.tensor_count;
         ++view) {
        if (view->holds(address))
            return view->extent * view->width / launch.block[1];
    }
    return 0;
}

Buffer &tensor_near(uint64_t address, Place place) {
    char cause[80];
    if (WORKSPACE.holds(reinterpret_cast<Address>(address)))
        stop(Stop::OTHER_CHIP, place);
    if (NO_RANKS.holds(reinterpret_cast<Address>(address)) && !windows.empty()) {
        const uint64_t rank = (address - NO_RANKS.start + NO_RANK_STEP / 2) / NO_RANK_STEP;
        snprintf(cause, sizeof cause, "it uses the window of rank %d, and there is no such rank",
                 static_cast<int>(rank));
        end_with(Ending::CRASH, cause);
    }
    if (NO_RANKS.holds(reinterpret_cast<Address>(address))) // a made-up context, on one chip
        stop(Stop::OTHER_CHIP, place);
    Buffer *buffer = tensor_at(address);
    if (buffer && buffer->made_after <= core->launch.order)
        return *buffer;
    const auto distance = [=](const Buffer *to) {
        return address < to->address
                   ? to->address - address
                   : address - to->address - std::min<uint64_t>(to->size, address - to->address);
    };
    Buffer *nearest = nullptr;
    for (const std::vector<Buffer *> *buffers : {&core->launch.arguments, &windows}) {
        for (Buffer *each : *buffers)
            nearest = !nearest || distance(each) < distance(nearest) ? each : nearest;
    }
    if (!nearest || distance(nearest) > FARTHEST_OVERRUN) {
        snprintf(cause, sizeof cause, "the address %#llx is near none of its tensors",
                 static_cast<unsigned long long>(address));
        end_with(Ending::CRASH, cause);
    }
    return *nearest;
}

int32_t subblock_id() { return is_a5 ? core->launch.lane : 0; }

uint64_t next_tick() { return unit->ticks += TICKS_A_CALL; }

} // namespace tmr
