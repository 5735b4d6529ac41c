// What instructions compute for one element. Each is written so that the compiler can vectorise it.
#pragma once

#include <math.h>

#include "tmr/elements.h"

namespace tmr {

// The coefficients go from the constant one upwards.
template <typename... Higher>
float polynomial(float x, float first, Higher... higher) {
    if constexpr (sizeof...(higher) == 0)
        return first;
    else
        return first + x * polynomial(x, higher...);
}

// Within a unit or two in the last place. The C library's cannot be vectorised.
inline float exponential(float x) {
    constexpr float LN2_HIGH = 0.693359375f, LN2_LOW = -2.12194440e-4f;
    const float bounded = x > 89 ? 89 : x > -104 ? x : -104;
    const float doublings = std::nearbyint(bounded * 1.44269504f);
    const float r = bounded - doublings * LN2_HIGH - doublings * LN2_LOW;
    const float series =
        polynomial(r, 1, 1, 0.5f, 1.0f / 6, 1.0f / 24, 1.0f / 120, 1.0f / 720, 1.0f / 5040);
    // In two steps, since the power alone may be too great or too small for a float.
    const int32_t all = static_cast<int32_t>(doublings), some = all >> 1;
    const float scaled = series * float_of((some + 127) << 23) * float_of((all - some + 127) << 23);
    return x != x ? x : x > -104 ? scaled : 0;
}

inline float logarithm(float x) {
    const bool is_tiny = x < 0x1p-126f;
    const uint32_t bits = bits_of(is_tiny ? x * 0x1p24f : x);
    const int32_t doublings = static_cast<int32_t>(bits - bits_of(0.70710678f)) >> 23;
    const float near_one = float_of(bits - (static_cast<uint32_t>(doublings) << 23));
    const float s = (near_one - 1) / (near_one + 1);
    const float series = polynomial(s * s, 2, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9);
    const float value = s * series + static_cast<float>(doublings - 24 * is_tiny) * 0.693147181f;
    return x > 0 ? (x < INFINITY ? value : x) : x == 0 ? -INFINITY : NAN;
}

// A NaN wins, so that a wrong value shows.
template <typename T>
T greater(T a, T b) {
    return ((a != a) | (a > b)) ? a : b;
}

template <typename T>
T lesser(T a, T b) {
    return ((a != a) | (a < b)) ? a : b;
}

// Integers never trap. Nothing says what a division by zero gives.
inline float quotient(float a, float b) { return a / b; }
inline int64_t quotient(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? -a : a / b; }
inline float modulo(float a, float b) { return std::fmod(a, b); }
inline int64_t modulo(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

template <typename T>
T with_sign_of_divisor(T left, T divisor) {
    return left != 0 && (left < 0) != (divisor < 0) ? left + divisor : left;
}

inline float power(float a, float b) { return std::pow(a, b); }
inline int64_t power(int64_t a, int64_t b) {
    int64_t result = b < 0 && a != 1 && a != -1 ? 0 : 1;
    for (uint64_t left = b < 0 ? -b : b; left; left >>= 1, a *= a)
        result *= left & 1 ? a : 1;
    return result;
}

// Those of FLOATS convert integers first, and those of BITS take floats as they lie in memory.
enum Domain { NUMBERS, FLOATS, BITS };

#define TMR_FORMULA(Name, inputs, domain, formula)                                                 \
    struct Name {                                                                                  \
        static constexpr int INPUTS = inputs;                                                      \
        static constexpr Domain DOMAIN_OF = domain;                                                \
        template <typename T>                                                                      \
        static T of(T a, [[maybe_unused]] T b = 0, [[maybe_unused]] T c = 0) {                     \
            return formula;                                                                        \
        }                                                                                          \
    };

// clang-format off
TMR_FORMULA(Negate, 1, NUMBERS, -a)
TMR_FORMULA(Absolute, 1, NUMBERS, std::abs(a))
TMR_FORMULA(Relu, 1, NUMBERS, greater<T>(a, 0))
TMR_FORMULA(Exponential, 1, FLOATS, exponential(a))
TMR_FORMULA(Logarithm, 1, FLOATS, logarithm(a))
TMR_FORMULA(Root, 1, FLOATS, std::sqrt(a))
TMR_FORMULA(InverseRoot, 1, FLOATS, 1 / std::sqrt(a))
TMR_FORMULA(Reciprocal, 1, FLOATS, 1 / a)
TMR_FORMULA(Not, 1, BITS, ~a)

TMR_FORMULA(Add, 2, NUMBERS, a + b)
TMR_FORMULA(Subtract, 2, NUMBERS, a - b)
TMR_FORMULA(Multiply, 2, NUMBERS, a * b)
TMR_FORMULA(Divide, 2, NUMBERS, quotient(a, b))
TMR_FORMULA(Greater, 2, NUMBERS, greater(a, b))
TMR_FORMULA(Lesser, 2, NUMBERS, lesser(a, b))
TMR_FORMULA(Modulo, 2, NUMBERS, modulo(a, b))
TMR_FORMULA(Remainder, 2, NUMBERS, with_sign_of_divisor(modulo(a, b), b))
TMR_FORMULA(Power, 2, NUMBERS, power(a, b))
TMR_FORMULA(LeakyRelu, 2, NUMBERS, a > 0 ? a : a * b)
TMR_FORMULA(SubtractRelu, 2, NUMBERS, greater<T>(a - b, 0))
TMR_FORMULA(AddRelu, 2, NUMBERS, greater<T>(a + b, 0))
TMR_FORMULA(ExpOfDifference, 2, FLOATS, exponential(a - b))
TMR_FORMULA(And, 2, BITS, a & b)
TMR_FORMULA(Or, 2, BITS, a | b)
TMR_FORMULA(Xor, 2, BITS, a ^ b)
TMR_FORMULA(ShiftLeft, 2, BITS, static_cast<uint64_t>(b) < 64 ? static_cast<uint64_t>(a) << b : 0)
TMR_FORMULA(ShiftRight, 2, BITS, a >> (static_cast<uint64_t>(b) < 64 ? b : 63))

TMR_FORMULA(AddAdd, 3, NUMBERS, a + b + c)
TMR_FORMULA(SubtractAdd, 3, NUMBERS, a - b + c)
TMR_FORMULA(AddProduct, 3, NUMBERS, a + b * c)
TMR_FORMULA(MultiplyAdd, 3, NUMBERS, a * b + c)
TMR_FORMULA(MultiplyAddRelu, 3, NUMBERS, greater<T>(a * b + c, 0))
TMR_FORMULA(AddScaleRelu, 3, FLOATS, greater<T>((a + b) * c, 0))
TMR_FORMULA(Dequantise, 3, FLOATS, (a - c) * b)
// clang-format on

#undef TMR_FORMULA

} // namespace tmr
