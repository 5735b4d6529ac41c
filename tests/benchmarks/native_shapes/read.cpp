// Loads each head's rows so far, a tile at a time, as attention does.
#include <algorithm>
#include <pto/pto-inst.hpp>

#include "views.h"

using namespace pto;

constexpr int ROWS = 128, DEPTH = 16;

extern "C" void kernel_entry(int64_t *words) {
    const ChipTensor &view = view_of(words);
    for (uint32_t head = 0; head < view.shapes[0]; ++head) {
        for (uint32_t first = 0; first < view.shapes[1]; first += ROWS) {
            const int rows = std::min<int>(ROWS, view.shapes[1] - first);
            using Sizes = Shape<1, 1, 1, DYNAMIC, DEPTH>;
            GlobalTensor<float, Sizes, Stride<1, 1, 1, DEPTH, 1>> keys(
                row_of(words, head) + first * DEPTH, Sizes(rows));
            Tile<TileType::Mat, float, ROWS, DEPTH, BLayout::RowMajor, DYNAMIC> tile(rows);
            TASSIGN(tile, 0);
            TLOAD(tile, keys);
        }
    }
}
