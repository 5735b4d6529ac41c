// Follows one row of its first tensor, which has four numbers for each step. Its scalar is the row.
#include "tensor.h"

using namespace pto;

enum Case { END, LOAD, STORE, COPY, GET, SET, WAIT, DRAIN };

using Row = GlobalTensor<int32_t, Shape<1, 1, 1, 1, 8>, Stride<8, 8, 8, 8, 1>>;

extern "C" void kernel_entry(int64_t *words) {
    const auto *scripts = reinterpret_cast<ChipTensor *>(words[0]);
    auto *const rows = *reinterpret_cast<int32_t **>(words[1]);
    Tile<TileType::Vec, int32_t, 1, 8> tiles[3];
    for (int number = 0; number < 3; ++number) {
        TASSIGN(tiles[number], 32 * number);
        TEXPANDS(tiles[number], 0);
    }
    pipe_barrier(PIPE_ALL);
    const auto *step = reinterpret_cast<int32_t *>(scripts->buffer.addr);
    for (step += words[2] * scripts->shapes[1]; *step != END; step += 4) {
        const int32_t a = step[1], b = step[2], id = step[3];
        // clang-format off
        switch (*step) {
        case LOAD: TLOAD(tiles[a], Row(rows + 8 * b)); break;
        case STORE: TSTORE(Row(rows + 8 * b), tiles[a]); break;
        case COPY: TMOV(tiles[a], tiles[b]); break;
        case GET: asm volatile("" : : "r"(tiles[a].GetValue(0))); break;
        case SET: set_flag(a, b, id); break;
        case WAIT: wait_flag(a, b, id); break;
        case DRAIN: pipe_barrier(PIPE_ALL); break;
        }
        // clang-format on
    }
    pipe_barrier(PIPE_ALL);
}
