// Each rank has a cell for each other one, as in simpler's collectives.
#include <pto/pto-inst.hpp>

#include "platform_comm/comm_context.h"
#include "tensor.h"

using namespace pto::comm;

extern "C" void kernel_entry(int64_t *words) {
    const auto *context = reinterpret_cast<const CommContext *>(words[2]);
    const uint64_t own = reinterpret_cast<ChipTensor *>(words[1])->buffer.addr;
    const auto cell = [&](uint32_t holder, uint32_t sender) {
        const uint64_t cells =
            own - context->windowsIn[context->rankId] + context->windowsIn[holder];
        return Signal(reinterpret_cast<int32_t *>(cells) + sender);
    };
    for (uint32_t peer = 0; peer < context->rankNum; ++peer)
        TNOTIFY(cell(peer, context->rankId), 1, NotifyOp::AtomicAdd);
    for (uint32_t peer = 0; peer < context->rankNum; ++peer)
        TWAIT(cell(context->rankId, peer), 1, WaitCmp::GE);
}
