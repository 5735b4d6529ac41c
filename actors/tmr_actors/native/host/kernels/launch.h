// What a unit is given: its words, and the tensors that they point to.
#pragma once

#include <algorithm>
#include <vector>

#include "buffer.h"
#include "tmr/observer.h"
#include "turns.h"

namespace tmr {

// A ChipTensor, as in kernel_include/tensor.h, with its element's size in the padding.
struct alignas(64) Descriptor {
    uint64_t address, size, owner, start_offset;
    uint32_t version, rank, type_and_flags, shape[5];
    uint64_t extent;
    uint32_t strides[5], width;

    // It may say no of a view whose axes interleave.
    bool holds(uint64_t byte) const {
        uint64_t left = (byte - address) / width - start_offset;
        if (byte < address || left >= extent)
            return false;
        uint32_t axes[5] = {0, 1, 2, 3, 4};
        std::stable_sort(axes, axes + rank, [&](int a, int b) { return strides[a] > strides[b]; });
        for (const uint32_t *axis = axes; axis < axes + rank; ++axis)
            left -= std::min<uint64_t>(left / strides[*axis], shape[*axis] - 1) * strides[*axis];
        return left == 0;
    }
};

struct Launch {
    const Library *library;
    Descriptor tensors[BLOCK_WORD];
    int64_t words[WORDS];
    size_t tensor_count, word_count; // of those that its task gave
    uint64_t order;                  // how many tasks were submitted before its own
    int32_t block[2], lane;
    bool may_poll, delays_writes;
    std::vector<Buffer *> arguments;

    bool has_in_a_view(uint64_t byte) const {
        return std::any_of(tensors, tensors + tensor_count,
                           [=](const Descriptor &view) { return view.holds(byte); });
    }
};

} // namespace tmr
