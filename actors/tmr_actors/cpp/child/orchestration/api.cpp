// The submits and scopes that an orchestration calls. Each is sent, and recorded in any open graph.
#include <algorithm>

#include "calls.h"
#include "graphs.h"

namespace tmr {
namespace {

TaskOutputTensors submit(Operation operation, MixedKernels kernels, const ArgumentList &list,
                         Site site) {
    if (!may_call() || !is_valid(list, site))
        return {};
    Submission submission(operation, kernels, list, site);
    send_submission(submission);
    record_in_graph(submission);

    const auto is_new = [](const Argument &argument) { return argument.use == Use::OUTPUT; };
    const auto &arguments = submission.arguments;
    // These are never freed, since the user may keep a reference to one for the whole run.
    const auto wanted = std::count_if(arguments.begin(), arguments.end(), is_new);
    ChipTensor *outputs = wanted ? new ChipTensor[wanted] : nullptr;
    uint32_t count = 0;
    for (const Argument &argument : arguments) {
        if (is_new(argument))
            outputs[count++] = argument.tensor;
    }
    return {submission.id, outputs, count};
}

} // namespace
} // namespace tmr

const ChipTensor &TaskOutputTensors::get_ref(uint32_t index) const & {
    tmr::require(index < count_, "the task made no output of this index: only create-infos count");
    return outputs_[index];
}

TaskOutputTensors rt_submit_task(const MixedKernels &kernels, const CoreTaskArgs &args,
                                 tmr::Site site) {
    return tmr::submit(tmr::Operation::TASK, kernels, args, site);
}

TaskOutputTensors rt_submit_aic_task(int32_t kernel, const CoreTaskArgs &args, tmr::Site site) {
    return rt_submit_task({kernel}, args, site);
}

TaskOutputTensors rt_submit_aiv_task(int32_t kernel, const CoreTaskArgs &args, tmr::Site site) {
    return rt_submit_task({INVALID_KERNEL_ID, kernel}, args, site);
}

TaskOutputTensors rt_submit_dummy_task(const CoreTaskArgs &args, tmr::Site site) {
    return tmr::submit(tmr::Operation::DUMMY, {}, args, site);
}

TaskOutputTensors alloc_tensors(const CoreTaskArgs &args, tmr::Site site) {
    return tmr::submit(tmr::Operation::ALLOC, {}, args, site);
}

TaskOutputTensors alloc_tensors(const TensorCreateInfo infos[], uint32_t count, tmr::Site site) {
    CoreTaskArgs args;
    for (uint32_t place = 0; place < count; ++place)
        args.add_output(infos[place]);
    return alloc_tensors(args, site);
}

void rt_scope_begin(PTO2ScopeMode mode, tmr::Site site) {
    if (tmr::may_call()) {
        tmr::send_scope_begin(mode, site);
        tmr::record_in_graph(tmr::ScopeBegin{mode, site});
    }
}

void rt_scope_end(tmr::Site site) {
    if (tmr::may_call()) {
        tmr::send_scope_end(site);
        tmr::record_in_graph(tmr::ScopeEnd{site});
    }
}

bool rt_is_fatal() { return tmr::has_failed; }

int32_t rt_available_cluster_count() { return static_cast<int32_t>(tmr::chip.clusters); }

int32_t rt_available_aiv_count() { return static_cast<int32_t>(tmr::chip.aiv_cores); }
