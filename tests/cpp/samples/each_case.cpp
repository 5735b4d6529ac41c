// Submits kernel 0 once for each row of its first tensor.
#include "pto_orchestration_api.h"

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    for (uint32_t row = 0; row < args.tensor(0).shapes[0]; ++row) {
        CoreTaskArgs task;
        task.add_input(args.tensor(0));
        task.add_inout(args.tensor(1));
        task.add_scalar(row);
        rt_submit_aiv_task(0, task);
    }
}
