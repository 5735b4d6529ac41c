// Sends the orchestration's calls to the emulator.
//
// This side numbers tasks just as the emulator does, and gives each output an address of its own.
// So a submit needs no answer, and only a read has to wait for the emulator.
#pragma once

#include "submission.h"
#include "tmr/scopes.h"

namespace tmr {

struct Chip {
    uint64_t rings;
    uint64_t clusters;
    uint64_t aiv_cores;
    uint64_t next_address; // for the next new output
    bool is_device;        // under that profile, what only the device refuses is refused too
};

inline Chip chip;

// Whether a call may be made. It first reports any writes that were made through pointers.
bool may_call();

// If `list` has been misused, reports that as a fatal error.
bool is_valid(const ArgumentList &list, Site site);

// Fills in the id and the new outputs.
void send_submission(Submission &submission);
void send_scope_begin(PTO2ScopeMode mode, Site site);
void send_scope_end(Site site);
void send_graph_begin(const Submission &graph);

} // namespace tmr
