// Ways for each rank to put its x in the next one's inbox, and then its own inbox in y.
#include <pto/pto-inst.hpp>

#include "platform_comm/comm_context.h"
#include "pto/comm/pto_comm_inst.hpp"
#include "pto_async_kernel_api.h"
#include "tensor.h"

using namespace pto;

enum Case {
    TAKE,
    PUT,
    GET,
    SCALARS,
    ASYNCHRONOUS,
    DEFERRED,
    BROADCAST,
    REDUCE,
    TO_NO_RANK,
    PAST_THE_WINDOW,
    CONDITIONS,
    NULL_CONDITION,
};

// What a case leaves out.
enum Flaw { NO_BARRIER = 1, NO_FENCE, NO_WAIT };

using Row = GlobalTensor<int32_t, Shape<1, 1, 1, 1, 16>, Stride<16, 16, 16, 16, 1>>;
using Values = Tile<TileType::Vec, int32_t, 1, 16>;

static int32_t *elements(int64_t word) {
    const auto *tensor = reinterpret_cast<ChipTensor *>(word);
    return reinterpret_cast<int32_t *>(tensor->buffer.addr) + tensor->start_offset;
}

extern "C" void kernel_entry(int64_t *words) {
    int32_t *x = elements(words[0]), *y = elements(words[1]);
    int32_t *inbox = elements(words[2]), *arrived = elements(words[3]);
    const auto *context = reinterpret_cast<const CommContext *>(words[5]);
    const int64_t how = words[4], rank = words[6], flaw = words[7], ranks = context->rankNum;
    const int64_t next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    const auto at = [&](int64_t peer, int32_t *own) {
        const uint64_t distance = context->windowsIn[peer] - context->windowsIn[rank];
        return reinterpret_cast<int32_t *>(reinterpret_cast<uint64_t>(own) + distance);
    };
    const auto publish = [&](int64_t peer) {
        if (flaw != NO_BARRIER)
            pipe_barrier(PIPE_ALL);
        if (flaw != NO_FENCE)
            dsb(DSB_DDR);
        send_notification(at(peer, arrived), 1, comm::NotifyOp::AtomicAdd);
    };
    const auto await = [&](int32_t count) {
        if (flaw != NO_WAIT)
            comm::TWAIT(comm::Signal(arrived), count, comm::WaitCmp::GE); // wait
    };
    Values tile;
    TASSIGN(tile, 0);
    const auto copy = [&](int32_t *to, int32_t *from) {
        comm::TPUT(Row(to), Row(from), tile); // copy
    };
    Row inboxes[] = {Row(at(0, inbox)), Row(at(1, inbox))};
    const comm::ParallelGroup<Row> both(inboxes, 2, 0);

    if (how == PUT || how == TO_NO_RANK || how == PAST_THE_WINDOW) {
        copy(at(how == TO_NO_RANK ? ranks : next, inbox) + (how == PAST_THE_WINDOW) * 64, x);
        publish(next), await(1);
    } else if (how == GET) {
        copy(inbox, x), publish(next), await(1);
        inbox = at(previous, inbox);
    } else if (how == SCALARS) {
        for (int n = 0; n < 16; ++n)
            at(next, inbox)[n] = x[n];
        dcci(at(next, inbox), SINGLE_CACHE_LINE), publish(next), await(1);
    } else if (how == ASYNCHRONOUS) {
        const comm::AsyncSession session;
        const auto event = comm::TPUT_ASYNC(Row(at(next, inbox)), Row(x), session);
        if (flaw != NO_BARRIER)
            event.Wait(session);
        pipe_barrier(PIPE_ALL), publish(next), await(1);
    } else if (how == DEFERRED) {
        copy(at(next, inbox), x), publish(next);
        if (flaw != NO_WAIT)
            save_expected_notification_counter(get_async_ctx(words), arrived, 1);
        return;
    } else if (how == BROADCAST) {
        if (rank == 0)
            comm::TBROADCAST(both, Row(x), tile), publish(0), publish(1);
        await(1);
    } else if (how == REDUCE) {
        copy(inbox, x), publish(0), publish(1), await(2);
        comm::TREDUCE(both, Row(y), tile, comm::ReduceOp::Sum), pipe_barrier(PIPE_ALL);
        return;
    } else if (how == CONDITIONS || how == NULL_CONDITION) {
        for (int n = 0; n < flaw; ++n) {
            const int32_t *counter = how == CONDITIONS ? arrived : nullptr;
            save_expected_notification_counter(get_async_ctx(words), counter, 1); // condition
        }
        return;
    }
    pipe_barrier(PIPE_ALL), copy(y, inbox), pipe_barrier(PIPE_ALL);
}
