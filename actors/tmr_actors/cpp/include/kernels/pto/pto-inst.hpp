// The tile library, to which its other headers lead. All of it but this has been included already.
#pragma once

#include "tmr/waits.h"

// A kernel may define this macro first, to tell the library its true lane.
#ifdef get_subblockid
template <>
inline int64_t tmr::lane_in_pipes<void>() {
    return get_subblockid();
}
#endif
