// A submit as a value, which a recorded graph can keep and send again.
#pragma once

#include <vector>

#include "failures.h"
#include "tmr/submits.h"

namespace tmr {

enum class Operation { TASK, DUMMY, ALLOC, GRAPH };

struct Argument {
    Use use;
    ChipTensor tensor;     // for a new output, this is filled in when the submit is sent
    TensorCreateInfo info; // only for a new output
};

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

} // namespace tmr
