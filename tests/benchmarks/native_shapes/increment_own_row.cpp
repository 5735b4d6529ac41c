#include "views.h"

extern "C" void kernel_entry(int64_t *words) { increment_row(words, get_block_idx(words)); }
