// Uses the newest names, and the rarest. Its last task writes a transposed x.
#include "orchestration_api.h"
#include "tensor.h"

extern "C" OrchestrationConfig aicpu_orchestration_config(const ChipTaskArgs &) {
    return OrchestrationConfig{.expected_arg_count = 2};
}

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const uint32_t two_by_four[] = {2, 4}, two[] = {2}, every_third[] = {3};
    const Tensor x = args.tensor(0).ref().reshape(two_by_four, 2), &y = args.tensor(1).ref();
    const Tensor some = make_tensor_strided(y.data_as<void>(), two, every_third, 1, y.dtype);
    always_assert(some.extent_elem() == 4 && !some.is_contiguous && !some.dump().empty());
    SIMPLER_SCOPE(ScopeMode::MANUAL) {
        PTO2ScopeGuard guard(ScopeMode::MANUAL);
        CoreTaskArgs task;
        const TaskId ids[] = {rt_submit_aiv_task(0, task).task_id(),
                              rt_submit_aiv_task(0, task).task_id(),
                              rt_submit_aiv_task(0, task).task_id()};
        const DepFlags kinds[] = {DEP_WAIT, DEP_WAIT | DEP_RETAIN, DEP_NONE};
        task.add_input(some);
        task.set_error("kept");
        task.clear();
        always_assert(task.has_error && task.tensor_count() == 0);
        task.reset();
        task.set_dependencies_with_kinds(ids, kinds, 3);
        Tensor flipped = x;
        for (uint32_t axis = 0; axis < flipped.ndims; ++axis)
            flipped.raw_shapes[axis] = flipped.shapes[axis];
        flipped.is_raw_eq_shapes = false;
        std::swap(flipped.shapes[0], flipped.shapes[1]);
        task.add_output(flipped);
        rt_submit_aiv_task(0, task);
    }
}
