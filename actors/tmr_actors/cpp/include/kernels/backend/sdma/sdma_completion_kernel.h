#include "pto_async_kernel_api.h"
