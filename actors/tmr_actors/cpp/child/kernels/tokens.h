// Lets scalar code carry a float that nobody knows, as long as that steers nothing.
//
// build/carrying.py finds the loads whose values the compiled code only moves about, or does plain
// arithmetic on. Where such a load meets an unknown float, it is given a *token*: a NaN that holds
// the value's flag. Arithmetic keeps a NaN's bits, so a tile instruction or a store can tell that
// its operand is unknown. Any other load that meets a token stops the unit.
#pragma once

#include <string.h>

#include "buffer.h"
#include "tmr/elements.h"

namespace tmr {

constexpr uint32_t LONG_TOKEN = 0x7fd5a500, LONG_MASK = 0x7fffff00;
constexpr uint16_t SHORT_TOKEN = 0x7fd9; // a NaN in both formats, with no room for a flag

// KNOWN, unless it is a token.
inline Flag flag_in(float value) {
    return (bits_of(value) & LONG_MASK) == LONG_TOKEN ? bits_of(value) & 0xff : KNOWN;
}

// Calls `action(offset, size, flag)` for each token among these bytes.
template <typename Action>
void for_each_token(const char *bytes, int64_t length, Action action) {
    for (int64_t at = 0; at + 2 <= length; at += 2) {
        float value = 0;
        memcpy(&value, bytes + at, at + 4 <= length ? 4 : 0);
        if (flag_in(value) >= UNKNOWN)
            action(at, 4, flag_in(value));
        else if (!memcmp(bytes + at, &SHORT_TOKEN, 2))
            action(at, 2, UNKNOWN);
    }
}

} // namespace tmr
