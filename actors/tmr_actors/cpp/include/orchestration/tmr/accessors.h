// Reading and writing one element from the orchestration. Values are copied as low bytes, and are
// never converted. Indices that are not given count as 0.
#pragma once

#include "site.h"
#include "tensor.h"

namespace tmr {

struct Element {
    const ChipTensor &tensor;
    uint32_t rank;
    const uint32_t *index;
    const PTO2TaskId *deps;
    uint32_t dep_count;
    Site site;
};

uint64_t get_element(const Element &element);
void set_element(const Element &element, uint64_t bits);

} // namespace tmr

#ifndef TMR_HOST_BUILD_GRAPH

// Each also waits for `deps`, which is how it can wait for a task of a manual scope.
template <typename T = uint64_t>
T get_tensor_data(const ChipTensor &tensor, uint32_t rank, const uint32_t index[],
                  const PTO2TaskId *deps = nullptr, uint32_t dep_count = 0, tmr::Site site = {}) {
    return from_u64<T>(tmr::get_element({tensor, rank, index, deps, dep_count, site}));
}

template <typename T = uint64_t>
void set_tensor_data(const ChipTensor &tensor, uint32_t rank, const uint32_t index[], T value,
                     const PTO2TaskId *deps = nullptr, uint32_t dep_count = 0,
                     tmr::Site site = {}) {
    tmr::set_element({tensor, rank, index, deps, dep_count, site}, to_u64(value));
}

#else

template <typename T = uint64_t>
T get_tensor_data(const ChipTensor &tensor, uint32_t rank, const uint32_t index[],
                  tmr::Site site = {}) {
    return from_u64<T>(tmr::get_element({tensor, rank, index, nullptr, 0, site}));
}

template <typename T = uint64_t>
void set_tensor_data(const ChipTensor &tensor, uint32_t rank, const uint32_t index[], T value,
                     tmr::Site site = {}) {
    tmr::set_element({tensor, rank, index, nullptr, 0, site}, to_u64(value));
}

// Compilers quote a deleted function's line, so the reason is on it.
// clang-format off
template <typename T = uint64_t>
T get_tensor_data(const ChipTensor &, uint32_t, const uint32_t[], const PTO2TaskId *, uint32_t = 0) = delete; // host_build_graph cannot wait for deps
template <typename T = uint64_t>
void set_tensor_data(const ChipTensor &, uint32_t, const uint32_t[], T, const PTO2TaskId *, uint32_t = 0) = delete; // host_build_graph cannot wait for deps
// clang-format on

#endif
