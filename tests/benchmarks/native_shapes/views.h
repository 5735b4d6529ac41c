#pragma once

#include "intrinsic.h"
#include "tensor.h"

inline const ChipTensor &view_of(int64_t *words) {
    return *reinterpret_cast<ChipTensor *>(words[0]);
}

// Where the first argument has `index` on its first axis.
inline float *row_of(int64_t *words, int64_t index) {
    const ChipTensor &view = view_of(words);
    return reinterpret_cast<float *>(view.buffer.addr) + view.start_offset +
           index * view.strides[0];
}

inline void increment_row(int64_t *words, int64_t index) {
    float *row = row_of(words, index);
    const uint64_t length = view_of(words).numel() / view_of(words).shapes[0];
    for (uint64_t place = 0; place < length; ++place)
        row[place] += 1;
    dcci(row, ENTIRE_DATA_CACHE);
}
