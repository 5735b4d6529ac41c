// One task of 48 blocks that start together. Its scalar is the number of rounds.
#include "pto_orchestration_api.h"

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    CoreTaskArgs task;
    task.launch_spec.set_block_num(48);
    task.launch_spec.set_require_sync_start(true);
    task.add_inout(args.tensor(0).ref());
    task.add_scalar(args.scalar(0));
    rt_submit_aiv_task(0, task);
}
