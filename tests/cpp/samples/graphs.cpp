// Recorded graphs, under host_build_graph.
#include "pto_orchestration_api.h"

enum Case {
    CHAIN,
    INNER_RACE,
    FALSE_BOUNDARY,
    REPLAY,
    FROZEN,
    BY_CONFIG,
    NESTED,
    NEW_BOUNDARY,
    TOO_LARGE,
    TOO_MANY,
    NESTED_VIEWS,
};

static const uint32_t FOUR[] = {4};

static void update(const ChipTensor &tensor, int32_t kernel) {
    CoreTaskArgs args;
    args.add_inout(tensor);
    rt_submit_aiv_task(kernel, args);
}

static void updates(const GraphTaskArgs &args, int count, bool manual) {
    PTO2_SCOPE(manual ? PTO2ScopeMode::MANUAL : PTO2ScopeMode::AUTO) {
        for (int turn = 0; turn < count; ++turn)
            update(args.tensor(0).ref(), 1);
    }
}

// Adds scalar 0 through a tensor of its own, and scalar 1 after working on it.
static void add_twice(const GraphTaskArgs &args) {
    puts("recording");
    const ChipTensor half = args.tensor(0).ref().slice(0, 0, 2);
    const TensorCreateInfo info(FOUR, 1, DataType::INT32);
    CoreTaskArgs make, add;
    make.add_output(info);
    make.add_scalar(args.scalar(0));
    const TaskOutputTensors made = rt_submit_aiv_task(0, make);
    const PTO2TaskId maker = made.task_id();
    add.add_input(made.get_ref(0));
    add.add_inout(half);
    add.add_scalar(args.scalar(1) * 10);
    add.set_dependencies(&maker, 1);
    rt_submit_aiv_task(1, add);
}

static void updates_part(const GraphTaskArgs &args) {
    update(args.tensor(0).ref().slice(0, 4, 8), 1);
}

static void nests(const GraphTaskArgs &args) { rt_submit_graph(&updates, args, 1, false); }

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    const ChipTensor &x = args.tensor(0).ref();
    const ChipTensor &y = args.tensor(1).ref();
    const TensorCreateInfo info(FOUR, 1);
    GraphTaskArgs boundary;
    if (args.scalar(0) == FALSE_BOUNDARY)
        boundary.add_no_dep(y);
    else
        boundary.add_inout(y);

    switch (args.scalar(0)) {
    case CHAIN:
    case FALSE_BOUNDARY:
        update(y, 0);
        rt_submit_graph(GRAPH_KEY("one"), &updates, boundary, 1, true);
        rt_submit_graph(GRAPH_KEY("one"), &updates, boundary, 1, true);
        rt_submit_graph(
            +[](const GraphTaskArgs &given) { updates(given, 20, false); }, boundary);
        update(y, 0);
        break;
    case INNER_RACE:
        rt_submit_graph(&updates, boundary, 2, true);
        break;
    case REPLAY:
        for (uint32_t part = 0; part < 2; ++part) {
            const ChipTensor half = (part ? x : y).slice(0, 4 * part, 4 * part + 4);
            GraphTaskArgs own;
            own.add_inout(half);
            own.add_scalar(1 + part, 3 + part);
            rt_submit_graph(&add_twice, own);
        }
        break;
    case BY_CONFIG:
        for (int count : {1, 2, 1})
            rt_submit_graph(&updates, boundary, count, false);
        break;
    case NESTED_VIEWS:
        for (const ChipTensor &other : {x.slice(0, 4, 8), y.slice(0, 4, 8)}) {
            GraphTaskArgs own;
            own.add_inout(x, other);
            rt_submit_graph(&updates_part, own);
        }
        break;
    case NESTED:
        rt_submit_graph(&nests, boundary);
        break;
    case NEW_BOUNDARY:
        boundary.add_output(info);
        rt_submit_graph(&updates, boundary, 1, false);
        break;
    case TOO_LARGE:
        rt_submit_graph(&updates, boundary, 1025, false);
        break;
    case TOO_MANY:
        for (int count = 0; count < 17; ++count)
            rt_submit_graph(&updates, boundary, count, false);
    }
}
