#include "intrinsic.h"
#include "tiles.h"

extern "C" void kernel_entry(int64_t *words) {
    Values zeros;
    TASSIGN(zeros, 0);
    TEXPANDS(zeros, 0.0f);
    TSTORE(Part<ROWS, TILE>(at(words[0], 0, TILE * get_block_idx(words))), zeros);
}
