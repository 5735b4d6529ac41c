// Describes a tensor that a task, or an alloc, is to make.
#pragma once

#include <optional>

#include "site.h"
#include "tensor.h"

struct TensorCreateInfo {
    TensorCreateInfo() = default;
    TensorCreateInfo(const uint32_t sizes[], uint32_t rank, DataType type = DataType::FLOAT32,
                     bool manual = false, tmr::Site site = {});

    uint64_t buffer_size_bytes() const;

#ifndef TMR_HOST_BUILD_GRAPH
    // Every element starts as the value's low bytes.
    template <typename T = uint64_t>
    void set_initial_value(T value) {
        fill_bits = to_u64(value);
    }
#endif

    uint32_t shapes[MAX_TENSOR_DIMS] = {};
    uint32_t ndims = 0;
    DataType dtype = DataType::FLOAT32;
    bool manual_dep = false;
    std::optional<uint64_t> fill_bits;
    tmr::Site declared_at{0, ""}; // so that reports can name the tensor after this variable
};

// Makes `tensor` a row-major view, with no owner, of a buffer that exists already.
void init_tensor_from_create_info(ChipTensor &tensor, const TensorCreateInfo &info, void *address,
                                  uint64_t bytes);
