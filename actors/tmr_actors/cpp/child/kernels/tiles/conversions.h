// Converts blocks from one type to another. Arithmetic is done on floats, or on 64-bit integers.
#pragma once

#include "block.h"
#include "tmr/options.h"

namespace tmr {

enum class Overflow { WRAP, CLAMP }; // into an integer

Block converted(const Block &block, Type to, pto::RoundMode mode = pto::RoundMode::CAST_NONE,
                Overflow overflow = Overflow::WRAP);

Block whole_floats(const Block &floats, pto::RoundMode mode);

inline Type domain_of(Type type) { return is_float(type) ? Type::F32 : Type::I64; }

// Calls `action` with a zero of the type in which arithmetic on `type` is done.
template <typename Action>
auto in_domain_of(Type type, Action action) {
    return is_float(type) ? action(float{}) : action(int64_t{});
}

Cell padding(Type type, pto::PadValue pad);

} // namespace tmr
