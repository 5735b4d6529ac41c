// Gates keep code that has no hooks from touching a tensor unseen.
//
// build/hooking.py leads the way into each library function through a jump on pages of its own.
// While any tensor data is in reach those pages cannot be executed, so taking the jump faults. The
// handler then hides all tensor data and lets the jump through. If the function touches a tensor,
// that faults in its turn. The next hook brings the data back, and shuts the gates again.
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <utility>

namespace tmr {

class Gates {
public:
    void find_in(void *library) {
        start_ = static_cast<char *>(dlsym(library, "tmr_gates_start"));
        end_ = static_cast<char *>(dlsym(library, "tmr_gates_end"));
    }

    bool holds(const void *address) const { return start_ <= address && address < end_; }
    void shut() { set_shut(true); }
    void open() { set_shut(false); }

private:
    void set_shut(bool is_shut) {
        if (start_ && is_shut != is_shut_)
            mprotect(start_, end_ - start_, is_shut ? PROT_READ : PROT_READ | PROT_EXEC);
        is_shut_ = is_shut;
    }

    char *start_ = nullptr, *end_ = nullptr;
    bool is_shut_ = false;
};

inline Gates *gates = nullptr; // those of the library whose code is running

// A system call does not fault on a hidden tensor, but fails. This says if one has, since last
// asked.
inline bool has_refused_a_system_call() { return std::exchange(errno, 0) == EFAULT; }

// Each host defines these two, which are called from the handler of a fault.
void hide_tensors();
[[noreturn]] void end_at_unseen_access(const void *address);

} // namespace tmr
