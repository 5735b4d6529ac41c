// Records a graph's body the first time that it runs, and replays it afterwards.
#pragma once

#include <variant>

#include "calls.h"
#include "tmr/scopes.h"

namespace tmr {

struct ScopeBegin {
    PTO2ScopeMode mode;
    Site site;
};

struct ScopeEnd {
    Site site;
};

using Step = std::variant<ScopeBegin, ScopeEnd, Submission>;

bool is_recording();
void record_step(Step step);

// Adds a call that has just been sent to the graph that is being recorded, if one is.
template <typename Call>
void record_in_graph(const Call &call) {
    if (is_recording())
        record_step(call);
}

} // namespace tmr
