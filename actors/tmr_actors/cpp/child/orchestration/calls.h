// Sends the orchestration's calls to the emulator.
//
// This side numbers tasks just as the emulator does, and gives each output an address of its own.
// So a submit needs no answer, and only a read has to wait for the emulator.
#pragma once

#include "failures.h"
#include "tmr/scopes.h"
#include "tmr/submits.h"
#include <vector>

namespace tmr {

enum class Operation { TASK, DUMMY, ALLOC, GRAPH };

struct Argument {
    Use use;
    ChipTensor tensor;     // for a new output, this is filled in when the submit is sent
    TensorCreateInfo info; // only for a new output
};

// A submit as a value, which a recorded graph can keep and send again.
struct Submission {
    Submission(Operation kind, MixedKernels lanes, const ArgumentList &list, Site call);

    Operation operation;
    MixedKernels kernels;
    Site site;
    Stack stack = user_stack();
    std::vector<Argument> arguments;
    std::vector<ScalarSlot> scalars;
    std::vector<Dependency> dependencies;
    LaunchSpec launch;
    bool early_resolve;
    CoreTaskPredicate predicate;
    ChipTensor operand;
    PTO2TaskId id = PTO2TaskId::invalid(); // once it has been sent
};

struct Chip {
    uint64_t rings;
    uint64_t clusters;
    uint64_t aiv_cores;
    uint64_t next_address; // for the next new output
    bool is_device;        // under that profile, what only the device refuses is refused too
};

inline Chip chip;
inline bool has_failed = false;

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
