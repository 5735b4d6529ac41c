#include "pto_orchestration_api.h"

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref();
    const ChipTensor &count = args.tensor(1).ref();
    PTO2_SCOPE(PTO2ScopeMode::MANUAL) {
        CoreTaskArgs scan;
        scan.add_input(x);
        scan.add_output(count);
        TaskOutputTensors scanned = rt_submit_aiv_task(0, scan);
        // This finds no producer to wait for, since a manual scope registers none.
        LOG_INFO("%d are positive", get_tensor_data<int32_t>(count, 0, nullptr));
    }
}
