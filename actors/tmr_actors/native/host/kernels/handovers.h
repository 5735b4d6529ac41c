// What a unit keeps of its hand-overs, and what it tells the emulator when it pauses for one.
#pragma once

#include <map>
#include <optional>
#include <stdint.h>

namespace tmr {

// Places in the user's source are numbered, and each is described to the emulator only once.
using Place = uint32_t;

// As in native/messages.py.
struct Pause {
    enum Kind { ADD, SET, AWAIT, POLL, STORE, SEND, RECEIVE };

    Kind kind;
    Place place;
    uint64_t buffer;
    int64_t offset; // or a channel
    int64_t size;   // or whether its pipe is unsplit
    int64_t value = 0;
    int comparison = 0;
};

// A volatile store or an atomic. A hook runs before it, so its value is read at the next pause.
struct Stored {
    Pause cell;
    bool is_set, was_known;
    uint64_t before;
};

struct Spin {
    uint64_t address = 0, bits = 0, stores = 0;
    int loads = 0, other_loads = 0;
};

struct Waiting {
    bool may_poll = false;        // some kernel of the program can wait
    bool polls_by_update = false; // the poll that it paused at is an atomic, as on a lock
    std::map<int, int64_t> sent;  // by channel
    std::map<Place, Spin> spins;
    std::map<Place, int> implied;
    std::pair<uint64_t, Place> plain_load = {}; // the latest volatile one, unless it was a wait
    std::optional<Stored> stored;
};

} // namespace tmr
