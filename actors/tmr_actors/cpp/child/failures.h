// However the user's code ends, the emulator is told how, and where it was.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string>

#include "hooks.h"

namespace tmr {

enum class Ending { RETURN, CRASH, STOPPED, UNLOADABLE, UNSEEN };

// The frames that lie in the user's library, innermost first, as offsets into it.
struct Stack {
    uint64_t offsets[24];
    size_t depth = 0;
};

inline const char *user_library = ""; // the path of the one whose code is running

inline void (*before_crash_report)() = nullptr; // to send what the emulator has yet to hear

inline bool is_probe = false; // this is a forked copy, which must tell the emulator nothing

Stack user_stack();

// Catches crashes, uncaught exceptions, exit(), and the emulator's SIGALRM, which says to stop.
void catch_failures();

// Under an unlimited stack or the legacy layout, Linux loads libraries where tensors are to be.
// This then starts the process again, without either.
void restart_with_usual_layout(char **words);

void set_arena(Arena tensors); // ends the process if something else lies there

// Why dlopen has just failed, in the user's terms.
std::string explain_load_error();

[[noreturn]] void end_with(Ending ending, const char *cause);

} // namespace tmr
