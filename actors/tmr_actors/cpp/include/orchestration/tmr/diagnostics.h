// Assertions, fatal errors and the orchestration's own log.
#pragma once

#include <cstdio>
#include <stdexcept>

#include "site.h"

inline constexpr int PTO2_ERROR_NONE = 0;
inline constexpr int PTO2_ERROR_SCOPE_DEADLOCK = 1;
inline constexpr int PTO2_ERROR_HEAP_RING_DEADLOCK = 2;
inline constexpr int PTO2_ERROR_FLOW_CONTROL_DEADLOCK = 3;
inline constexpr int PTO2_ERROR_DEP_POOL_OVERFLOW = 4;
inline constexpr int PTO2_ERROR_INVALID_ARGS = 5;
inline constexpr int PTO2_ERROR_REQUIRE_SYNC_START_INVALID = 7;
inline constexpr int PTO2_ERROR_TENSOR_WAIT_TIMEOUT = 8;
inline constexpr int PTO2_ERROR_EXPLICIT_ORCH_FATAL = 9;
inline constexpr int PTO2_ERROR_SCOPE_TASKS_OVERFLOW = 10;
inline constexpr int PTO2_ERROR_TENSORMAP_OVERFLOW = 11;

class AssertionError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

namespace tmr {

[[noreturn]] void fail_assertion(const char *what);
void report_fatal(Site site, int code, const char *format = "", ...);
void log(const char *level, Site site, const char *format, ...);

// For the rules of this API. `broken` says what is wrong if `holds` is false.
inline void require(bool holds, const char *broken) {
    if (!holds)
        fail_assertion(broken);
}

// The same, where `format` shows the numbers that broke the rule. Each is a %lld.
template <typename... Numbers>
void require(bool holds, const char *format, Numbers... numbers) {
    if (holds)
        return;
    char broken[256];
    snprintf(broken, sizeof broken, format, static_cast<long long>(numbers)...);
    fail_assertion(broken);
}

} // namespace tmr

// Once this is true, every other call does nothing.
bool rt_is_fatal();
inline void rt_orchestration_done() {}

#define rt_report_fatal(...) ::tmr::report_fatal({__LINE__, __FILE__}, __VA_ARGS__)
#define always_assert(...)                                                                         \
    ((__VA_ARGS__) ? void() : ::tmr::fail_assertion(#__VA_ARGS__ " is false"))
#define debug_assert(...) always_assert(__VA_ARGS__)
#define SPIN_WAIT_HINT() static_cast<void>(0)

#define LOG_DEBUG(...) ::tmr::log("debug", {__LINE__, __FILE__}, __VA_ARGS__)
#define LOG_INFO(...) ::tmr::log("info", {__LINE__, __FILE__}, __VA_ARGS__)
#define LOG_WARN(...) ::tmr::log("warning", {__LINE__, __FILE__}, __VA_ARGS__)
#define LOG_ERROR(...) ::tmr::log("error", {__LINE__, __FILE__}, __VA_ARGS__)
#define LOG_TIMING LOG_INFO
