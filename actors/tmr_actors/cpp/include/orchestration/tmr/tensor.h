// Tensors: descriptors of strided views. Orchestrations read and assign their fields freely.
#pragma once

#include <string>

#include "diagnostics.h"
#include "task_id.h"
#include "values.h"

constexpr int MAX_TENSOR_DIMS = 5;

struct ChipTensor {
    struct Buffer {
        uint64_t addr; // the buffer's identity
        uint64_t size; // in bytes
    };

    // One dialect has no strides. It transposes by clearing this and swapping the last two sizes,
    // so clearing it swaps their strides.
    struct LayoutFlip {
        operator bool() const { return true; }
        void operator=(bool is_unflipped);
    };

    Buffer buffer{};
    PTO2TaskId owner_task_id = PTO2TaskId::invalid();
    uint64_t start_offset = 0; // in elements, as shapes and strides are
    int32_t version = 0;
    uint32_t ndims = 0;
    DataType dtype = DataType::FLOAT32;
    bool manual_dep = false;
    bool is_contiguous = true;
    LayoutFlip is_raw_eq_shapes{};
    uint32_t shapes[MAX_TENSOR_DIMS] = {};
    uint32_t strides[MAX_TENSOR_DIMS] = {};
    uint32_t raw_shapes[MAX_TENSOR_DIMS] = {}; // which that dialect assigns, and nothing reads

    // Some dialects get a wrapper from `args.tensor(i)` and some get the tensor. This serves both.
    const ChipTensor &ref() const { return *this; }

    uint64_t numel() const;
    uint64_t nbytes() const { return numel() * get_element_size(dtype); }

    uint64_t extent_elem() const; // from its first element to just past its last
    std::string dump() const;

    // The start of the buffer, whatever `start_offset` is.
    template <typename T>
    T *data_as() const {
        return reinterpret_cast<T *>(buffer.addr);
    }

    // A view that is not possible throws AssertionError. No view inherits `manual_dep`.
    ChipTensor view(const uint32_t sizes[], const uint32_t offsets[], bool manual = false) const;
    ChipTensor reshape(const uint32_t sizes[], uint32_t rank, bool manual = false) const;
    ChipTensor transpose(uint32_t a, uint32_t b, bool manual = false) const;
    ChipTensor permute(const uint32_t order[], bool manual = false) const;
    ChipTensor slice(uint32_t axis, uint32_t start, uint32_t end, uint32_t step = 1,
                     bool manual = false) const;
};

ChipTensor make_tensor_external(void *address, const uint32_t sizes[], uint32_t rank,
                                DataType type = DataType::FLOAT32, bool manual = false,
                                int32_t version = 0);
ChipTensor make_tensor_strided(void *address, const uint32_t sizes[], const uint32_t steps[],
                               uint32_t rank, DataType type = DataType::FLOAT32,
                               bool manual = false, int32_t version = 0);
