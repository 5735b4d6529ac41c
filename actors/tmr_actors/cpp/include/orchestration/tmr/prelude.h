// Included before the user's first line.
//
// The compiler expands these built-ins without calling the hooks that observe memory, and
// std::copy and std::fill use them. The plain functions are observed when the library is linked.
#pragma once

#include <string.h>

#define __builtin_memcpy ::memcpy
#define __builtin_memmove ::memmove
#define __builtin_memset ::memset
#define __builtin_strcpy ::strcpy
#define __builtin_strncpy ::strncpy

// The standard library also needs these in constant expressions.
#define TMR_OBSERVED(name, ...)                                                                    \
    (__builtin_is_constant_evaluated() ? __builtin_##name(__VA_ARGS__) : ::name(__VA_ARGS__))
#define __builtin_memcmp(...) TMR_OBSERVED(memcmp, __VA_ARGS__)
#define __builtin_strcmp(...) TMR_OBSERVED(strcmp, __VA_ARGS__)
#define __builtin_strncmp(...) TMR_OBSERVED(strncmp, __VA_ARGS__)
