// What a unit does inside its core, and the faults in that. checks/inside.py puts them in words.
#pragma once

#include <set>
#include <tuple>
#include <vector>

#include "kernels/accesses.h"

namespace tmr {

constexpr int PIPES = ON_ALL, EVENT_IDS = 8;

// An instruction, a scalar access, a barrier, or one end of a flag.
struct Step {
    const char *name = "";
    Place place = 0;
    Pipe pipe = ON_S;
    Pipe from = ON_ALL, to = ON_ALL; // these three name a flag
    int id = 0;
    bool waits = false;
    uint64_t number = 0; // in the order of the source, from 1
    uint64_t count = 0;  // of its pipe's steps that have begun, with itself
};

// A step, and some bytes that it touches.
struct Deed {
    Step step;
    uint64_t memory = 0; // a TileType, or the address of a tensor
    Rectangle bytes = {0, 0};
    bool writes = false;
};

// As in record/faults.py.
enum class Cause {
    UNORDERED,
    STORE_AT_RETURN,
    STORE_AT_NOTIFY,
    NEVER_SET,
    SET_TWICE,
    LEFT_SET,
    PAST_END,
    MISALIGNED,
    NO_ADDRESS,
    UNWRITTEN_TILE,
    DIRTY_LINE,
    STALE_LINE,
    UNFENCED,
    COPY_UNFINISHED,
    COPY_AT_RETURN
};

struct Fault {
    Cause cause;
    Deed first, second;
    Rectangle shared = {0, 0}; // the first run that both touch, or all of a memory that is overrun
    uint8_t busy_ids = 0;      // of the flags from the first's pipe to the second's, just then
    std::vector<Step> steps = {};
};

class Faults {
public:
    // Gives the step its number.
    Step &log(Step &step);
    const Step *last() const { return logged_ ? &latest_[logged_ % SHOWN] : nullptr; }
    void add(Fault fault); // once for each pair of lines
    void report(Message &message);

private:
    static constexpr size_t SHOWN = 20;

    Step latest_[SHOWN];
    uint64_t logged_ = 0;
    uint8_t used_ids_[PIPES][PIPES] = {};
    std::set<std::tuple<Cause, Place, Place>> known_;
    std::vector<Fault> unreported_;
};

} // namespace tmr
