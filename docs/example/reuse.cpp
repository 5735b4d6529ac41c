#include "pto_orchestration_api.h"

// Doubles x into y, and then reuses x for another result. The device does not track readers.
extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref();
    const ChipTensor &y = args.tensor(1).ref();
    const ChipTensor &z = args.tensor(2).ref();
    CoreTaskArgs first, second;
    first.add_input(x);
    first.add_output(y);
    rt_submit_aiv_task(0, first);

    second.add_input(z);
    second.add_output(x);
    rt_submit_aiv_task(0, second);
}
