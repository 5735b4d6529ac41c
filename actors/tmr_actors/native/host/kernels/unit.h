// The unit that is running: one lane of one block. This notes what it touches, and can stop it.
#pragma once

#include "box.h"
#include "handovers.h"
#include "hooks.h"
#include "launch.h"

namespace tmr {

Place place_of(Site site);
Place place_of(Caller caller);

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
    UNSEEN_CHANGE
};

// Each unit that has begun and not ended has a seat. This makes one the present unit.
Launch &take_seat(uint64_t seat);

// Each runs the unit until it ends or pauses, and sends the emulator what it touched.
void start_unit();
void resume_unit(Verdict verdict);

// Returns once the emulator resumes the unit, with what that made of it if it is a poll.
Verdict pause_unit(const Pause &pause);
Turns &present_turns();
uint64_t ticks_so_far();
Waiting &waiting();

// Leaves the kernel at once. No destructor runs, so no caller may own anything.
[[noreturn]] void stop(Stop why, Place place, const char *instruction = "", uint64_t address = 0);

// Stops the unit, which needs an unknown byte of a tile. That may have been loaded from a tensor.
[[noreturn]] void stop_at_unknown_tile(uint64_t address, Place place);
void note_source_of_tile(uint64_t address, int64_t bytes, const Buffer *source); // null for none

// The unit's words. Reading one that its task never gave stops it.
inline Arena words_in_use = {0, 0};
void read_words(uint64_t address, size_t size, Caller caller);

// Notes the use of any stand-in among these flags. `cell` is the address of a volatile load, or 0.
void use_stand_ins(std::string_view flags, Place place, uint64_t cell = 0);

// Whether a read that starts here starts outside all the task's views.
bool is_outside_views(uint64_t address);

// The tensor that has this address, or else the argument that is nearest to it.
Buffer &tensor_near(uint64_t address, Place place);

// A store whose hook has run, but that may come only once a call has returned. The latest of each
// place.
struct LateStore {
    Buffer *buffer;
    int64_t offset, size;
};
std::map<Place, LateStore> &late_stores();

// The unit's own Vec memory.
Buffer &vec_memory();

inline bool is_on_chip(uint64_t address) { return address - NOWHERE < uint64_t{1} << 40; }

// As in record/accesses.py.
enum class Use : uint8_t { DATA, SIGNAL, SLOT, ASSUMED, UNFOLLOWED };

// How a set of bytes was touched.
struct Manner {
    Mode mode;
    Place place;
    bool is_cached = false;  // by a scalar store, which goes through the core's cache
    bool is_written = false; // what it read is known to have been written
    Use use = Use::DATA;
    bool starts_outside = false; // a read, whose first byte is in none of the task's views
    std::optional<uint64_t> exchanged = {}; // the value that an atomic exchange stores
};

// A rectangle of bytes, which may reach outside the buffer.
void note(Buffer &buffer, const Rectangle &bytes, Manner manner);

// The same for a tile instruction, or for a read that found its bytes unknown. It works out
// `is_written` from what the unit has done so far.
void note_in_order(Buffer &buffer, const Rectangle &bytes, Manner manner);

// From scalars.cpp. Each notes what the hooks have gathered, and puts scalar stores in memory. The
// first is for a tile instruction. The second is for the end of a part, and gives the address of a
// change that no hook announced, or else 0.
Buffer &without_open_pages(Buffer &buffer);
uint64_t flush_scalars(bool has_stopped);
// Call this after either, before the kernel goes on. It opens the pages of its late stores again.
void resume_scalars();
// For a store that has been noted already, and that other units are to see at once.
void expect_store_at_once(Buffer &buffer, const Rectangle &bytes);

// Stops the unit, unless scalar code can touch these bytes in this way.
Buffer &admit(uint64_t address, int64_t size, Manner manner);
inline uint64_t scalar_stores = 0;

// From tiles.cpp.
void copy_slot(const Global &slot, const Local &tile, bool pushes, Site site);

// From handovers.cpp. The first comes before a volatile load, and may block. The second comes
// before a volatile store or an atomic, and says whether it has noted that as a possible notify.
// Each gives the use UNFOLLOWED once its line has had all its tries.
Use poll(uint64_t address, int64_t size, Place place, bool is_update);
bool imply_notify(uint64_t address, int64_t size, Manner &manner, Update kind);
void take_as_signal(uint64_t address); // the emulator has made a notify

} // namespace tmr
