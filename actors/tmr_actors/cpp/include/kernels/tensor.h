// A tensor as a kernel gets it. Its layout is the device's, since kernels are handed raw words.
#pragma once

#include "tmr/values.h"

struct alignas(64) ChipTensor {
    struct Buffer {
        uint64_t addr;
        uint64_t size; // in bytes
    };

    Buffer buffer;
    uint64_t owner_task_id;
    uint64_t start_offset; // in elements, as shapes and strides are
    int32_t version;
    uint32_t ndims;
    DataType dtype;
    bool manual_dep;
    bool is_contiguous;
    uint8_t address_space;
    uint32_t shapes[5];
    uint64_t extent_elem_cache;
    uint32_t strides[5];

    uint64_t numel() const {
        uint64_t count = ndims ? 1 : 0;
        for (uint32_t axis = 0; axis < ndims; ++axis)
            count *= shapes[axis];
        return count;
    }
};

static_assert(sizeof(ChipTensor) == 128);

using Tensor = ChipTensor; // its older name
