// Submitting tasks and allocs.
#pragma once

#include "arguments.h"

// What a submit returns: the task's id, and its new outputs.
class TaskOutputTensors {
public:
    TaskOutputTensors() = default;
    TaskOutputTensors(PTO2TaskId task, const ChipTensor *outputs, uint32_t count)
        : task_(task), outputs_(outputs), count_(count) {}

    PTO2TaskId task_id() const { return task_; }
    uint32_t size() const { return count_; }
    bool empty() const { return count_ == 0; }

    // The reference stays good after this object has gone.
    const ChipTensor &get_ref(uint32_t index) const &;
    const ChipTensor &get_ref(uint32_t index) const && = delete;

private:
    PTO2TaskId task_ = PTO2TaskId::invalid();
    const ChipTensor *outputs_ = nullptr;
    uint32_t count_ = 0;
};

TaskOutputTensors rt_submit_task(const MixedKernels &kernels, const CoreTaskArgs &args,
                                 tmr::Site site = {});
TaskOutputTensors rt_submit_aic_task(int32_t kernel, const CoreTaskArgs &args, tmr::Site site = {});
TaskOutputTensors rt_submit_aiv_task(int32_t kernel, const CoreTaskArgs &args, tmr::Site site = {});
TaskOutputTensors rt_submit_dummy_task(const CoreTaskArgs &args, tmr::Site site = {});

TaskOutputTensors alloc_tensors(const CoreTaskArgs &args, tmr::Site site = {});
TaskOutputTensors alloc_tensors(const TensorCreateInfo infos[], uint32_t count,
                                tmr::Site site = {});

namespace tmr {

// No default argument can follow a parameter pack, so the first create-info brings the site.
struct FirstCreateInfo {
    FirstCreateInfo(const TensorCreateInfo &first, Site call = {}) : info(first), site(call) {}

    const TensorCreateInfo &info;
    Site site;
};

} // namespace tmr

template <typename... Others>
TaskOutputTensors alloc_tensors(tmr::FirstCreateInfo first, const Others &...others) {
    CoreTaskArgs args;
    args.add_output(first.info, others...);
    return alloc_tensors(args, first.site);
}

int32_t rt_available_cluster_count();
int32_t rt_available_aiv_count();
