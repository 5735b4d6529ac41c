#include "views.h"

extern "C" void kernel_entry(int64_t *words) {
    float *row = row_of(words, get_block_idx(words));
    for (uint32_t place = 0; place < view_of(words).shapes[1]; ++place) {
        if (row[place] < 0)
            row[place] = 0;
    }
    dcci(row, ENTIRE_DATA_CACHE);
}
