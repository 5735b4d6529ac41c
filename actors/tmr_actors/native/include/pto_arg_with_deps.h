// CoreTaskArgsWithDeps comes with the rest.
#pragma once

#include "pto_orchestration_api.h"
