// Submits a task for each two scalars: its count of blocks, and whether it depends on the first.
#include "pto_orchestration_api.h"

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    PTO2_SCOPE(PTO2ScopeMode::MANUAL) {
        std::vector<PTO2TaskId> ids;
        for (int number = 0; 2 * number < args.scalar_count(); ++number) {
            CoreTaskArgs task;
            task.add_inout(args.tensor(0), args.tensor(1), args.tensor(2));
            task.add_input(args.tensor(3));
            task.add_scalar(number);
            task.launch_spec.set_block_num(static_cast<int16_t>(args.scalar(2 * number)));
            task.launch_spec.set_require_sync_start(true);
            task.set_dependencies(ids.data(), static_cast<uint32_t>(args.scalar(2 * number + 1)));
            ids.push_back(rt_submit_aiv_task(0, task).task_id());
        }
    }
}
