// One task stores to an element. With no order, another or the orchestration touches four.
#include "ways.h"
#include "pto_orchestration_api.h"

static void submit(const ChipTensor &x, uint64_t way, uint64_t first) {
    CoreTaskArgs task;
    task.add_inout(x);
    task.add_scalar(way);
    task.add_scalar(first);
    rt_submit_aiv_task(0, task);
}

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref();
    uint64_t in_kernel = args.scalar(0), way = args.scalar(1), first = args.scalar(2);
    PTO2_SCOPE(PTO2ScopeMode::MANUAL) {
        submit(x, WRITE_ONE, args.scalar(3));
        if (in_kernel)
            submit(x, way, first);
        else
            touch(way, x.data_as<int32_t>() + first);
    }
}
