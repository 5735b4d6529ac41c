#include "pto_orchestration_api.h"

extern "C" PTO2OrchestrationConfig configure(const ChipTaskArgs &) { return {6}; }

// Each of the manifest's values adds to the number of tasks.
extern "C" void start(const ChipTaskArgs &args) {
    const uint32_t at[] = {1, 1};
    int tasks = static_cast<int>(args.scalar(0) / from_u64<float>(args.scalar(1)));
    tasks += get_tensor_data<int32_t>(args.tensor(0).ref(), 2, at);
    tasks += get_tensor_data<int32_t>(args.tensor(2).ref(), 0, at);
    tasks += get_tensor_data<int32_t>(args.tensor(3).ref(), 1, at);
    CoreTaskArgs task;
    task.add_output(args.tensor(1).ref());
    while (tasks--)
        rt_submit_aiv_task(WRITER, task);
}
