// The emulator has no caches to maintain.
#pragma once

#include <stddef.h>

inline void cache_invalidate_range(const void *, size_t) {}
inline void cache_flush_range(const void *, size_t) {}
