// Waits until the core's stores have finished.
#pragma once

#include "tmr/builtins.h"

inline void pipe_sync(tmr::Site site = {}) {
#ifdef __DAV_CUBE__
    constexpr pipe_t STORES = PIPE_FIX;
#else
    constexpr pipe_t STORES = PIPE_MTE3;
#endif
    set_flag(STORES, PIPE_S, EVENT_ID7, site);
    wait_flag(STORES, PIPE_S, EVENT_ID7, site);
}
