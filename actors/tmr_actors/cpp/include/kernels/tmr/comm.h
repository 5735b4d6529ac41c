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
    tmr::copy_global(to.operand, from, staging, adds ? tmr::Mode::ATOMIC : tmr::Mode::WRITE,
                     to.site);
    return {to.site};
}

template <typename... More>
RecordEvent TGET(tmr::First<tmr::Global> to, const tmr::Global &from, More &&...more) {
    return TPUT(to, from, more...);
}

struct AsyncSession {};

struct AsyncEvent {
    bool Wait(const AsyncSession &) const { return true; }
    bool Test(const AsyncSession &) const { return true; }
};

template <typename Tensor>
struct ParallelGroup {
    template <typename... Anything>
    ParallelGroup(const Anything &...) {}

    template <typename... Anything>
    static ParallelGroup Create(const Anything &...) {
        return {};
    }
};

struct AnyOperand {
    template <typename Operand>
    AnyOperand(const Operand &, tmr::Site call = {}) : site(call) {}

    tmr::Site site;
};

// A kernel that reaches one of these falls back.
#define TMR_NOT_FOLLOWED(Result, name, what)                                                       \
    template <auto..., typename... Rest>                                                           \
    Result name(AnyOperand first, const Rest &...) {                                               \
        tmr::give_up(what, first.site);                                                            \
    }

TMR_NOT_FOLLOWED(RecordEvent, TBROADCAST, "a collective transfer")
TMR_NOT_FOLLOWED(RecordEvent, TSCATTER, "a collective transfer")
TMR_NOT_FOLLOWED(RecordEvent, TGATHER, "a collective transfer")
TMR_NOT_FOLLOWED(RecordEvent, TREDUCE, "a collective transfer")
TMR_NOT_FOLLOWED(AsyncEvent, TPUT_ASYNC, "an asynchronous copy")
TMR_NOT_FOLLOWED(AsyncEvent, TGET_ASYNC, "an asynchronous copy")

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
