// Element types, and the 64-bit words in which scalars travel.
#pragma once

#include <stdint.h>
#include <string.h>
#include <type_traits>

enum class DataType : uint8_t {
    FLOAT32,
    FLOAT16,
    INT32,
    INT16,
    INT8,
    UINT8,
    BFLOAT16,
    INT64,
    UINT64,
    UINT16,
    UINT32,
    BOOL,
    FP8E4M3FN,
    FP8E8M0,
    FP4E2M1, // a pair of values; shapes count pairs
    FP8E5M2,
};

uint64_t get_element_size(DataType type);
const char *get_dtype_name(DataType type);

// These two copy the low bytes. They never convert a value.
template <typename T>
uint64_t to_u64(T value) {
    static_assert(sizeof(T) <= sizeof(uint64_t) && std::is_trivially_copyable_v<T>);
    uint64_t word = 0;
    memcpy(&word, &value, sizeof value);
    return word;
}

template <typename T>
T from_u64(uint64_t word) {
    static_assert(sizeof(T) <= sizeof(uint64_t) && std::is_trivially_copyable_v<T>);
    T value;
    memcpy(static_cast<void *>(&value), &word, sizeof value);
    return value;
}
