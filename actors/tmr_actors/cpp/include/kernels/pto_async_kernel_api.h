// Notifications. Deferred completion is left out, so a kernel that uses it does not compile.
#pragma once

#include "tmr/waits.h"

inline void send_notification(volatile void *address, int32_t value, pto::comm::NotifyOp op,
                              tmr::Site site = {}) {
    auto *cell = static_cast<int32_t *>(const_cast<void *>(address));
    pto::comm::TNOTIFY(pto::comm::Signal(cell), value, op, site);
}
