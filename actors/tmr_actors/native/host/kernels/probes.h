// Finds out what a hand-written loop waits for, by trying values on a forked copy of the process.
//
// The copy is shown each value that the cell has had, the oldest first, until it leaves the loop.
// That tells a wait from an ordinary load even when it would pass at once, and what it needed.
#pragma once

#include <stdint.h>
#include <vector>

#include "hooks.h"

namespace tmr {

struct Probed {
    uint64_t rejected;     // so many of the values kept it in the loop
    uint64_t polls_others; // and it looked at other cells meanwhile
};

// `resume` lets the unit go on. A value is rejected once it has been loaded `patience` times.
Probed probe(void *cell, size_t size, const std::vector<uint64_t> &values, uint64_t patience,
             void (*resume)());

// The rest is for the copy, in which `is_probe` is true.
bool is_probed(Address address);
void count_probed_poll(Address address);
void count_probed_read();
void end_any_probe(); // the unit has done something, so it has left the loop

} // namespace tmr
