// Sees a kernel's scalar loads and stores.
//
// Each place in the code has a flag for each byte of the pages that it touches. A small cache leads
// from a caller and a page to those flags, so that most accesses cost a few instructions.
#pragma once

#include "accesses.h"

namespace tmr {

inline uint64_t scalar_stores = 0;

// Stops the unit, unless scalar code can touch these bytes in this way.
Buffer &admit(uint64_t address, int64_t size, Traits traits);
// The same, and notes that it does.
void touch(uint64_t address, int64_t size, Traits traits, bool uses_value = true);
// For a store that has been noted already, and that other units are to see at once.
void expect_store_at_once(Buffer &buffer, const Rectangle &bytes);

// Shows the checks inside the core all scalar accesses since the last call.
void check_scalars();
void check_scalar(Buffer &buffer, const Rectangle &bytes, const Traits &traits);

// Each notes what the hooks have gathered, and puts scalar stores in memory. The first is for a
// tile instruction. The second is for the end of a part, and gives the address of a change that no
// hook announced, or else 0.
Buffer &without_open_pages(Buffer &buffer);
uint64_t flush_scalars(bool has_stopped);
// Call this after either, before the kernel goes on. It opens the pages of its late stores again.
void resume_scalars();

} // namespace tmr
