// Orchestrations that include this need nothing more from it.
#pragma once

#include "pto_orchestration_api.h"
