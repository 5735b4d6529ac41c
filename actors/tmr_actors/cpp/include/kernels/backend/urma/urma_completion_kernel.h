// Copies by URMA, which finds a peer's window through the context's workspace.
#pragma once

#include "platform_comm/comm_context.h"
#include "pto_async_kernel_api.h"

namespace pto2::urma_backend {

// Here the workspace is the context itself.
template <typename Element>
Element *peer_mr_ptr(const uint8_t *workspace, uint32_t rank, uint64_t offset) {
    const auto *context = reinterpret_cast<const CommContext *>(workspace);
    return reinterpret_cast<Element *>(context->windowsIn[rank] + offset);
}

} // namespace pto2::urma_backend
