// Copies from one global tensor to another, which may be on another chip.
#pragma once

#include "tmr/instructions.h"

namespace pto {

namespace comm {

enum class ReduceOp { Sum, Max, Min };
enum class DmaEngine { SDMA, URMA, RDMA };

template <AtomicType ATOMIC = AtomicType::AtomicNone, typename... More>
RecordEvent TPUT(tmr::First<tmr::Global> to, const tmr::Global &from, const tmr::Local &staging,
                 More &&...more) {
    bool adds = ATOMIC == AtomicType::AtomicAdd;
    [[maybe_unused]] const auto take = [&]<typename T>(T &operand) {
        if constexpr (std::is_base_of_v<tmr::Local, T>)
            tmr::stage_in(operand, to.site);
        else if constexpr (std::is_base_of_v<AnyEvent, T>)
            operand.Wait(to.site);
        else
            adds = operand == AtomicType::AtomicAdd;
    };
    (take(more), ...);
    tmr::copy_global(to.operand, from, staging,
                     adds ? tmr::Combining::ATOMIC_SUM : tmr::Combining::NONE, to.site);
    return {to.site};
}

template <typename... More>
RecordEvent TGET(tmr::First<tmr::Global> to, const tmr::Global &from, More &&...more) {
    return TPUT(to, from, more...);
}

struct AsyncSession {
    bool valid = true;
};

namespace sdma {
struct SdmaBaseConfig {
    uint64_t block_bytes, comm_block_offset;
    uint32_t queue_num;
};
} // namespace sdma

// A session needs no setting up here.
template <DmaEngine = DmaEngine::SDMA, typename... Anything>
bool BuildAsyncSession(const Anything &...) {
    return true;
}

struct AsyncEvent {
    uint64_t copy = 0;

    bool valid() const { return true; }
    bool Wait(const AsyncSession &) const { return tmr::await_copy(copy), true; }
    bool Test(const AsyncSession &session) const { return Wait(session); }
};

template <DmaEngine = DmaEngine::SDMA>
AsyncEvent TPUT_ASYNC(tmr::First<tmr::Global> to, const tmr::Global &from, const AsyncSession &,
                      const auto &...) {
    return {tmr::start_copy(to.operand, from, to.site)};
}

template <DmaEngine = DmaEngine::SDMA>
AsyncEvent TGET_ASYNC(tmr::First<tmr::Global> to, const tmr::Global &from, const AsyncSession &,
                      const auto &...) {
    return {tmr::start_copy(to.operand, from, to.site)};
}

// One global for each rank.
struct AnyGroup {
    const char *first;
    size_t step;
    int size, root;

    const tmr::Global &of(int rank) const {
        return *reinterpret_cast<const tmr::Global *>(first + rank * step);
    }
};

template <typename Tensor>
struct ParallelGroup : AnyGroup {
    ParallelGroup(Tensor *tensors = nullptr, int count = 0, int root_rank = 0)
        : AnyGroup{reinterpret_cast<const char *>(tensors), sizeof(Tensor), count, root_rank} {}

    static ParallelGroup Create(Tensor *tensors, int count, int root_rank) {
        return {tensors, count, root_rank};
    }

    int GetSize() const { return size; }
    int GetRootIdx() const { return root; }
    const Tensor &operator[](int rank) const { return static_cast<const Tensor &>(of(rank)); }
};

// Only the root calls a collective. It is a copy to each rank's global, or from each.

// The rows of `whole` that are those of one rank.
inline tmr::Global share_of(tmr::Global whole, const AnyGroup &group, int rank) {
    whole.shape[3] = group.of(rank).shape[3];
    whole.address += rank * whole.shape[3] * whole.strides[3] * whole.width;
    return whole;
}

// Takes a collective's further operands, and gives its way of reducing.
template <typename... More>
tmr::Combining take_rest(tmr::Site site, More &...more) {
    auto combining = tmr::Combining::SUM;
    [[maybe_unused]] const auto take = [&]<typename T>(T &operand) {
        if constexpr (std::is_base_of_v<tmr::Local, T>)
            tmr::stage_in(operand, site);
        else if constexpr (std::is_base_of_v<AnyEvent, T>)
            operand.Wait(site);
        else if (operand != ReduceOp::Sum)
            combining =
                operand == ReduceOp::Max ? tmr::Combining::MAXIMUM : tmr::Combining::MINIMUM;
    };
    (take(more), ...);
    return combining;
}

#define TMR_COLLECTIVE(name, to, from, reduces)                                                    \
    RecordEvent name(tmr::First<AnyGroup> first, const tmr::Global &own,                           \
                     const tmr::Local &staging, auto &&...more) {                                  \
        const AnyGroup &group = first.operand;                                                     \
        const tmr::Combining combining = take_rest(first.site, more...);                           \
        for (int rank = 0; rank < group.size; ++rank) {                                            \
            tmr::copy_global(to, from, staging, reduces &&rank ? combining : tmr::Combining::NONE, \
                             first.site);                                                          \
        }                                                                                          \
        return {first.site};                                                                       \
    }

TMR_COLLECTIVE(TBROADCAST, group.of(rank), own, false)
TMR_COLLECTIVE(TSCATTER, group.of(rank), share_of(own, group, rank), false)
TMR_COLLECTIVE(TGATHER, share_of(own, group, rank), group.of(rank), false)
TMR_COLLECTIVE(TREDUCE, own, group.of(rank), true)

} // namespace comm

// A prefetch changes nothing that a program can see.
struct PrefetchAsyncContext {
    explicit PrefetchAsyncContext(const void *) {}

    const comm::AsyncSession &GetSession() const { return session; }

    comm::AsyncSession session;
};

template <typename... Events>
comm::AsyncEvent TPREFETCH_ASYNC(const tmr::Global &, const PrefetchAsyncContext &,
                                 Events &...events) {
    TSYNC(events...);
    return {};
}

} // namespace pto
