// The instructions that touch global memory. This is where their loads and stores are seen.
#pragma once

#include "instruction.h"

namespace tmr {

void load(Instruction &call);
void prefetch(Instruction &call);
void store(Instruction &call);
void gather_global(Instruction &call);
void scatter_global(Instruction &call);

} // namespace tmr
