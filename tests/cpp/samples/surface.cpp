// Calls the whole API, and asserts what each part answers.
#include "aicpu/cache_maintenance.h"
#include "orchestration_api.h"
#include "platform_comm/comm_context.h"
#include "pto_arg_with_deps.h"
#include "runtime.h"

static_assert(std::is_trivially_copyable_v<ChipTensor> && std::is_aggregate_v<PTO2TaskId>);
static_assert(!std::is_copy_constructible_v<CoreTaskArgs> && std::is_aggregate_v<MixedKernels>);
static_assert(PTO2TaskId::make(2, 5).raw == (2ull << 32 | 5) && PTO2TaskId::invalid().is_invalid());
static_assert(MAX_TENSOR_DIMS == 5 && MAX_TENSOR_ARGS == 32 && MAX_SCALAR_ARGS == 16);

static void values() {
    always_assert(to_u64(int32_t{-1}) == 0xffffffffu && to_u64(1.0f) == 0x3f800000u);
    always_assert(from_u64<float>(0xff3f800000u) == 1.0f && from_u64<int8_t>(0x1ff) == -1);
    always_assert(get_element_size(DataType::BFLOAT16) == 2);
    always_assert(std::string(get_dtype_name(DataType::FP4E2M1)) == "FP4E2M1");
    always_assert(rt_available_cluster_count() == 3 && rt_available_aiv_count() == 6);
}

static void views(const ChipTensor &x) {
    const uint32_t grid[] = {2, 4}, part[] = {2, 2}, corner[] = {0, 1}, order[] = {1, 0};
    const uint32_t none[] = {0, 4}, far[] = {9, 9};
    const ChipTensor matrix = x.reshape(grid, 2, true);
    always_assert(matrix.manual_dep && matrix.strides[0] == 4 && matrix.nbytes() == 32);
    const ChipTensor box = matrix.view(part, corner);
    always_assert(!box.manual_dep && !box.is_contiguous && box.start_offset == 1);
    always_assert(box.data_as<void>() == x.data_as<void>() && box.numel() == 4);
    always_assert(matrix.view(none, far).is_contiguous && matrix.view(none, far).numel() == 0);
    always_assert(matrix.transpose(0, 1).strides[0] == 1 && matrix.permute(order).shapes[0] == 4);
    const uint32_t last[] = {1, 1};
    always_assert(get_tensor_data<int32_t>(box, 2, last) == 7);
    always_assert(get_tensor_data<int32_t>(box, 0, nullptr) == 2);
    always_assert(get_tensor_data<int32_t>(x.slice(0, 1, 8, 3), 1, grid) == 8);
}

static void lists(const ChipTensor &x, const ChipTensor &y) {
    const uint64_t wide[] = {7, 8};
    const int32_t narrow[] = {-1};
    CoreTaskArgs args, copy;
    args.add_input(x);
    args.add_no_dep(x);
    args.add_inout(y);
    args.add_scalar(1.5f, -2, true, DataType::INT32, 0.25);
    args.add_scalars(wide, 2);
    args.add_scalars_i32(narrow, 1);
    args.dump(x, 3);
    args.dump();
    args.set_task_timing_slot(0);
    args.set_allow_early_resolve();
    args.launch_spec.set_block_num(2);
    args.launch_spec.set_require_sync_start(true);
    copy.copy_scalars_from(args, 5, 2);
    always_assert(copy.scalar(1) == 8 && args.tensor_count() == 3 && args.scalar_count() == 8);
    always_assert(args.scalar(7) == 0xffffffffu && &args.tensor(2).ref() == &y);
    rt_submit_task(MixedKernels{0, 1}, args);

    args.set_error("first");
    args.set_error("second");
    always_assert(args.has_error && std::string(args.error_msg) == "first");
    args.reset();
    always_assert(!args.has_error && !args.tensor_count() && args.launch_spec.core_num() == 2);

    ChipTensor late = x; // a list reads its tensors when it is submitted
    copy.reset();
    copy.add_input(late);
    late = y;
    rt_submit_aic_task(0, copy);
}

static void outputs() {
    const uint32_t shape[] = {300}, at[] = {299};
    TensorCreateInfo infos[2] = {{shape, 1, DataType::INT16}, {shape, 1}};
    infos[0].set_initial_value(0x10007);
    always_assert(infos[1].buffer_size_bytes() == 1200 && TaskOutputTensors().empty());
    const ChipTensor *kept;
    {
        const TaskOutputTensors made = alloc_tensors(infos, 2);
        always_assert(made.size() == 2 && made.get_ref(1).owner_task_id == made.task_id());
        kept = &made.get_ref(0);
    }
    always_assert(get_tensor_data(*kept, 1, at) == 7);
    set_tensor_data<int16_t>(*kept, 1, at, -3);
    always_assert(get_tensor_data<int16_t>(*kept, 1, at) == -3);

    ChipTensor carved;
    init_tensor_from_create_info(carved, infos[0], kept->data_as<void>(), kept->buffer.size);
    always_assert(carved.owner_task_id.is_invalid() && get_tensor_data(carved, 1, at) == 0xfffd);
    CoreTaskArgs by_list;
    by_list.add_output(infos[0]);
    always_assert(alloc_tensors(by_list).size() + alloc_tensors(infos[0], infos[1]).size() == 3);
}

static void scopes() {
    const CoreTaskArgs none;
    int turns = 0;
    for (int turn = 0; turn < 9; ++turn) {
        PTO2_SCOPE() {
            if (turn == 0)
                continue;
            if (turn == 2)
                break;
            PTO2_SCOPE_GUARD();
            PTO2_SCOPE_GUARD();
            PTO2_SCOPE_GUARD(PTO2ScopeMode::MANUAL);
            always_assert(rt_submit_dummy_task(none).task_id() == PTO2TaskId::make(3, 0));
        }
        ++turns;
    }
    always_assert(turns == 1 && rt_submit_dummy_task(none).task_id().ring() == 0);
}

static void older_dialects(const ChipStorageTaskArgs &given) {
    const L2TaskArgs &same = given;
    const Tensor x = from_tensor_arg(same.tensor(0));
    always_assert(given.tensor(0).shapes[0] == 8 && given.tensor(0).dtype == DataType::INT32);
    pto2_rt_scope_begin(PTO2ScopeMode::MANUAL);
    Arg first;
    first.add_input(x);
    const TaskId id = pto2_rt_submit_aiv_task_deferred(0, first).task_id();
    L0TaskPredicate never;
    never.operand.tensor = &x;
    never.op = PredicateOp::LT;
    ArgWithDeps<2> second;
    second.add_dep(id);
    second.set_predicate(never);
    pto2_rt_submit_aic_task(1, second);
    L0TaskArgsWithDeps<> third;
    third.add_dep_wait(id);
    L0TaskArgs fourth;
    fourth.add_dep(pto2_rt_submit_aiv_task(1, third).task_id(), id);
    rt_submit_dummy_task(fourth);
    pto2_rt_scope_end();
    LOG_ALWAYS("old");
    LOG_INFO_V9("%d", 9);
}

extern "C" PTO2OrchestrationConfig aicpu_orchestration_config(const ChipTaskArgs &) {
    return PTO2OrchestrationConfig{3};
}

extern "C" void aicpu_orchestration_entry(const ChipTaskArgs &args) {
    always_assert(from_u64<float>(args.scalar(0)) == 0.5f && !rt_is_fatal());
    values();
    views(args.tensor(0).ref());
    lists(args.tensor(0).ref(), args.tensor(1).ref());
    outputs();
    scopes();
    older_dialects(args);
    cache_flush_range(static_cast<CommContext *>(nullptr), 0);
    SPIN_WAIT_HINT();
    LOG_WARN("%s", "done"); // log
    rt_orchestration_done();
}
