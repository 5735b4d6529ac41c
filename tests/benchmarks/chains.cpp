// The same calls as `chains`, in workloads.py. Scalar 0 is the number of tasks.
#include "pto_orchestration_api.h"

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const int tasks = static_cast<int>(args.scalar(0));
    for (int first = 0; first < tasks; first += 1024) {
        PTO2_SCOPE() {
            for (int number = first; number < std::min(first + 1024, tasks); ++number) {
                CoreTaskArgs task;
                task.add_inout(args.tensor(number % args.tensor_count()).ref());
                rt_submit_aiv_task(0, task);
            }
        }
    }
}
