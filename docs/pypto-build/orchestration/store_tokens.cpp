// Orchestration Function: store_tokens
#include "orchestration_api.h"

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &orch_args) {
    const Tensor &ext_tokens = orch_args.tensor(0).ref();
    const Tensor &ext_slots = orch_args.tensor(1).ref();
    const Tensor &ext_cache = orch_args.tensor(2).ref();
    for (int64_t token = 0; token < 4; token += 1) {
        CoreTaskArgs params;
        params.add_input(ext_tokens, ext_slots);
        params.add_output(ext_cache);
        params.add_scalar(token);
        rt_submit_aiv_task(0, params);
    }
}
