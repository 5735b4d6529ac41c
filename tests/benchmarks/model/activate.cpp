#include "tiles.h"

extern "C" void kernel_entry(int64_t *words) {
    Values values;
    TASSIGN(values, 0);
    TLOAD(values, Part<ROWS, TILE>(at(words[0], 0, words[2])));
    order(PIPE_MTE2, PIPE_V);
    TMAXS(values, values, 0.0f);
    order(PIPE_V, PIPE_MTE3);
    TSTORE(Part<ROWS, TILE>(at(words[1], 0, words[2])), values);
    order(PIPE_MTE3, PIPE_S);
}
