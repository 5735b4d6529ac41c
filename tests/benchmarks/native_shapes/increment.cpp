#include "views.h"

extern "C" void kernel_entry(int64_t *words) {
    for (uint32_t index = 0; index < view_of(words).shapes[0]; ++index)
        increment_row(words, index);
}
