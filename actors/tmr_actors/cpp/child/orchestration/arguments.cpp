// Filling argument lists.
#include "tmr/arguments.h"

#include <algorithm>

#include "calls.h"
#include "hooks.h"

namespace tmr {

ArgumentList::ArgumentList(Slots<TensorSlot> tensors, Slots<ScalarSlot> scalars,
                           Slots<Dependency> added)
    : tensor_slots(tensors), scalar_slots(scalars), added_dependencies(added) {}

const ChipTensor &ArgumentList::tensor(int32_t index) const {
    require(0 <= index && index < tensor_count(),
            "the arguments have no tensor of this index, %lld: they have %lld", index,
            tensor_count());
    require(tensor_slots.items[index].tensor, "this argument is a create-info, not yet a tensor");
    return *tensor_slots.items[index].tensor;
}

const uint64_t &ArgumentList::scalar(int32_t index) const {
    require(0 <= index && index < scalar_count(),
            "the arguments have no scalar of this index, %lld: they have %lld", index,
            scalar_count());
    return scalar_slots.items[index].bits;
}

void ArgumentList::push_tensor(TensorSlot slot) {
    if (scalar_slots.count)
        set_error("a tensor was added after a scalar: all tensors come first");
    else if (tensor_slots.count == tensor_slots.capacity)
        set_error("more tensors were added than the argument list holds");
    else
        tensor_slots.items[tensor_slots.count++] = slot;
}

void ArgumentList::push_scalar(ScalarSlot slot) {
    if (scalar_slots.count == scalar_slots.capacity)
        set_error("more scalars were added than the argument list holds");
    else
        scalar_slots.items[scalar_slots.count++] = slot;
}

void ArgumentList::push_dependency(Dependency dependency) {
    if (added_dependencies.count == added_dependencies.capacity)
        set_error("add_dep was given more tasks than the argument list holds");
    else
        added_dependencies.items[added_dependencies.count++] = dependency;
}

// The values of these two may lie in a tensor.
void ArgumentList::add_scalars(const uint64_t *values, int count) {
    before_load(values, std::max(count, 0) * sizeof *values, nullptr);
    for (int place = 0; place < count; ++place)
        add_scalar(values[place]);
}

void ArgumentList::add_scalars_i32(const int32_t *values, int count) {
    before_load(values, std::max(count, 0) * sizeof *values, nullptr);
    for (int place = 0; place < count; ++place)
        add_scalar(values[place]);
}

void ArgumentList::copy_scalars_from(const ArgumentList &other, int first, int count) {
    if (first < 0 || count < 0 || count > other.scalar_count() - first)
        return set_error("copy_scalars_from names scalars that the other list does not have");
    for (int place = first; place < first + count; ++place) {
        const ScalarSlot &slot = other.scalar_slots.items[place];
        push_scalar({slot.bits, slot.type, &slot.bits});
    }
}

void ArgumentList::set_dependencies(const PTO2TaskId *tasks, uint32_t count) {
    if (count && !tasks)
        return set_error("set_dependencies was given a null array");
    if (count && dependency_count)
        return set_error("set_dependencies was called twice: pass all the tasks in one array");
    dependency_array = tasks;
    dependency_kinds = nullptr;
    dependency_count = count;
}

void ArgumentList::set_dependencies_with_kinds(const PTO2TaskId *tasks, const DepFlags *kinds,
                                               uint32_t count) {
    if (count && !kinds)
        return set_error("set_dependencies_with_kinds was given a null array");
    set_dependencies(tasks, count);
    dependency_kinds = kinds;
}

void ArgumentList::set_predicate(const CoreTaskPredicate &condition) {
    predicate = condition;
    if (condition.operand.tensor)
        predicate_operand = *condition.operand.tensor;
    else if (condition.op != PredicateOp::NONE)
        set_error("the predicate has no operand.tensor");
}

void ArgumentList::set_task_timing_slot(int32_t slot) {
    if (chip.is_device && (slot < 0 || slot > 15))
        set_error("set_task_timing_slot takes a slot from 0 to 15");
}

void ArgumentList::set_error(const char *message) {
    if (!has_error)
        error_msg = message;
    has_error = true;
}

void ArgumentList::clear() {
    tensor_slots.count = scalar_slots.count = added_dependencies.count = 0;
    dependency_count = 0;
    predicate = {};
    early_resolve = false;
}

void ArgumentList::reset() {
    clear();
    has_error = false;
    error_msg = nullptr;
}

} // namespace tmr
