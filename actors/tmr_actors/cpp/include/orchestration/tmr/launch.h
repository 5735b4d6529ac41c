// How a task is launched: on which lanes, as how many blocks, and under what condition.
#pragma once

#include "tensor.h"

constexpr int32_t INVALID_KERNEL_ID = -1;

struct MixedKernels {
    int32_t aic_kernel_id = INVALID_KERNEL_ID;
    int32_t aiv0_kernel_id = INVALID_KERNEL_ID;
    int32_t aiv1_kernel_id = INVALID_KERNEL_ID;
};

enum class PredicateOp : uint8_t { NONE, EQ, NE, GT, LT, GE, LE };

struct CoreTaskPredicate {
    struct Operand {
        const ChipTensor *tensor = nullptr;
        uint32_t ndims = 0;
        uint32_t indices[MAX_TENSOR_DIMS] = {};
    };

    Operand operand;
    PredicateOp op = PredicateOp::NONE;
    int64_t target = 0;
};

namespace tmr {

// The count has two spellings. Both are offered, unless the source asks which one exists.
struct LaunchSpec {
#ifndef TMR_ONLY_CORE_NUM
    void set_block_num(int16_t count) { blocks = count; }
    int16_t block_num() const { return blocks; }
#endif
#ifndef TMR_ONLY_BLOCK_NUM
    void set_core_num(int16_t count) { blocks = count; }
    int16_t core_num() const { return blocks; }
#endif
    void set_require_sync_start(bool required) { sync_start = required; }
    bool require_sync_start() const { return sync_start; }

    int16_t blocks = 1;
    bool sync_start = false;
};

} // namespace tmr

// Sources test this macro to learn that the count is spelt set_core_num.
#ifdef TMR_ONLY_CORE_NUM
#define SRC_A5_RUNTIME_TENSORMAP_AND_RINGBUFFER_RUNTIME_PTO_TYPES_H_
#endif
