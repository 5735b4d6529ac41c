#include "conversions.h"

#include <array>
#include <math.h>

namespace tmr {
namespace {

using pto::RoundMode;

struct Precision {
    int mantissa_bits, least_exponent;
    double greatest;
    int not_a_number = 0; // its bits, for a type of one byte or less
    bool has_infinity = true;
};

Precision precision_of(Type type) {
    switch (type) {
    case Type::F16:
        return {10, -14, 65504};
    case Type::BF16:
        return {7, -126, 0x1.fep127};
    case Type::E4M3:
        return {3, -6, 448, 0x7f, false};
    case Type::E5M2:
        return {2, -14, 57344, 0x7e};
    case Type::E2M1:
        return {1, 0, 6, 7, false};
    default:
        return {23, -126, 0x1.fffffep127};
    }
}

template <typename From, typename To, typename Function>
Block mapped(const Block &block, Type type, Function function) {
    const Block result = block.like(type);
    for (int64_t row = 0; block.data && row < block.rows; ++row) {
        const From *__restrict from = block.row<From>(row);
        To *__restrict to = result.row<To>(row);
        for (int64_t column = 0, count = block.columns; column < count; ++column)
            to[column] = function(from[column]);
    }
    return result;
}

// Calls `action` with a function that rounds to a whole number.
template <typename T, typename Action>
Block with_rounding(RoundMode mode, Action action) {
    switch (mode) {
    case RoundMode::CAST_ROUND:
        return action([](T x) {
            const T whole = std::trunc(x);
            return std::fabs(x - whole) >= T(0.5) ? whole + std::copysign(T(1), x) : whole;
        });
    case RoundMode::CAST_FLOOR:
        return action([](T x) { return std::floor(x); });
    case RoundMode::CAST_CEIL:
        return action([](T x) { return std::ceil(x); });
    case RoundMode::CAST_TRUNC:
        return action([](T x) { return std::trunc(x); });
    case RoundMode::CAST_ODD:
        return action([](T x) {
            const T odd = 2 * std::trunc(x / 2) + std::copysign(T(1), x);
            return std::trunc(x) == x ? x : odd;
        });
    default:
        return action([](T x) { return std::nearbyint(x); });
    }
}

// Floats that `type` holds exactly, or infinities.
template <typename From>
Block rounded_for(const Block &block, Type type, RoundMode mode) {
    const Precision format = precision_of(type);
    const bool is_inwards = mode == RoundMode::CAST_TRUNC || mode == RoundMode::CAST_ODD;
    const double most = is_inwards || mode == RoundMode::CAST_FLOOR ? format.greatest : INFINITY;
    const double least = is_inwards || mode == RoundMode::CAST_CEIL ? -format.greatest : -INFINITY;
    return with_rounding<double>(mode, [&](auto to_whole) {
        return mapped<From, float>(block, Type::F32, [=](double x) {
            const int64_t own = (__builtin_bit_cast(int64_t, x) >> 52 & 0x7ff) - 1023;
            const int64_t last =
                std::max<int64_t>(own, format.least_exponent) - format.mantissa_bits;
            const double step = __builtin_bit_cast(double, (1023 + last) << 52);
            double near = to_whole(x * __builtin_bit_cast(double, (1023 - last) << 52)) * step;
            near = near > format.greatest ? most : near < -format.greatest ? least : near;
            return static_cast<float>(own == 1024 ? x : near);
        });
    });
}

float decode_small(uint8_t bits, Type type) {
    if (type == Type::E8M0)
        return bits == 0xff ? NAN : std::ldexp(1.0f, bits - 127);
    const Precision format = precision_of(type);
    const int sign = type == Type::E2M1 ? 0x8 : 0x80, one = 1 << format.mantissa_bits;
    const int exponent = bits % sign / one, mantissa = bits % one + (exponent ? one : 0);
    const int power = std::max(exponent, 1) - 1 + format.least_exponent - format.mantissa_bits;
    float size = std::ldexp(static_cast<float>(mantissa), power);
    if (size > format.greatest)
        size = format.has_infinity && mantissa == one ? INFINITY : NAN;
    return bits & sign ? -size : size;
}

// Of a value that the type holds exactly, or an infinity.
uint8_t encode_small(float value, Type type) {
    const Precision format = precision_of(type);
    const int sign = std::signbit(value) * (type == Type::E2M1 ? 0x8 : 0x80);
    if (!std::isfinite(value))
        return sign | (format.has_infinity && std::isinf(value) ? 0x7c : format.not_a_number);
    const int exponent =
        value ? std::max(std::ilogb(value), format.least_exponent) : format.least_exponent;
    const int mantissa =
        static_cast<int>(std::ldexp(std::fabs(value), format.mantissa_bits - exponent));
    return sign | (((exponent - format.least_exponent) << format.mantissa_bits) + mantissa);
}

// Calls `action` with a zero of this integer type.
template <typename Action>
Block with_integer(Type type, Action action) {
    Block result;
    with_width(width_of(type), [&](auto zero) {
        result = type < Type::U8 ? action(std::make_signed_t<decltype(zero)>{}) : action(zero);
    });
    return result;
}

Block in_its_domain(const Block &block) {
    switch (block.type) {
    case Type::F32:
    case Type::I64:
        return block;
    case Type::F16:
        return mapped<uint16_t, float>(block, Type::F32,
                                       [](uint16_t x) { return HalfFormat::decode(x); });
    case Type::BF16:
        return mapped<uint16_t, float>(block, Type::F32,
                                       [](uint16_t x) { return BrainFormat::decode(x); });
    default:
        if (is_float(block.type)) {
            std::array<float, 256> values;
            for (int bits = 0; bits < 256; ++bits)
                values[bits] = decode_small(bits, block.type);
            return mapped<uint8_t, float>(block, Type::F32, [&](uint8_t x) { return values[x]; });
        }
        return with_integer(block.type, [&](auto zero) {
            return mapped<decltype(zero), int64_t>(block, Type::I64, [](int64_t x) { return x; });
        });
    }
}

Block to_float(Block block, Type to, RoundMode mode) {
    const bool is_usual = mode == RoundMode::CAST_NONE || mode == RoundMode::CAST_RINT;
    if (block.type == Type::I64 && is_usual && to == Type::F32)
        return mapped<int64_t, float>(block, to, [](int64_t x) { return static_cast<float>(x); });
    if (block.type == Type::I64)
        block = rounded_for<int64_t>(block, to, mode);
    else if (to != Type::F32 && (!is_usual || width_of(to) == 1))
        block = rounded_for<float>(block, to, mode);
    if (to == Type::F16)
        return mapped<float, uint16_t>(block, to, [](float x) { return HalfFormat::encode(x); });
    if (to == Type::BF16)
        return mapped<float, uint16_t>(block, to, [](float x) { return BrainFormat::encode(x); });
    if (to == Type::F32)
        return block;
    return mapped<float, uint8_t>(block, to, [=](float x) { return encode_small(x, to); });
}

Block to_integer(Block block, Type to, RoundMode mode, Overflow overflow) {
    if (block.type == Type::F32) {
        block = whole_floats(block, mode == RoundMode::CAST_NONE ? RoundMode::CAST_TRUNC : mode);
        block = mapped<float, int64_t>(block, Type::I64, [](float x) {
            const auto near = static_cast<int64_t>(std::fabs(x) < 0x1p63f ? x : 0);
            return x >= 0x1p63f ? INT64_MAX : x <= -0x1p63f ? INT64_MIN : near;
        });
    }
    if (width_of(to) == 8 && (to == Type::I64 || overflow == Overflow::WRAP))
        return block.as(to);
    return with_integer(to, [&](auto zero) {
        using T = decltype(zero);
        const bool clamps = overflow == Overflow::CLAMP;
        const int64_t least = clamps ? std::numeric_limits<T>::min() : INT64_MIN;
        const int64_t most = clamps && sizeof(T) < 8 ? std::numeric_limits<T>::max() : INT64_MAX;
        return mapped<int64_t, T>(block, to, [=](int64_t x) {
            return static_cast<T>(std::min(std::max(x, least), most));
        });
    });
}

} // namespace

Block whole_floats(const Block &floats, RoundMode mode) {
    return with_rounding<float>(
        mode, [&](auto to_whole) { return mapped<float, float>(floats, Type::F32, to_whole); });
}

Block converted(const Block &block, Type to, RoundMode mode, Overflow overflow) {
    if (block.type == to || !block.data)
        return block.as(to);
    if (block.type == Type::E1M2 || to == Type::E1M2 || to == Type::E8M0) // nothing says how
        return block.as(to).also_flagged_by({to, block.rows, block.columns});
    if (block.pitch == 0 && block.rows > 1 && !block.flags)
        return converted(block.part(0, 0, 1, block.columns), to, mode, overflow)
            .tiled(block.rows, block.columns);
    const Block wide = in_its_domain(block);
    return is_float(to) ? to_float(wide, to, mode) : to_integer(wide, to, mode, overflow);
}

Cell padding(Type type, pto::PadValue pad) {
    if (pad == pto::PadValue::Null || pad == pto::PadValue::Zero)
        return {0, pad == pto::PadValue::Null ? UNKNOWN : KNOWN};
    const Cell endless = {bits_of(pad == pto::PadValue::Max ? INFINITY : -INFINITY)};
    const Block one = Block::filled(Type::F32, 1, 1, endless);
    return converted(one, type, RoundMode::CAST_NONE, Overflow::CLAMP).at(0, 0);
}

} // namespace tmr
