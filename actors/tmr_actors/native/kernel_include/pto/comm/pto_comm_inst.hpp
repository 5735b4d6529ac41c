// One header declares all of the tile library.
#pragma once

#include "pto/pto-inst.hpp"
