// Orchestrations that include this need nothing more from it. Kernels get another of this name.
#pragma once

#include "pto_orchestration_api.h"
