// The device's element types. Scalar code really runs, so the 16-bit floats round as they should.
#pragma once

#include <stdint.h>

namespace tmr {

constexpr uint32_t bits_of(float value) { return __builtin_bit_cast(uint32_t, value); }
constexpr float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }

// Drops the lowest `count` bits, rounding to the nearest, and to even on a tie.
constexpr uint32_t rounded(uint32_t bits, int count) {
    return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

struct BrainFormat {
    static constexpr uint16_t encode(float value) {
        return value != value ? 0x7fc0 : static_cast<uint16_t>(rounded(bits_of(value), 16));
    }
    static constexpr float decode(uint16_t bits) { return float_of(uint32_t{bits} << 16); }
};

struct HalfFormat {
    static constexpr uint32_t SIGN = 0x8000, ENDLESS = 0x7c00, NOT_A_NUMBER = 0x7e00;
    static constexpr float REBIAS = 0x1p112f; // between the two formats' exponents

    static constexpr uint16_t encode(float value) {
        const uint32_t sign = bits_of(value) >> 16 & SIGN;
        const float size = sign ? -value : value;
        uint32_t rest = size != size ? NOT_A_NUMBER : ENDLESS;
        if (size < 0x1p-14f) // at 0.5, a float's last bit is worth the least half
            rest = bits_of(size + 0.5f) - bits_of(0.5f);
        else if (size < 0x1p16f)
            rest = rounded(bits_of(size / REBIAS), 13);
        return static_cast<uint16_t>(sign | rest);
    }

    static constexpr float decode(uint16_t bits) {
        const uint32_t widened = (bits & SIGN) << 16 | (bits & ~SIGN) << 13;
        return (bits & ENDLESS) == ENDLESS ? float_of(widened | 0x7f800000)
                                           : float_of(widened) * REBIAS;
    }
};

template <typename Format>
struct ShortFloat {
    ShortFloat() = default;
    constexpr ShortFloat(float value) : bits(Format::encode(value)) {}
    constexpr operator float() const { return Format::decode(bits); }

    ShortFloat &operator+=(float other) { return *this = *this + other; }
    ShortFloat &operator-=(float other) { return *this = *this - other; }
    ShortFloat &operator*=(float other) { return *this = *this * other; }
    ShortFloat &operator/=(float other) { return *this = *this / other; }

    uint16_t bits;
};

} // namespace tmr

using half = tmr::ShortFloat<tmr::HalfFormat>;
using bfloat16_t = tmr::ShortFloat<tmr::BrainFormat>;

// Only tile instructions work on these.
enum class float8_e4m3_t : uint8_t {};
enum class float8_e5m2_t : uint8_t {};
enum class float8_e8m0_t : uint8_t {};
enum class float4_e2m1x2_t : uint8_t {};
enum class float4_e1m2x2_t : uint8_t {};
