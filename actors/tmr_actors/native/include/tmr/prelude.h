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
