// Each rank makes a chain of tasks, and then all meet. Scalars: the context, and the chain's
// length.
#include "pto_orchestration_api.h"

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    for (uint64_t step = 0; step < args.scalar(1); ++step) {
        PTO2_SCOPE() {
            CoreTaskArgs task;
            task.add_inout(args.tensor(0).ref());
            rt_submit_aiv_task(0, task);
        }
    }
    CoreTaskArgs meeting;
    meeting.add_inout(args.tensor(0).ref(), args.tensor(1).ref());
    meeting.add_scalar(args.scalar(0));
    rt_submit_aiv_task(1, meeting);
}
