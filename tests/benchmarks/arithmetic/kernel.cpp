// Repeats one instruction on 128×128 float32 tiles. Its scalars are which one, and how many times.
#include "tensor.h"

using namespace pto;

constexpr int SIDE = 128, BYTES = SIDE * SIDE * sizeof(float);
using Square = Tile<TileType::Vec, float, SIDE, SIDE>;
using Staged =
    Tile<TileType::Mat, float, SIDE, SIDE, BLayout::ColMajor, SIDE, SIDE, SLayout::RowMajor>;
using Whole = GlobalTensor<float, TileShape2D<float, SIDE, SIDE>, BaseShape2D<float, SIDE, SIDE>>;

static Whole whole(int64_t word) {
    return Whole(reinterpret_cast<float *>(reinterpret_cast<ChipTensor *>(word)->buffer.addr));
}

template <typename AnyTile>
static AnyTile at(int byte) {
    AnyTile tile;
    TASSIGN(tile, byte);
    return tile;
}

static void multiply(int64_t *words) {
    const auto staged = at<Staged>(0);
    const auto a = at<TileLeft<float, SIDE, SIDE>>(0);
    const auto b = at<TileRight<float, SIDE, SIDE>>(0);
    const auto product = at<TileAcc<float, SIDE, SIDE>>(0);
    TLOAD(staged, whole(words[0]));
    pipe_barrier(PIPE_ALL);
    TMOV(a, staged);
    TMOV(b, staged);
    pipe_barrier(PIPE_ALL);
    for (int64_t turn = 0; turn < words[4]; ++turn)
        TMATMUL(product, a, b);
    pipe_barrier(PIPE_ALL);
    TSTORE(whole(words[2]), product);
    pipe_barrier(PIPE_ALL);
}

extern "C" void kernel_entry(int64_t *words) {
    if (words[3] == 0)
        return multiply(words);
    const auto a = at<Square>(0), b = at<Square>(BYTES), d = at<Square>(2 * BYTES);
    const auto halves = at<Tile<TileType::Vec, half, SIDE, SIDE>>(2 * BYTES);
    const auto column = at<Tile<TileType::Vec, float, SIDE, 1, BLayout::ColMajor>>(BYTES);
    const auto mask =
        at<Tile<TileType::Vec, uint8_t, SIDE, 32, BLayout::RowMajor, SIDE, 16>>(BYTES);
    TLOAD(a, whole(words[0]));
    TLOAD(b, whole(words[1]));
    pipe_barrier(PIPE_ALL);
    for (int64_t turn = 0; turn < words[4]; ++turn) {
        // clang-format off
        switch (words[3]) { // in the order of PEERS, in tiles.py
        case 1: TADD(d, a, b); break;
        case 2: TMULS(d, a, 3.0f); break;
        case 3: TDIV(d, a, b); break;
        case 4: TMAX(d, a, b); break;
        case 5: TEXP(d, a); break;
        case 6: TLOG(d, a); break;
        case 7: TSQRT(d, a); break;
        case 8: TROWEXPANDSUB(d, a, column); break;
        case 9: TCOLEXPANDMUL(d, a, b); break;
        case 10: TCVT(halves, a, RoundMode::CAST_ROUND); break;
        case 11: TCMPS(mask, a, 1.0f, CmpMode::LT); break;
        case 12: TSEL(d, mask, a, b); break;
        case 13: TROWSUM(column, a); break;
        case 14: TROWMAX(column, a); break;
        case 15: TCOLSUM(d, a); break;
        case 16: TCOLMAX(d, a); break;
        case 17: TROWARGMAX(column, a, d); break;
        }
        // clang-format on
    }
    pipe_barrier(PIPE_ALL);
}
