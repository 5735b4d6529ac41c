// Submits one task of rank_kernel.cpp. Its scalars are the case, the context, the rank and a
// number.
#include "pto_orchestration_api.h"

static void submit(const ChipTaskArgs &args, int16_t blocks, int64_t how) {
    CoreTaskArgs task;
    task.add_input(args.tensor(0).ref());
    task.add_inout(args.tensor(1).ref(), args.tensor(2).ref(), args.tensor(3).ref());
    task.add_scalar(how, args.scalar(1), args.scalar(2), args.scalar(3));
    task.launch_spec.set_block_num(blocks);
    rt_submit_aiv_task(0, task);
}

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    submit(args, 1, args.scalar(0));
}

extern "C" void in_two_blocks(const ChipTaskArgs &args) { submit(args, 2, args.scalar(0)); }

extern "C" void then_take(const ChipTaskArgs &args) {
    submit(args, 1, args.scalar(0));
    submit(args, 1, 0);
}

extern "C" void side_by_side(const ChipTaskArgs &args) {
    PTO2_SCOPE(PTO2ScopeMode::MANUAL) {
        for (int task = 0; task < 65; ++task)
            submit(args, 1, args.scalar(0));
    }
}
