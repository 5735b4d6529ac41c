// The device's element types. Scalar code really runs, so the 16-bit floats round as they should.
#pragma once

#include <stdint.h>
#include <type_traits>

namespace tmr {

enum class Type : uint8_t {
    F32,
    F16,
    BF16,
    E4M3,
    E5M2,
    E8M0,
    E2M1, // this and the next count in half bytes
    E1M2,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64
};

constexpr uint32_t bits_of(float value) { return __builtin_bit_cast(uint32_t, value); }
constexpr float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }

// Drops the lowest `count` bits, rounding to the nearest, and to even on a tie.
constexpr uint32_t rounded(uint32_t bits, int count) {
    return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

struct BrainFormat {
    static constexpr Type TYPE = Type::BF16;

    static constexpr uint16_t encode(float value) {
        return value != value ? 0x7fc0 : static_cast<uint16_t>(rounded(bits_of(value), 16));
    }
    static constexpr float decode(uint16_t bits) { return float_of(uint32_t{bits} << 16); }
};

struct HalfFormat {
    static constexpr Type TYPE = Type::F16;
    static constexpr uint32_t SIGN = 0x8000, ENDLESS = 0x7c00, NOT_A_NUMBER = 0x7e00;
    static constexpr float REBIAS = 0x1p112f; // between the two formats' exponents

    static constexpr uint16_t encode(float value) {
        const uint32_t sign = bits_of(value) >> 16 & SIGN;
        const float size = float_of(bits_of(value) & 0x7fffffff);
        uint32_t rest = size != size ? NOT_A_NUMBER : ENDLESS;
        if (size < 0x1p-14f) // at 0.5, a float's last bit is worth the least half
            rest = bits_of(size + 0.5f) - bits_of(0.5f);
        else if (size < 0x1p16f)
            rest = rounded(bits_of(size) - (bits_of(REBIAS) - bits_of(1)), 13);
        return static_cast<uint16_t>(sign | rest);
    }

    static constexpr float decode(uint16_t bits) {
        const uint32_t widened = (bits & SIGN) << 16 | (bits & ~SIGN) << 13;
        return (bits & ENDLESS) == ENDLESS ? float_of(widened | 0x7f800000)
                                           : float_of(widened) * REBIAS;
    }
};

// The kernels' process converts, so that a value which is unknown stays so.
float widen(uint16_t bits, Type from);
uint16_t narrow(float value, Type to);

template <typename Format>
struct ShortFloat {
    static constexpr Type TYPE = Format::TYPE;

    ShortFloat() = default;
    [[gnu::always_inline]] constexpr ShortFloat(float value)
        : bits(__builtin_is_constant_evaluated() ? Format::encode(value) : narrow(value, TYPE)) {}
    [[gnu::always_inline]] constexpr operator float() const {
        return __builtin_is_constant_evaluated() ? Format::decode(bits) : widen(bits, TYPE);
    }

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

namespace tmr {

// A type that the device lacks is only moved, as an integer of its size.
template <typename T>
constexpr Type TYPE_OF = static_cast<Type>(static_cast<int>(std::is_signed_v<T> ? Type::I8
                                                                                : Type::U8) +
                                           __builtin_ctz(sizeof(T) | 8));
template <typename T>
constexpr Type TYPE_OF<const T> = TYPE_OF<T>;
template <typename Format>
constexpr Type TYPE_OF<ShortFloat<Format>> = Format::TYPE;
template <>
inline constexpr Type TYPE_OF<float> = Type::F32;
template <>
inline constexpr Type TYPE_OF<float8_e4m3_t> = Type::E4M3;
template <>
inline constexpr Type TYPE_OF<float8_e5m2_t> = Type::E5M2;
template <>
inline constexpr Type TYPE_OF<float8_e8m0_t> = Type::E8M0;
template <>
inline constexpr Type TYPE_OF<float4_e2m1x2_t> = Type::E2M1;
template <>
inline constexpr Type TYPE_OF<float4_e1m2x2_t> = Type::E1M2;

} // namespace tmr
