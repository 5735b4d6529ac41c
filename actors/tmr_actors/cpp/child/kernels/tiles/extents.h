// Works out which bytes of global memory a load or a store touches.
#pragma once

#include "kernels/accesses.h"
#include "kernels/box.h"
#include "tile.h"

namespace tmr {

struct Extent {
    Box box;
    Global global; // with the strides that the device really takes
    bool is_exact; // or else nothing says which element goes where
};

// Stops the unit for a transfer that the emulator cannot follow.
Extent extent_of(const Global &global, const Local &tile, Place place);

// All of a global tensor, as a matrix in `buffer`.
Window window_of(const Global &global, Buffer &buffer);

} // namespace tmr
