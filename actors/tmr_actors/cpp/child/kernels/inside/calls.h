// How a hand-over meets the pipes and the cache of its core. tmr/observer.h has the kernel's calls.
#pragma once

#include "faults.h"

namespace tmr {

void drain_pipes(const char *name, Place place);

// Each of these comes just before its hand-over, or just after.
void before_notify(Place place);
void after_notify(uint64_t cell, Place place);
void after_send_by_scalar();
void before_push(const PipeEnd &end);
void after_push_or_pop(const PipeEnd &end);
void after_awaiting_push(const PipeEnd &end, int64_t number);

void at_return();

} // namespace tmr
