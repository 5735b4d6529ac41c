// Raw pointers, buffers that are wrapped again, and values that nobody computed.
#include <atomic>

#include "pto_orchestration_api.h"

enum Case {
    LOAD,
    STORE,
    UPDATE,
    MEMCPY,
    COPY,
    FILL,
    STRUCT,
    ATOMIC,
    BESIDE,
    AFTER_A_GET,
    ROUND_TRIP,
    SPIN,
    REWRAPPED,
    RETYPED,
    UNSCALED,
    INTERIOR,
    NO_OWNER,
    OWNER_KEPT,
    OWN_MEMORY,
    UNKNOWN,
    SET_SINCE,
    WRITTEN_AGAIN,
    PREDICATE,
    SKIPPED,
    PASSED_ON,
    OUTPUT,
};

struct Four {
    int32_t values[4];
};

static PTO2TaskId update(const ChipTensor &tensor, int32_t kernel = 0) {
    CoreTaskArgs args;
    args.add_inout(tensor);
    return rt_submit_aiv_task(kernel, args).task_id();
}

static void update_if_above(const ChipTensor &tensor, const ChipTensor &operand, int64_t target) {
    CoreTaskPredicate test;
    test.operand.tensor = &operand;
    test.op = PredicateOp::GT;
    test.target = target;
    CoreTaskArgs args;
    args.add_inout(tensor);
    args.add_input(operand);
    args.set_predicate(test);
    rt_submit_aiv_task(1, args);
}

static void show(int32_t value) { LOG_INFO("%d", value); }

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref();
    const ChipTensor &y = args.tensor(1).ref();
    const uint32_t at[] = {0}, four[] = {4}, sixteen[] = {16}, bytes[] = {32};
    const ChipTensor low = y.view(four, at);
    int32_t *data = y.data_as<int32_t>();
    int32_t mine[4] = {};
    const TensorCreateInfo fresh_info(four, 1, DataType::INT32);
    CoreTaskArgs making;
    making.add_output(fresh_info);

    update(low);
    switch (args.scalar(0)) {
    case LOAD:
        show(data[1]); // load
        break;
    case STORE:
        data[1] = 5; // store
        break;
    case UPDATE:
        data[1] += 5; // update
        break;
    case MEMCPY:
        memcpy(mine, data + 2, sizeof mine); // memcpy
        break;
    case COPY:
        std::copy(data + 2, data + 6, mine); // copy
        break;
    case FILL:
        std::fill_n(y.data_as<char>(), 8, char{1}); // fill
        break;
    case STRUCT:
        *reinterpret_cast<Four *>(mine) = *y.data_as<Four>(); // struct
        break;
    case ATOMIC:
        show(y.data_as<std::atomic<int32_t>>()->load()); // atomic
        break;
    case BESIDE:
        show(data[4]);
        break;
    case AFTER_A_GET:
        get_tensor_data(y, 1, at);
        show(data[1]);
        break;
    case ROUND_TRIP:
        y.data_as<Four>()[1] = x.data_as<Four>()[0];
        data[5] = data[4] + data[7];
        y.data_as<int8_t>()[25] = 1;
        show(data[5]);
        show(get_tensor_data<int32_t>(y.slice(0, 6, 7), 1, at));
        break;
    case SPIN:
        while (*y.data_as<volatile int32_t>() == 0)
            SPIN_WAIT_HINT();
        break;
    case REWRAPPED:
        update(make_tensor_external(data, four, 1, DataType::INT32), 1);
        break;
    case RETYPED:
        update(make_tensor_external(data, bytes, 1, DataType::UINT8), 1);
        break;
    case UNSCALED:
        update(make_tensor_external(data, sixteen, 1, DataType::UINT8).slice(0, 8, 12), 1);
        break;
    case INTERIOR:
        update(make_tensor_external(data + 3, four, 1, DataType::INT32), 1);
        break;
    case NO_OWNER:
    case OWNER_KEPT: {
        const TaskOutputTensors made = rt_submit_aiv_task(0, making);
        ChipTensor same;
        init_tensor_from_create_info(same, fresh_info, made.get_ref(0).data_as<void>(), 16);
        if (args.scalar(0) == OWNER_KEPT)
            same.owner_task_id = made.task_id();
        update(same, 1);
        break;
    }
    case OWN_MEMORY:
        update(make_tensor_external(mine, four, 1, DataType::INT32));
        update(make_tensor_external(mine, four, 1, DataType::INT32), 1);
        break;
    case UNKNOWN:
        show(get_tensor_data<int32_t>(y, 1, four));
        show(get_tensor_data<int32_t>(y, 1, at)); // unknown
        update(x);
        break;
    case SET_SINCE:
    case WRITTEN_AGAIN:
        set_tensor_data(y, 1, at, 6);
        if (args.scalar(0) == WRITTEN_AGAIN)
            update(y);
        show(get_tensor_data<int32_t>(y, 1, at));
        break;
    case PREDICATE:
        update_if_above(x, low, 3);
        break;
    case SKIPPED:
        update_if_above(y.slice(0, 4, 8), x, 1);
        show(get_tensor_data<int32_t>(y, 1, four));
        break;
    case PASSED_ON:
        update_if_above(x, low, -1);
        show(get_tensor_data<int32_t>(x, 1, at));
        break;
    case OUTPUT: {
        const TaskOutputTensors made = rt_submit_aiv_task(0, making);
        const ChipTensor &count = made.get_ref(0);
        show(get_tensor_data<int32_t>(count, 1, at));
    }
    }
}
