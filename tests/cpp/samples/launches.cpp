// Submits one task for each six scalars: a kernel id, its case, a number for it, a count of blocks,
// how it takes x, y and a new output, and options. Then it logs y[0], if a task asked for that.
#include "pto_orchestration_api.h"

enum Option {
    UNORDERED = 1,
    HALF_OF_X = 2,
    MIXED = 4,
    IF_Y = 8,
    LOGS_Y = 16,
    BY_ADDRESS = 32,
    SYNC_START = 64
};

static void add(CoreTaskArgs &task, const ChipTensor &tensor, uint64_t use) {
    if (use == 0)
        task.add_input(tensor);
    else if (use == 1)
        task.add_inout(tensor);
    else
        task.add_output(tensor);
}

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref(), &y = args.tensor(1).ref();
    const uint32_t half[] = {32}, start[] = {0};
    const TensorCreateInfo fresh_info(half, 1, DataType::INT32);
    const TaskOutputTensors made = alloc_tensors(fresh_info);
    const ChipTensor &fresh = made.get_ref(0);
    for (int first = 0; first < args.scalar_count(); first += 6) {
        const uint64_t *row[6];
        for (int place = 0; place < 6; ++place)
            row[place] = &args.scalar(first + place);
        const uint64_t uses = *row[4], options = *row[5];
        const ChipTensor some_of_x = options & HALF_OF_X ? x.view(half, start) : x;
        PTO2_SCOPE(options & UNORDERED ? PTO2ScopeMode::MANUAL : PTO2ScopeMode::AUTO) {
            CoreTaskArgs task;
            add(task, some_of_x, uses / 100);
            add(task, options & BY_ADDRESS ? x : y, uses / 10 % 10);
            add(task, fresh, uses % 10);
            task.add_scalar(*row[1], *row[2], y.buffer.addr);
            task.launch_spec.set_block_num(static_cast<int16_t>(*row[3]));
            task.launch_spec.set_require_sync_start(options & SYNC_START);
            if (options & IF_Y)
                task.set_predicate({{&y, 1, {}}, PredicateOp::GT, 0});
            const auto id = static_cast<int32_t>(*row[0]);
            const int32_t other = options & MIXED ? id : INVALID_KERNEL_ID;
            rt_submit_task({other, id, other}, task); // submit
        }
        if (options & LOGS_Y)
            LOG_INFO("%d", get_tensor_data<int32_t>(y, 1, start)); // get
    }
}
