// Which pipe an instruction runs on, and the bytes that it touches of each tile.
#pragma once

#include "instruction.h"

namespace tmr {

Pipe pipe_of(Opcode opcode, Pipe listed, const Instruction &call);
Pipe pipe_that_stores(const Local &tile);

Rectangle bytes_of(const Local &tile);

// Shows them to the checks inside the core, as touched by its present step.
void check_operands(Opcode opcode, const Instruction &call);

} // namespace tmr
