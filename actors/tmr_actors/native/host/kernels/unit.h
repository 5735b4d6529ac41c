// The unit that is running: one lane of one block. This notes what it touches, and can stop it.
#pragma once

#include "box.h"
#include "hooks.h"

namespace tmr {

// Places in the user's source are numbered, and each is described to the emulator only once.
using Place = uint32_t;
Place place_of(Site site);
Place place_of(Caller caller);

// Why a unit did not reach its end. The emulator puts each in words.
enum class Stop { NONE, UNKNOWN_TENSOR, UNKNOWN_TILE, WAIT, OTHER_CHIP, FAR_OUTSIDE, UNSUPPORTED };

struct Launch {
    void (*entry)(int64_t *words);
    int64_t *words;
    uint64_t order; // how many tasks were submitted before its own
    int32_t lane;
    std::vector<Buffer *> arguments;
};

// Runs a unit, and sends the emulator what it touched.
void run_unit(const Launch &launch);

// Leaves the kernel at once. No destructor runs, so no caller may own anything.
[[noreturn]] void stop(Stop why, Place place, const char *instruction = "", uint64_t address = 0);

// The tensor that has this address, or else the argument that is nearest to it.
Buffer &tensor_near(uint64_t address, Place place);

// The unit's own Vec memory.
Buffer &vec_memory();

// How a set of bytes was touched.
struct Manner {
    Mode mode;
    Place place;
    bool is_cached = false;  // by a scalar store, which goes through the core's cache
    bool is_written = false; // what it read is known to have been written
};

// A rectangle of bytes, which may reach outside the buffer.
void note(Buffer &buffer, const Rectangle &bytes, Manner manner);

// The same for a tile instruction, or for a read that found its bytes unknown. It works out
// `is_written` from what the unit has done so far.
void note_in_order(Buffer &buffer, const Rectangle &bytes, Manner manner);

// From scalars.cpp: notes all that the hooks have gathered, and lets go of every page's flags.
void flush_scalars(bool has_stopped);

} // namespace tmr
