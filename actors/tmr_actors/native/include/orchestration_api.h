// A later name for the same header.
#pragma once

#include "pto_orchestration_api.h"
