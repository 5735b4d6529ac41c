// Argument lists. As on the device, they keep pointers to their tensors, create-infos and
// dependency arrays, and those are read only when the list is submitted.
#pragma once

#include <stddef.h>
#include <type_traits>

#include "create_info.h"
#include "launch.h"

constexpr int MAX_TENSOR_ARGS = 32;
constexpr int MAX_SCALAR_ARGS = 16;

enum DepFlags : uint8_t { DEP_NONE, DEP_WAIT, DEP_RETAIN };

constexpr DepFlags operator|(DepFlags one, DepFlags other) {
    return static_cast<DepFlags>(+one | +other);
}

namespace tmr {

enum class Use : uint8_t { INPUT, INOUT, OUTPUT_EXISTING, OUTPUT, NO_DEP };

// The type that a scalar had in C++, so that a Python kernel can be given the same value.
enum class ScalarType : uint8_t { UNSIGNED, INT8, INT16, INT32, INT64, BOOL, FLOAT, DOUBLE };

template <typename T>
constexpr ScalarType scalar_type() {
    if (std::is_same_v<T, bool>)
        return ScalarType::BOOL;
    if (std::is_floating_point_v<T>)
        return sizeof(T) == 4 ? ScalarType::FLOAT : ScalarType::DOUBLE;
    if (!std::is_signed_v<T>)
        return ScalarType::UNSIGNED;
    if (sizeof(T) <= 2)
        return sizeof(T) == 1 ? ScalarType::INT8 : ScalarType::INT16;
    return sizeof(T) == 4 ? ScalarType::INT32 : ScalarType::INT64;
}

struct TensorSlot {
    Use use;
    const ChipTensor *tensor;     // null for a new output
    const TensorCreateInfo *info; // only for a new output
};

struct ScalarSlot {
    uint64_t bits;
    ScalarType type;
    // Where it was copied from, which tells a graph that it is forwarded.
    const volatile void *source;
};

struct Dependency {
    PTO2TaskId task;
    bool retains;
};

// A list in storage that belongs to someone else.
template <typename T>
struct Slots {
    T *items;
    int32_t capacity;
    int32_t count = 0;

    const T *begin() const { return items; }
    const T *end() const { return items + count; }
};

template <typename T, typename Wanted>
constexpr bool is_variable_of = std::is_same_v<T, Wanted &> || std::is_same_v<T, const Wanted &>;

// All that an argument list does, whatever its capacity. The first misuse is kept in
// `error_msg`, and becomes a fatal error when the list is submitted.
class ArgumentList {
public:
    ArgumentList(const ArgumentList &) = delete;
    ArgumentList &operator=(const ArgumentList &) = delete;

    const ChipTensor &tensor(int32_t index) const;
    const uint64_t &scalar(int32_t index) const;
    int32_t tensor_count() const { return tensor_slots.count; }
    int32_t scalar_count() const { return scalar_slots.count; }

    template <typename... Tensors>
    void add_input(Tensors &&...tensors) {
        add_tensors<Tensors...>(Use::INPUT, tensors...);
    }

    template <typename... Tensors>
    void add_inout(Tensors &&...tensors) {
        add_tensors<Tensors...>(Use::INOUT, tensors...);
    }

    template <typename... Tensors>
    void add_no_dep(Tensors &&...tensors) {
        add_tensors<Tensors...>(Use::NO_DEP, tensors...);
    }

    // Create-infos make new tensors. Tensors that exist are written without being read.
    template <typename... Outputs>
    void add_output(Outputs &&...outputs) {
        if constexpr ((is_variable_of<Outputs, TensorCreateInfo> && ...))
            (push_tensor({Use::OUTPUT, nullptr, &outputs}), ...);
        else
            add_tensors<Outputs...>(Use::OUTPUT_EXISTING, outputs...);
    }

    template <typename... Values>
    void add_scalar(const Values &...values) {
        (add_one_scalar(values, &values), ...);
    }

    void add_scalars(const uint64_t *values, int count);
    void add_scalars_i32(const int32_t *values, int count);
    void copy_scalars_from(const ArgumentList &other, int first, int count);

    // A count of 0 clears them.
    void set_dependencies(const PTO2TaskId *tasks, uint32_t count);
    void set_dependencies_with_kinds(const PTO2TaskId *tasks, const DepFlags *kinds,
                                     uint32_t count);

    template <typename... Tasks>
    void add_dep(const Tasks &...tasks) {
        (push_dependency({tasks, true}), ...);
    }

#ifndef TMR_HOST_BUILD_GRAPH
    template <typename... Tasks>
    void add_dep_wait(const Tasks &...tasks) {
        (push_dependency({tasks, false}), ...);
    }
#endif

    void set_predicate(const CoreTaskPredicate &condition);
    void set_allow_early_resolve(bool allowed = true) { early_resolve = allowed; }
    void set_error(const char *message);

    // These forget everything but `launch_spec`. The second keeps an error too.
    void reset();
    void clear();

    // These two are for the device's diagnostics.
    template <typename... Anything>
    void dump(const Anything &...) {}
    void set_task_timing_slot(int32_t slot);

    LaunchSpec launch_spec;
    bool has_error = false;
    const char *error_msg = nullptr;

    // The rest is for the emulator to read.
    Slots<TensorSlot> tensor_slots;
    Slots<ScalarSlot> scalar_slots;
    Slots<Dependency> added_dependencies;
    const PTO2TaskId *dependency_array = nullptr;
    const DepFlags *dependency_kinds = nullptr; // without them, each waits and retains
    uint32_t dependency_count = 0;
    CoreTaskPredicate predicate;
    ChipTensor predicate_operand;
    bool early_resolve = false;

    void push_tensor(TensorSlot slot);
    void push_scalar(ScalarSlot slot);

protected:
    ArgumentList(Slots<TensorSlot> tensors, Slots<ScalarSlot> scalars, Slots<Dependency> added);

private:
    void push_dependency(Dependency dependency);

    template <typename... Given, typename... Tensors>
    void add_tensors(Use use, const Tensors &...tensors) {
        static_assert((is_variable_of<Given, ChipTensor> && ...),
                      "an argument list keeps pointers, so it takes variables: either all "
                      "ChipTensors or, for add_output, all TensorCreateInfos");
        (push_tensor({use, &tensors, nullptr}), ...);
    }

    template <typename T>
    void add_one_scalar(T value, const volatile void *source) {
        static_assert(std::is_arithmetic_v<T> || std::is_enum_v<T>, "add_scalar takes numbers");
        push_scalar({to_u64(value), scalar_type<T>(), source});
    }
};

template <int TENSORS, int SCALARS, int DEPENDENCIES>
class Arguments : public ArgumentList {
public:
    Arguments() : ArgumentList({tensors_, TENSORS}, {scalars_, SCALARS}, {added_, DEPENDENCIES}) {}

private:
    TensorSlot tensors_[TENSORS];
    ScalarSlot scalars_[SCALARS];
    Dependency added_[DEPENDENCIES];
};

} // namespace tmr

using CoreTaskArgs = tmr::Arguments<MAX_TENSOR_ARGS, MAX_SCALAR_ARGS, 64>;
using ChipTaskArgs = tmr::Arguments<256, 128, 1>;
using GraphTaskArgs = tmr::Arguments<128, 64, 1>;

template <size_t MOST = 16>
class CoreTaskArgsWithDeps : public CoreTaskArgs {
public:
    CoreTaskArgsWithDeps() { added_dependencies = {own_, static_cast<int32_t>(MOST)}; }

private:
    tmr::Dependency own_[MOST];
};
