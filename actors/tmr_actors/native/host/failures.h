// However the orchestration ends, the emulator is told how, and where the user's code was.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace tmr {

enum class Ending { RETURN, CRASH, STOPPED, UNLOADABLE };

// The frames that lie in the user's library, innermost first, as offsets into it.
struct Stack {
    uint64_t offsets[24];
    size_t depth = 0;
};

Stack user_stack();

// Catches crashes, uncaught exceptions, exit(), and the emulator's SIGALRM, which says to stop.
void catch_failures(const char *library);

[[noreturn]] void end_with(Ending ending, const char *cause);

} // namespace tmr
