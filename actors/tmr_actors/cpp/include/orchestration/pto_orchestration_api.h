// The emulator's stand-in for the header that orchestrations include. Its neighbours lead here.
#pragma once

// Orchestrations use these without including them.
#include <algorithm>
#include <array>
#include <sstream>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tmr/accessors.h"
#include "tmr/arguments.h"
#include "tmr/diagnostics.h"
#include "tmr/dialects.h"
#include "tmr/graphs.h"
#include "tmr/scopes.h"
#include "tmr/submits.h"

struct PTO2OrchestrationConfig {
    int expected_arg_count;
};

using OrchestrationConfig = PTO2OrchestrationConfig;
