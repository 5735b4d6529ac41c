// The unit that is running: one lane of one block. This keeps its state, and can stop it.
#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "accesses.h"
#include "buffer.h"
#include "failures.h"
#include "inside/inside.h"
#include "tmr/observer.h"
#include "turns.h"
#include "waiting.h"

namespace tmr {

// A ChipTensor, as in include/kernels/tensor.h, with its element's size in the padding.
struct alignas(64) Descriptor {
    uint64_t address, size, owner, start_offset;
    uint32_t version, rank, type_and_flags, shape[5];
    uint64_t extent;
    uint32_t strides[5], width;

    // It may say no of a view whose axes interleave.
    bool holds(uint64_t byte) const {
        uint64_t left = (byte - address) / width - start_offset;
        if (byte < address || left >= extent)
            return false;
        uint32_t axes[5] = {0, 1, 2, 3, 4};
        std::stable_sort(axes, axes + rank, [&](int a, int b) { return strides[a] > strides[b]; });
        for (const uint32_t *axis = axes; axis < axes + rank; ++axis)
            left -= std::min<uint64_t>(left / strides[*axis], shape[*axis] - 1) * strides[*axis];
        return left == 0;
    }
};

// What a unit is given: its words, and the tensors that they point to.
struct Launch {
    const Library *library;
    Descriptor tensors[BLOCK_WORD];
    int64_t words[WORDS];
    size_t tensor_count, word_count; // of those that its task gave
    uint64_t chip;
    uint64_t order; // of its task, which no other of the run has
    int32_t block[2], lane;
    bool is_on_cube, is_simulated, may_poll, delays_writes;
    std::vector<Buffer *> arguments;

    bool has_in_a_view(uint64_t byte) const {
        return std::any_of(tensors, tensors + tensor_count,
                           [=](const Descriptor &view) { return view.holds(byte); });
    }
};

// Why a unit did not reach its end. The emulator puts each in words.
enum class Stop {
    NONE,
    UNKNOWN_TENSOR,
    UNKNOWN_TILE,
    OTHER_CHIP,
    FAR_OUTSIDE,
    UNSUPPORTED,
    NO_ARGUMENT,
    UNSEEN_ACCESS,
    UNSEEN_CHANGE,
    UNKNOWN_COPY
};

// A store whose hook has run, but that may come only once a call has returned. The latest of each
// place.
struct LateStore {
    Buffer *buffer;
    int64_t offset, size;
};

// What the latest instruction to write a tile put there.
struct TileSource {
    uint64_t end;
    uint64_t tensor; // that it was loaded from, or 0
    bool holds_floats;
};

struct Unit {
    Accesses accesses;
    Accesses left_dirty; // scalar stores that are still in the cache at its return
    uint8_t events_made[PIPES][PIPES] = {};
    std::set<std::tuple<uint8_t, Place, uint64_t>> stand_ins; // each with its cell
    std::map<uint64_t, TileSource> tile_sources;              // by address
    bool has_tokens = false;                                  // as in tokens.h
    std::map<Place, LateStore> late_stores;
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
    std::vector<Pause> counters; // the conditions that are on one
    int64_t conditions = 0;
};

// Tiles have addresses too, for scalar code. Each memory is given more room than any chip's has.
constexpr uint64_t ON_CHIP = uint64_t{7} << 42;
constexpr int64_t SPACE_BYTES = 1 << 20, SPACES = 10; // the last is for tiles that have no place

inline bool is_a5 = false;
inline std::vector<Buffer *> windows; // and contexts, which a kernel can reach without an argument

// Each unit that has begun and not ended has a core of its own.
struct Core {
    explicit Core(uint64_t number);

    Buffer tiles; // each of its memories in turn
    Launch launch;
    Turns turns;
    Unit unit;
    std::optional<Inside> inside;
};

// The present ones.
inline Core *core = nullptr;
inline Unit *unit = nullptr;
void switch_to_core(uint64_t number);

// Set only in a probe, for which a unit that does anything has left its loop. It does not return.
inline void (*on_leaving_loop)() = nullptr;
inline void end_any_probe() {
    if (on_leaving_loop)
        on_leaving_loop();
}

// Each runs the present unit until it ends or pauses, and reports what it did meanwhile.
void start_unit();
void resume_unit(Verdict verdict);

// After its kernel has returned. It pauses to free its core, and then for each condition.
void await_conditions();

[[noreturn]] void leave_for_good();

// Returns once the emulator resumes the unit, with what that made of it if it is a poll.
Verdict pause_unit(const Pause &pause);
// Leaves the kernel at once. No destructor runs, so no caller may own anything.
[[noreturn]] void stop(Stop why, Place place, const char *instruction = "", uint64_t address = 0);

// Stops the unit, which needs an unknown byte of a tile. That may have been loaded from a tensor.
[[noreturn]] void stop_at_unknown_tile(uint64_t address, Place place);
const TileSource *source_of_tile(uint64_t address);

// The unit's words. Reading one that its task never gave stops it.
inline Arena words_in_use = {0, 0};
void read_words(uint64_t address, size_t size, Caller caller);

// Notes the use of any stand-in or trace among these flags. `cell` is the address of a volatile
// load, or for a trace that of the tensor which it is stored in, or else 0.
void use_stand_ins(std::string_view flags, Place place, uint64_t cell = 0);

void use_traces(std::string_view flags, Place place, uint64_t tensor = 0); // and no stand-ins

// Whether a read that starts here starts outside all the task's views.
bool is_outside_views(uint64_t address);

// The tensor that has this address, or else the argument or window that is nearest to it.
Buffer &tensor_near(uint64_t address, Place place);

inline bool is_on_chip(uint64_t address) { return address - ON_CHIP < uint64_t{1} << 40; }

} // namespace tmr
