// Makes the calls of a random program, which a test has written out as words in $PROGRAM.
#include <fstream>
#include <map>

#include "pto_orchestration_api.h"

namespace {

std::ifstream words;
std::map<std::string, ChipTensor> tensors;
std::map<std::string, PTO2TaskId> ids;
const uint32_t SHAPE[] = {4, 6};

template <typename T>
T next() {
    T value{};
    words >> value;
    return value;
}

ChipTensor next_view() {
    ChipTensor view = tensors.at(next<std::string>());
    words >> view.start_offset >> view.shapes[0] >> view.shapes[1];
    words >> view.strides[0] >> view.strides[1] >> view.manual_dep;
    return view;
}

std::vector<PTO2TaskId> next_ids() {
    std::vector<PTO2TaskId> found(next<size_t>());
    for (PTO2TaskId &id : found)
        id = ids.at(next<std::string>());
    return found;
}

TaskOutputTensors task() {
    const MixedKernels lanes{next<int32_t>(), next<int32_t>(), next<int32_t>()};
    const TensorCreateInfo info(SHAPE, 2, DataType::INT32);
    CoreTaskArgs args;
    args.launch_spec.set_block_num(next<int16_t>());
    args.launch_spec.set_require_sync_start(next<bool>());
    const std::vector<PTO2TaskId> deps = next_ids();
    args.set_dependencies(deps.data(), static_cast<uint32_t>(deps.size()));
    for (const PTO2TaskId id : next_ids())
        args.add_dep_wait(id);
    if (next<bool>()) {
        CoreTaskPredicate positive;
        positive.operand.tensor = &tensors.at("Z");
        positive.op = PredicateOp::GT;
        args.set_predicate(positive);
    }
    std::vector<ChipTensor> views(next<size_t>());
    for (ChipTensor &view : views) {
        const std::string kind = next<std::string>();
        if (kind == "output")
            args.add_output(info);
        else if (view = next_view(); kind == "input")
            args.add_input(view);
        else if (kind == "inout")
            args.add_inout(view);
        else if (kind == "no_dep")
            args.add_no_dep(view);
        else
            args.add_output(view);
    }
    return rt_submit_task(lanes, args);
}

} // namespace

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &given) {
    words.open(getenv("PROGRAM"));
    tensors = {{"X", given.tensor(0)}, {"Y", given.tensor(1)}, {"Z", given.tensor(2)}};
    TensorCreateInfo sevens(SHAPE, 2, DataType::INT32);
    sevens.set_initial_value(7);
    for (std::string op; words >> op;) {
        if (op == "scope_begin") {
            rt_scope_begin(next<bool>() ? PTO2ScopeMode::MANUAL : PTO2ScopeMode::AUTO);
        } else if (op == "scope_end") {
            rt_scope_end();
        } else if (op == "get" || op == "set") {
            const ChipTensor view = next_view();
            const std::vector<PTO2TaskId> deps = next_ids();
            const auto count = static_cast<uint32_t>(deps.size());
            if (op == "get")
                LOG_INFO("%d", get_tensor_data<int32_t>(view, 0, nullptr, deps.data(), count));
            else
                set_tensor_data(view, 0, nullptr, next<int32_t>(), deps.data(), count);
        } else {
            const std::string name = next<std::string>();
            const TaskOutputTensors made = op == "alloc" ? alloc_tensors(sevens) : task();
            ids[name] = made.task_id();
            if (!made.empty())
                tensors[name + ".0"] = made.get_ref(0);
        }
    }
}
