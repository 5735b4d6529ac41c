#include "intrinsic.h"
#include "tiles.h"

extern "C" void kernel_entry(int64_t *words) {
    Values zeros;
    TASSIGN(zeros, 0);
    TEXPANDS(zeros, 0.0f);
    order(PIPE_V, PIPE_MTE3);
    TSTORE(Part<ROWS, TILE>(at(words[0], 0, TILE * get_block_idx(words))), zeros);
    order(PIPE_MTE3, PIPE_S);
}
