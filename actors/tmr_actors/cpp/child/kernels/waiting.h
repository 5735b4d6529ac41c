// What a unit keeps of its hand-overs, and what it tells the emulator when it pauses for one.
#pragma once

#include <map>
#include <optional>
#include <stdint.h>

#include "accesses.h"
#include "hooks.h"

namespace tmr {

// As in cpp/messages.py.
struct Pause {
    enum Kind { ADD, SET, AWAIT, POLL, STORE, SEND, RECEIVE, RETURN, CONDITION, REFUSED };

    Kind kind;
    Place place;
    uint64_t buffer;
    int64_t offset;     // or a channel
    int64_t size;       // or whether its pipe is unsplit
    int64_t value = 0;  // or whether a poll has gone on for long
    int comparison = 0; // or whether a poll is an atomic update
};

// What the emulator made of a poll. kernels/process.py explains each.
enum class Verdict { NO_LOOP, LOOP, TURN, RUN_ON };

// A volatile store or an atomic. A hook runs before it, so its value is read at the next pause.
struct Stored {
    Pause cell;
    Update kind;
    bool was_known;
    uint64_t before;
};

// How often one place has loaded the value that one address still has.
struct Spin {
    uint64_t bits = 0, stores = 0;
    int64_t loads = 0, quiet_loads = 0; // those since the unit last stored anything
    int idle_probes = 0;
};

struct Waiting {
    bool may_poll = false;          // some kernel of the program can wait
    bool polls_by_update = false;   // the poll that it paused at is an atomic, as on a lock
    std::map<int, int64_t> awaited; // by channel
    std::map<std::pair<Place, uint64_t>, Spin> spins;
    int polls_to_settle = 0; // after the verdict TURN
    std::map<Place, int> implied;
    std::pair<uint64_t, Place> plain_load = {}; // the latest volatile one, unless it was a wait
    std::optional<Stored> stored;
};

// Notes an access to a signal, and gives the pause for it.
Pause on_cell(Pause::Kind kind, uint64_t address, int64_t size, Traits traits);

void take_as_signal(uint64_t address); // the emulator has made a notify

} // namespace tmr
