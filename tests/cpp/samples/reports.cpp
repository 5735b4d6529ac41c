// One finding of each kind, with calls spread over lines as formatters leave them.
#include "pto_orchestration_api.h"

enum Case { TASKS, ACCESSOR, UNWRITTEN, UNNAMED, HELPERS };

static int32_t peek(const ChipTensor &tensor) {
    const uint32_t at[] = {0};
    return get_tensor_data<int32_t>(tensor, 1, at); // peek
}

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref();
    const ChipTensor &y = args.tensor(1).ref();
    const uint32_t at[] = {0};
    const TensorCreateInfo scratch_info(x.shapes, 1, DataType::INT32);
    PTO2_SCOPE_GUARD(PTO2ScopeMode::MANUAL); // scope
    CoreTaskArgs produce, consume;
    produce.add_output(scratch_info);
    produce.add_inout(y);
    // clang-format off
    const TaskOutputTensors produced =
        rt_submit_aiv_task( // producer
            0,
            produce);
    const ChipTensor &hidden = produced.get_ref(0);

    switch (args.scalar(0)) {
    case TASKS:
        consume.add_input(hidden);
        rt_submit_aiv_task(1, // tasks
                           consume);
        break;
    case ACCESSOR:
        get_tensor_data<int32_t>(y, 1, at); // accessor
        break;
    case UNWRITTEN: {
        const TaskOutputTensors room = alloc_tensors( // alloc
            scratch_info,
            scratch_info);
        const ChipTensor &second = room.get_ref(1);
        get_tensor_data<int32_t>(second, 1, at);
        break;
    }
    case HELPERS: {
        const auto put = [&](int32_t value) {
            CoreTaskArgs task;
            task.add_output(x);
            task.add_scalar(value);
            rt_submit_aiv_task(0, task); // put
        };
        const auto twice = [&] {
            put(7); // seven
            put(-8); // eight
        };
        twice(); // twice
        peek(x); // peeking
        break;
    }
    case UNNAMED: {
        const TaskOutputTensors room = alloc_tensors(scratch_info);
        get_tensor_data<int32_t>(room.get_ref(0), 1, at);
    }
    }
    // clang-format on
}
