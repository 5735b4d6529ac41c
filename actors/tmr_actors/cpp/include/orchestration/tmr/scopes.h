// Scopes. A task cannot retire, and its outputs last, until its scope has closed.
#pragma once

#include "site.h"

enum class PTO2ScopeMode { AUTO, MANUAL };

void rt_scope_begin(PTO2ScopeMode mode = PTO2ScopeMode::AUTO, tmr::Site site = {});
void rt_scope_end(tmr::Site site = {});

namespace tmr {

class ScopeGuard {
public:
    explicit ScopeGuard(PTO2ScopeMode mode = PTO2ScopeMode::AUTO, Site site = {}) : site_(site) {
        rt_scope_begin(mode, site);
    }
    ~ScopeGuard() { rt_scope_end(site_); }
    ScopeGuard(const ScopeGuard &) = delete;
    ScopeGuard &operator=(const ScopeGuard &) = delete;

private:
    Site site_;
};

} // namespace tmr

using PTO2ScopeGuard = tmr::ScopeGuard;

#define TMR_JOIN_NOW(a, b) a##b
#define TMR_JOIN(a, b) TMR_JOIN_NOW(a, b)

// Lasts until the end of the enclosing block.
#define PTO2_SCOPE_GUARD(...)                                                                      \
    ::tmr::ScopeGuard TMR_JOIN(tmr_scope_, __COUNTER__) { __VA_ARGS__ }

// Goes before a block. It is an `if`, so that `break` and `continue` reach the user's own loop.
#define PTO2_SCOPE(...)                                                                            \
    if (PTO2_SCOPE_GUARD(__VA_ARGS__); false) {                                                    \
    } else
