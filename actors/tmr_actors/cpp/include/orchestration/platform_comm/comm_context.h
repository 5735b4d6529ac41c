// What a chip knows of the other chips in its communication domain.
#pragma once

#include <stdint.h>

struct CommContext {
    uint64_t workSpace, workSpaceSize;
    uint32_t rankId, rankNum;
    uint64_t winSize;
    uint64_t windowsIn[64], windowsOut[64];
};
