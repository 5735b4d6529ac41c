// The emulator's stand-in for the tile library. It reports where each instruction touches global
// memory, and computes nothing. It is included before a kernel's first line, and the library's
// other headers only lead here.
#pragma once

#include "tmr/arithmetic.h"
#include "tmr/builtins.h"
#include "tmr/transfers.h"
#include "tmr/waits.h"
