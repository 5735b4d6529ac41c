// Keeps a unit's writes back until its time is up, as memory/memory.py says.
//
// The unit writes to memory itself, so that it reads what it wrote. When its part ends, the old
// bytes are put back, and the new ones wait here until the emulator lets them land. Old bytes that
// are unknown are not put back: a unit that races with this one could only stop at them.
#pragma once

#include "buffer.h"

namespace tmr {

void begin_part(bool is_delayed);

// Call this before changing these bytes of a tensor, unless the change is to land at once.
void before_write(Buffer &tensor, int64_t offset, int64_t length);

// Gives a number for `land`, or 0 if nothing has to.
uint64_t end_part();
void land(uint64_t number);

} // namespace tmr
