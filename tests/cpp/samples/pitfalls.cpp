// Ordinary C++ that is easy to follow wrongly.
#include <unistd.h>

#include "pto_orchestration_api.h"

enum Case {
    LIBRARY_CALL,
    SELF_COPY,
    OWN_GROWS,
    OWN_INSIDE,
    OWN_INPUT,
    STORE_THEN_CRASH,
    SLEEPY_POLL,
    BARE_SUBMIT,
    PUSHED_ID,
    TWO_INFOS,
    TWO_NAMES
};

struct Triple {
    int32_t values[3];
};

static const uint32_t FOUR[] = {4}, EIGHT[] = {8};

static void write_to(const ChipTensor &tensor) {
    CoreTaskArgs task;
    task.add_output(tensor);
    rt_submit_aiv_task(0, task);
}

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref();
    const ChipTensor &y = args.tensor(1).ref();
    int32_t *data = x.data_as<int32_t>(), own[8] = {5};
    const ChipTensor mine = make_tensor_external(own, FOUR, 1, DataType::INT32);
    const TensorCreateInfo first_info(FOUR, 1), second_info(FOUR, 1);
    std::vector<PTO2TaskId> ids;
    CoreTaskArgs task;
    switch (args.scalar(0)) {
    case LIBRARY_CALL:
        LOG_INFO("%zu", data[0] ? strnlen(reinterpret_cast<char *>(data + 4), 4) : 0);
        break;
    case SELF_COPY:
        reinterpret_cast<Triple *>(data)[ids.size()] = reinterpret_cast<Triple *>(data)[0];
        LOG_INFO("%d", data[1]);
        break;
    case OWN_GROWS:
    case OWN_INSIDE:
        write_to(mine);
        write_to(args.scalar(0) == OWN_GROWS
                     ? make_tensor_external(own, EIGHT, 1, DataType::INT32)
                     : make_tensor_external(own + 2, FOUR, 1, DataType::INT32));
        break;
    case OWN_INPUT:
        task.add_input(mine);
        task.add_output(y);
        rt_submit_aiv_task(0, task);
        LOG_INFO("%d", get_tensor_data<int32_t>(y, 0, nullptr));
        break;
    case STORE_THEN_CRASH:
        write_to(x);
        data[0] = 1;
        abort();
    case SLEEPY_POLL:
        while (get_tensor_data<int32_t>(x, 0, nullptr))
            usleep(20'000);
        break;
    case BARE_SUBMIT:
    case PUSHED_ID:
        task.add_inout(y);
        PTO2_SCOPE(PTO2ScopeMode::MANUAL) {
            if (args.scalar(0) == PUSHED_ID) {
                ids.push_back(rt_submit_aiv_task(0, task).task_id());
            } else {
                rt_submit_aiv_task(0, task);
            }
            rt_submit_aiv_task(1, task);
        }
        break;
    case TWO_INFOS: {
        const TaskOutputTensors made = alloc_tensors(second_info);
        task.add_input(made.get_ref(0));
        rt_submit_aiv_task(0, task);
        break;
    }
    case TWO_NAMES: {
        const TaskOutputTensors made = alloc_tensors(first_info, second_info);
        const ChipTensor &keys = made.get_ref(0), &values = made.get_ref(1);
        task.add_input(keys, values);
        rt_submit_aiv_task(0, task);
    }
    }
}
