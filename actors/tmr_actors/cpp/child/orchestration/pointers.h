// Sees the orchestration use tensor data through raw pointers.
//
// Tensors have addresses in a range, the arena, in which nothing is mapped: their data is in the
// emulator. The user's code is compiled to call a hook before each load and store (hooks.cpp). For
// an address in the arena, the hook maps the page, and for a load it fetches the bytes as well. A
// store can be reported only after it has happened, so that is done at the next opportunity.
//
// An access that has no hook ends the run. Either it faults (gates.h), or it changes a page in a
// way that no hook announced.
#pragma once

#include "hooks.h"

namespace tmr {

// Reports the last store, if it has not been, and unmaps the arena again.
void settle_pointers();

} // namespace tmr
