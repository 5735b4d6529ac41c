// A place in the user's source.
#pragma once

namespace tmr {

// As a default argument, `Site site = {}` is the line of the call.
struct Site {
    Site(int at_line = __builtin_LINE(), const char *in_file = __builtin_FILE())
        : file(in_file), line(at_line) {}

    const char *file;
    int line;
};

} // namespace tmr
