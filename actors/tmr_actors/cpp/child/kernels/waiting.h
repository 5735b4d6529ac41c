// What a unit keeps of its hand-overs, and what it tells the emulator when it pauses for one.
#pragma once

#include <deque>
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
    int64_t value = 0;  // or of a poll: 1 if it has gone on for long, 2 if it is in a series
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

// Cells that a unit will wait for one after another, each with the same test. A probe has shown
// that for a unit which loads only these two values, so any other load ends the series.
struct CellSeries {
    std::deque<uint64_t> cells;
    uint64_t passing = 0, rejected = 0;
    std::optional<uint64_t> loaded; // from the first cell, most recently

    bool goes_on_at(uint64_t address) {
        if (!cells.empty() && loaded == passing)
            cells.pop_front();
        const bool is_foreseen = !loaded || loaded == passing || loaded == rejected;
        if (!cells.empty() && !(is_foreseen && cells.front() == address))
            cells.clear();
        loaded.reset();
        return !cells.empty();
    }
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
    CellSeries series;
};

// Notes an access to a signal, and gives the pause for it.
Pause on_cell(Pause::Kind kind, uint64_t address, int64_t size, Traits traits);

void take_as_signal(uint64_t address); // the emulator has made a notify

} // namespace tmr
