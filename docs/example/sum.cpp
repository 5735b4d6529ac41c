#include "pto_orchestration_api.h"

// Squares each half of x in place, and then adds up all of x.
extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref();
    const ChipTensor &total = args.tensor(1).ref();
    PTO2_SCOPE(PTO2ScopeMode::MANUAL) {
        CoreTaskArgsWithDeps<> low_args, high_args, sum_args;
        low_args.add_inout(x);
        low_args.add_scalar(0);
        TaskOutputTensors low = rt_submit_aiv_task(0, low_args);

        high_args.add_inout(x);
        high_args.add_scalar(16);
        TaskOutputTensors high = rt_submit_aiv_task(0, high_args);

        sum_args.add_input(x);
        sum_args.add_output(total);
        sum_args.add_dep(high.task_id());
        rt_submit_aiv_task(1, sum_args);
    }
}
