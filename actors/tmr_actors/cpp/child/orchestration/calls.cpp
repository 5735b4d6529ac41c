#include "calls.h"

#include <algorithm>
#include <stdarg.h>
#include <stdio.h>

#include "channel.h"
#include "pointers.h"
#include "tmr/accessors.h"

namespace tmr {
namespace {

constexpr uint64_t OUTPUT_ALIGNMENT = 1024;
// So that running off one tensor does not reach the next. tensors.py spaces externals alike.
constexpr uint64_t LEAST_GAP = 4 << 20;

uint64_t scope_depth = 0;
uint32_t submitted[4] = {};

void place_output(Argument &output, PTO2TaskId owner) {
    const uint64_t blocks =
        (output.info.buffer_size_bytes() + OUTPUT_ALIGNMENT - 1) / OUTPUT_ALIGNMENT;
    const uint64_t bytes = blocks * OUTPUT_ALIGNMENT;
    init_tensor_from_create_info(output.tensor, output.info,
                                 reinterpret_cast<void *>(chip.next_address), bytes);
    output.tensor.owner_task_id = owner;
    chip.next_address += ((2 * bytes + LEAST_GAP - 1) / LEAST_GAP + 1) * LEAST_GAP;
}

void put_arguments(Message &message, const std::vector<Argument> &arguments) {
    message.array(arguments.size());
    for (const Argument &argument : arguments) {
        const bool is_new = argument.use == Use::OUTPUT;
        message.array(is_new ? 3 + argument.info.fill_bits.has_value() : 2);
        message.number(static_cast<uint64_t>(argument.use)).tensor(argument.tensor);
        if (is_new)
            message.site(argument.info.declared_at);
        if (is_new && argument.info.fill_bits)
            message.number(*argument.info.fill_bits);
    }
}

void put_dependencies(Message &message, const std::vector<Dependency> &all, bool retaining) {
    const auto is_wanted = [=](const Dependency &each) { return each.retains == retaining; };
    message.array(std::count_if(all.begin(), all.end(), is_wanted));
    for (const Dependency &dependency : all) {
        if (is_wanted(dependency))
            message.number(dependency.task.raw);
    }
}

void put_predicate(Message &message, const Submission &task) {
    const CoreTaskPredicate &test = task.predicate;
    if (test.op == PredicateOp::NONE) {
        message.nothing();
        return;
    }
    message.array(4).tensor(task.operand);
    message.numbers(test.operand.indices, std::min<size_t>(test.operand.ndims, MAX_TENSOR_DIMS));
    message.number(static_cast<uint64_t>(test.op)).signed_number(test.target);
}

// Starts the message for a get or a set. Its last field, the value, is left to the caller.
Message access(const Element &element) {
    require(element.index || !element.rank, "the accessor's indices are a null array");
    require(element.deps || !element.dep_count, "the accessor's deps are a null array");
    const Stack stack = user_stack();
    Message message(Tag::ACCESS, 6);
    message.site(element.site).numbers(stack.offsets, stack.depth);
    message.tensor(element.tensor).numbers(element.index, element.rank);
    message.array(element.dep_count);
    for (uint32_t place = 0; place < element.dep_count; ++place)
        message.number(element.deps[place].raw);
    return message;
}

std::string formatted(const char *format, va_list values) {
    char text[2048];
    vsnprintf(text, sizeof text, format, values);
    return text;
}

} // namespace

Submission::Submission(Operation kind, MixedKernels lanes, const ArgumentList &list, Site call)
    : operation(kind), kernels(lanes), site(call),
      scalars(list.scalar_slots.begin(), list.scalar_slots.end()),
      dependencies(list.added_dependencies.begin(), list.added_dependencies.end()),
      launch(list.launch_spec), early_resolve(list.early_resolve), predicate(list.predicate),
      operand(list.predicate_operand) {
    for (const TensorSlot &slot : list.tensor_slots) {
        arguments.push_back({slot.use, slot.tensor ? *slot.tensor : ChipTensor{},
                             slot.info ? *slot.info : TensorCreateInfo{}});
    }
    for (uint32_t place = 0; place < list.dependency_count; ++place) {
        const DepFlags kind =
            list.dependency_kinds ? list.dependency_kinds[place] : DEP_WAIT | DEP_RETAIN;
        if (kind & DEP_WAIT) // no edge here only retains, and dropping one can hide no fault
            dependencies.push_back({list.dependency_array[place], (kind & DEP_RETAIN) != 0});
    }
}

bool may_call() {
    settle_pointers();
    return !has_failed;
}

bool is_valid(const ArgumentList &list, Site site) {
    if (list.has_error)
        report_fatal(site, PTO2_ERROR_INVALID_ARGS, "%s", list.error_msg ? list.error_msg : "");
    return !list.has_error;
}

void send_submission(Submission &task) {
    const auto ring = static_cast<uint8_t>(std::min(scope_depth, chip.rings - 1));
    task.id = PTO2TaskId::make(ring, submitted[ring]);
    for (Argument &argument : task.arguments) {
        if (argument.use == Use::OUTPUT)
            place_output(argument, task.id);
    }
    ++submitted[ring];

    Message message(Tag::SUBMIT, 12);
    message.site(task.site).numbers(task.stack.offsets, task.stack.depth);
    message.number(static_cast<uint64_t>(task.operation));
    message.array(3).signed_number(task.kernels.aic_kernel_id);
    message.signed_number(task.kernels.aiv0_kernel_id).signed_number(task.kernels.aiv1_kernel_id);
    put_arguments(message, task.arguments);
    message.array(task.scalars.size());
    for (const ScalarSlot &scalar : task.scalars)
        message.array(2).number(scalar.bits).number(static_cast<uint64_t>(scalar.type));
    put_dependencies(message, task.dependencies, true);
    put_dependencies(message, task.dependencies, false);
    message.signed_number(task.launch.blocks).flag(task.launch.sync_start).flag(task.early_resolve);
    put_predicate(message, task);
    message.send();
}

void send_scope_begin(PTO2ScopeMode mode, Site site) {
    ++scope_depth;
    Message(Tag::SCOPE_BEGIN, 2).site(site).flag(mode == PTO2ScopeMode::MANUAL).send();
}

void send_scope_end(Site site) {
    if (scope_depth == 0)
        return report_fatal(site, PTO2_ERROR_INVALID_ARGS, "there is no scope to end");
    --scope_depth;
    Message(Tag::SCOPE_END, 1).site(site).send();
}

void send_graph_begin(const Submission &graph) {
    ++scope_depth;
    Message message(Tag::GRAPH_BEGIN, 2);
    put_arguments(message.site(graph.site), graph.arguments);
    message.send();
}

uint64_t get_element(const Element &element) {
    if (!may_call())
        return 0;
    access(element).nothing().send();
    uint64_t bits = 0;
    receive(&bits, get_element_size(element.tensor.dtype));
    return bits;
}

void set_element(const Element &element, uint64_t bits) {
    if (may_call())
        access(element).number(bits).send();
}

void report_fatal(Site site, int code, const char *format, ...) {
    if (!may_call())
        return;
    has_failed = true;
    va_list values;
    va_start(values, format);
    const std::string text = formatted(format, values);
    va_end(values);
    Message(Tag::FATAL, 3).site(site).signed_number(code).bytes(text).send();
}

void log(const char *level, Site site, const char *format, ...) {
    va_list values;
    va_start(values, format);
    const std::string text = formatted(format, values);
    va_end(values);
    Message(Tag::LOG, 3).site(site).bytes(level).bytes(text).send();
}

} // namespace tmr
