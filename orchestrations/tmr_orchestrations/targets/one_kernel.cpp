// The orchestration of a manifest that names one kernel. Each tensor is an INOUT of its one task.
#include "pto_orchestration_api.h"

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    CoreTaskArgs task;
    for (int number = 0; number < args.tensor_count(); ++number)
        task.add_inout(args.tensor(number));
    for (int number = 0; number < args.scalar_count(); ++number)
        task.add_scalar(args.scalar(number));
    task.launch_spec.set_block_num(TMR_BLOCKS);
    constexpr int32_t NONE = INVALID_KERNEL_ID;
    constexpr MixedKernels aic{0, NONE, NONE}, aiv{NONE, 0, NONE}, mix{0, 0, 0};
    const MixedKernels lanes[] = {aiv, aic, mix};
    // It has no site, as this line is not the user's.
    rt_submit_task(lanes[TMR_CORE], task, {0, ""});
}
