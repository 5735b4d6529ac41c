// Facts about the chip.
#pragma once

#include <stdint.h>

constexpr uint64_t PLATFORM_PROF_SYS_CNT_FREQ = 50'000'000; // ticks of get_sys_cnt() in a second
