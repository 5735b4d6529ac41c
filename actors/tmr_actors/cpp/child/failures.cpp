#include "failures.h"

#include <algorithm>
#include <cxxabi.h>
#include <dlfcn.h>
#include <exception>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>
#include <unwind.h>
#include <utility>

#include "channel.h"
#include "gates.h"
#include "hooks.h"

namespace tmr {
namespace {

// dladdr searches a table of symbols, which is too slow to do for every frame of every submit.
const Dl_info &library_at(uint64_t address) {
    static std::pair<uint64_t, Dl_info> recent[509];
    auto &[known, library] = recent[address % std::size(recent)];
    if (std::exchange(known, address) != address &&
        !dladdr(reinterpret_cast<void *>(address), &library))
        library = {};
    return library;
}

_Unwind_Reason_Code add_frame(_Unwind_Context *frame, void *growing) {
    Stack &stack = *static_cast<Stack *>(growing);
    int is_exact = 0; // only the frame that a signal interrupted; others are just past their call
    const uint64_t address = _Unwind_GetIPInfo(frame, &is_exact) - !is_exact;
    const Dl_info &where = library_at(address);
    if (where.dli_fname && !strcmp(where.dli_fname, user_library))
        stack.offsets[stack.depth++] = address - reinterpret_cast<uint64_t>(where.dli_fbase);
    return stack.depth < std::size(stack.offsets) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void on_signal(int number, siginfo_t *about, void *) {
    if (number == SIGALRM)
        end_with(Ending::STOPPED, "");
    if (number == SIGSEGV && gates && gates->holds(about->si_addr)) {
        hide_tensors();
        return gates->open();
    }
    if (number == SIGSEGV && arena.holds(about->si_addr))
        end_at_unseen_access(about->si_addr);
    end_with(Ending::CRASH,
             number == SIGABRT ? "it aborted, as a failed assert() does" : strsignal(number));
}

// Nothing is unwound when no handler matches, so the stack still shows the throw.
void on_terminate() {
    if (!std::current_exception())
        end_with(Ending::CRASH, "it called std::terminate");
    const char *mangled = abi::__cxa_current_exception_type()->name();
    const char *type = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
    std::string cause = std::string("uncaught ") + (type ? type : mangled);
    try {
        throw;
    } catch (const AssertionError &error) {
        cause = std::string("an assertion failed: ") + error.what();
    } catch (const std::exception &error) {
        cause += std::string(": ") + error.what();
    } catch (...) {
    }
    end_with(Ending::CRASH, cause.c_str());
}

void on_exit_called() { end_with(Ending::CRASH, "it called exit()"); }

} // namespace

void fail_assertion(const char *what) { throw AssertionError(what); }

Stack user_stack() {
    Stack stack;
    _Unwind_Backtrace(add_frame, &stack);
    return stack;
}

std::string explain_load_error() {
    const std::string error = dlerror(), marker = "undefined symbol: ";
    const size_t found = error.rfind(marker);
    if (found == std::string::npos)
        return error;
    const char *symbol = error.c_str() + found + marker.size();
    const char *readable = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
    return std::string("it uses ") + (readable ? readable : symbol) + ", which it does not define";
}

void restart_with_usual_layout(char **words) {
    constexpr rlim_t LARGEST_STACK = 1 << 30;
    rlimit stack;
    getrlimit(RLIMIT_STACK, &stack);
    const int persona = personality(0xffffffff); // which only asks
    const bool is_legacy = persona != -1 && persona & ADDR_COMPAT_LAYOUT;
    if (stack.rlim_cur <= LARGEST_STACK && !is_legacy)
        return;
    stack.rlim_cur = std::min(stack.rlim_cur, LARGEST_STACK);
    if (setrlimit(RLIMIT_STACK, &stack) == 0 &&
        (!is_legacy || personality(persona & ~ADDR_COMPAT_LAYOUT) != -1))
        execv(words[0], words);
}

void catch_failures() {
    prctl(PR_SET_PDEATHSIG, SIGKILL); // an emulator that is killed cannot stop us itself
    const rlimit no_core_file = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core_file);
    setvbuf(stdout, nullptr, _IONBF, 0);

    static char spare_stack[1 << 17]; // so that a stack overflow can be reported too
    stack_t spare = {};
    spare.ss_sp = spare_stack;
    spare.ss_size = sizeof spare_stack;
    sigaltstack(&spare, nullptr);

    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM})
        sigaction(number, &action, nullptr);
    std::set_terminate(on_terminate);
    atexit(on_exit_called);
}

void set_arena(Arena tensors) {
    if (tensors.holds(stdout)) {
        end_with(Ending::UNLOADABLE, "this machine loads libraries at the addresses that tensors "
                                     "need: set the sysctl vm.legacy_va_layout to 0");
    }
    arena = tensors;
}

void end_with(Ending ending, const char *cause) {
    if (is_probe)
        _exit(0);
    const Stack stack = user_stack();
    if ((ending == Ending::CRASH || ending == Ending::UNSEEN) && before_crash_report)
        std::exchange(before_crash_report, nullptr)();
    Message message(Tag::END, 3);
    message.number(static_cast<uint64_t>(ending)).bytes(cause);
    message.numbers(stack.offsets, stack.depth).send();
    _exit(0);
}

} // namespace tmr
