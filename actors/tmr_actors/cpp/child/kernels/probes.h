// Finds out what a hand-written loop waits for, by trying values on a forked copy of the process.
//
// In each *trial* the copy takes the unit from its paused poll until it leaves the loop, or is seen
// to stay. A *turn* lasts from one poll of that cell to the next. kernels/spins.py chooses the
// trials, and draws the conclusions.
#pragma once

#include <stdint.h>
#include <string>
#include <vector>

#include "accesses.h"
#include "hooks.h"

namespace tmr {

struct Shown {
    uint64_t address, size, bits;
};

struct Trial {
    std::vector<Shown> cells; // the first is the one that the unit polls
    uint64_t later_bits;      // what that holds from its second turn on
};

// Gives the words that `KernelProcess.probe` reads. A trial lasts at most `patience` turns.
std::string probe(const std::vector<Trial> &trials, uint64_t patience);

// Notes the series that begins at the paused poll: the cells whose loops these trials keep or end
// just as they do its own. The first trial's value ends it, and the second's keeps it.
void look_ahead(const std::vector<Trial> &trials, uint64_t patience);

// The rest is for the copy, in which `is_probe` is true. Each may end the trial, and not return.
void follow_poll(uint64_t address, uint64_t size, Place place, bool is_update);
void follow_read(uint64_t address, uint64_t size);

} // namespace tmr
