// Notifications, and deferred completion: conditions that must hold before a task completes.
#pragma once

#include "intrinsic.h"
#include "tmr/waits.h"

inline void send_notification(volatile void *address, int32_t value, pto::comm::NotifyOp op,
                              tmr::Site site = {}) {
    auto *cell = static_cast<int32_t *>(const_cast<void *>(address));
    pto::comm::TNOTIFY({pto::comm::Signal(cell), site}, value, op);
}

constexpr int32_t MAX_COMPLETIONS_PER_TASK = 64;
constexpr uint32_t COMPLETION_ENGINE_SDMA = 0, COMPLETION_ENGINE_URMA = 2;
constexpr int32_t COMPLETION_TYPE_COUNTER = 0;
constexpr int32_t PTO2_ERROR_ASYNC_COMPLETION_INVALID = 101, PTO2_ERROR_ASYNC_WAIT_OVERFLOW = 102,
                  PTO2_ERROR_ASYNC_REGISTRATION_FAILED = 103;
constexpr int SDMA_SCRATCH_ALIGNMENT = 256;

// A unit has one, which its host keeps.
struct AsyncCtx {};

inline AsyncCtx get_async_ctx(const int64_t *) { return {}; }
inline bool async_ctx_is_deferred(const AsyncCtx &) { return true; }

struct CompletionToken {
    uint64_t addr;
    uint32_t expected_value, engine;
    int32_t completion_type;
    uint64_t backend_cookie;
};

inline bool register_completion_condition(const AsyncCtx &, const CompletionToken &token,
                                          tmr::Site site = {}) {
    const bool is_counter = token.completion_type == COMPLETION_TYPE_COUNTER;
    tmr::defer_to_counter(token.addr, token.expected_value, is_counter, site);
    return true;
}

inline void save_expected_notification_counter(const AsyncCtx &, const volatile void *counter,
                                               uint32_t at_least, tmr::Site site = {}) {
    tmr::defer_to_counter(reinterpret_cast<uint64_t>(counter), at_least, true, site);
}

namespace tmr {

struct CopyRequest {
    Global to, from;
    bool has_workspace;
};

} // namespace tmr

tmr::CopyRequest SdmaTget(const tmr::Global &to, const tmr::Global &from, const auto &,
                          const volatile void *workspace, const auto &...) {
    return {to, from, workspace != nullptr};
}

tmr::CopyRequest SdmaTput(const auto &...operands) { return SdmaTget(operands...); }

tmr::CopyRequest UrmaTget(const tmr::Global &to, const tmr::Global &from,
                          const volatile void *workspace, const auto &...) {
    return {to, from, workspace != nullptr};
}

tmr::CopyRequest UrmaTput(const auto &...operands) { return UrmaTget(operands...); }

inline bool send_request_entry(const AsyncCtx &, const tmr::CopyRequest &copy,
                               tmr::Site site = {}) {
    tmr::defer_to_copy(copy.to, copy.from, copy.has_workspace, site);
    return true;
}

namespace pto2::detail {

inline void defer_error(const AsyncCtx &, int32_t code, tmr::Site site = {}) {
    tmr::fail_deferral(code, site);
}

inline void defer_flush(const AsyncCtx &) {}

} // namespace pto2::detail
