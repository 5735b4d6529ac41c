// Units take turns. Each has a stack of its own, on which it stays while it waits.
#pragma once

#include <string>
#include <ucontext.h>

#include "gates.h"

namespace tmr {

struct Library {
    std::string path;
    void (*entry)(int64_t *words) = nullptr;
    char *statics = nullptr; // its writable data
    size_t statics_size = 0;
    mutable Gates gates = {};

    void find_statics();
};

class Turns {
public:
    // Readies `body`, which must end by calling `leave`. Any earlier one is forgotten.
    void prepare(void (*body)(), const Library &library);

    // Runs it until it leaves. Meanwhile the library's statics are its own, as on a core.
    void enter();
    void leave(bool for_good);

    // A probe takes a unit that has left back to the same point, again and again.
    struct Mark {
        ucontext_t context;
        std::string stack;
    };
    Mark mark() const { return {own_, std::string(stack_above(left_at_))}; }
    void go_back(const Mark &mark);

    std::string_view stack_above(const void *frame) const;
    std::string_view statics() const { return {library_->statics, library_->statics_size}; }

private:
    const Library *library_ = nullptr;
    void *stack_ = nullptr;
    const char *left_at_ = nullptr;
    ucontext_t own_, outside_;
    std::string statics_;
};

} // namespace tmr
