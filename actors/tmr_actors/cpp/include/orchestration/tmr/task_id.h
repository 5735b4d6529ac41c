// Task ids: a ring, and a count within it.
#pragma once

#include <stdint.h>

struct PTO2TaskId {
    uint64_t raw;

    static constexpr PTO2TaskId invalid() { return {~uint64_t{0}}; }
    static constexpr PTO2TaskId make(uint8_t ring, uint32_t local) {
        return {uint64_t{ring} << 32 | local};
    }

    constexpr bool is_valid() const { return raw != invalid().raw; }
    constexpr bool is_invalid() const { return !is_valid(); }
    constexpr uint8_t ring() const { return static_cast<uint8_t>(raw >> 32); }
    constexpr uint32_t local() const { return static_cast<uint32_t>(raw); }
    constexpr bool operator==(const PTO2TaskId &other) const { return raw == other.raw; }
    constexpr bool operator!=(const PTO2TaskId &other) const { return raw != other.raw; }
};
