// What a kernel can ask about the place where it runs.
#pragma once

#include "tmr/observer.h"

inline int32_t get_block_idx(const int64_t *words) {
    return reinterpret_cast<const int32_t *>(words[tmr::BLOCK_WORD])[0];
}

inline int32_t get_block_num(const int64_t *words) {
    return reinterpret_cast<const int32_t *>(words[tmr::BLOCK_WORD])[1];
}

inline int32_t get_sub_block_id(const int64_t *words) {
    return *reinterpret_cast<const int32_t *>(words[tmr::LANE_WORD]);
}

constexpr int DMA_WORKSPACE_SDMA = 0;

inline uint8_t *get_dma_workspace(const int64_t *, int) {
    return reinterpret_cast<uint8_t *>(tmr::DMA_WORKSPACE);
}
