// Kernels on unknown and unwritten values. The tensors are x, y and a new output, of 64 floats
// each.
#include "intrinsic.h"
#include "tensor.h"

using namespace pto;

enum Case {
    NOTHING,
    FILLS_HALF,
    COPIES_OUT,
    DROPS,
    PADS,
    SELECTS,
    SUMS,
    MULTIPLIES_ROWS,
    PASSES_ON,
    BRANCHES,
    INDEXES,
    SCALES,
    SCALES_BY_INVERSE,
    SCALES_BY_TILE,
    SCALES_BY_SHORT,
    SCALES_IN_HELPER,
    COPIES_ONE,
    COPIES_SOME,
    IS_GREATER,
    IS_EQUAL,
    IS_ITSELF,
    TRUNCATES,
    TAKES_BITS,
    TAKES_SIGN,
    READS_AS_INTEGER,
    CLAMPS,
    DECIDES_IN_HELPER,
    DECIDES_LATER,
    DECIDES_ON_A_COPY,
    DECIDES_ON_SHORT,
    CALLS_A_LIBRARY
};

extern "C" float powf(float, float);

template <int COUNT, typename T = float>
using Part = GlobalTensor<T, Shape<1, 1, 1, 1, COUNT>, Stride<1, 1, 1, 64, 1>>;
template <int COUNT, typename T = float, PadValue PAD = PadValue::Null>
using Row = Tile<TileType::Vec, T, 1, 64, BLayout::RowMajor, 1, COUNT, SLayout::NoneBox, 512, PAD>;

template <typename AnyTile>
static AnyTile at(int slot) {
    AnyTile tile;
    TASSIGN(tile, slot * 1024);
    return tile;
}

#define THEN pipe_barrier(PIPE_ALL);

[[gnu::noinline]] static void scale(Row<64> &row, float gain) { TMULS(row, row, gain); }
[[gnu::noinline]] static float first_of(const float *values) { return values[0]; }
[[gnu::noinline]] static int sign_of(float value) { return value < 0; }
[[gnu::noinline]] static int sign_at(const float *value) { return *value < 0; }
static float kept[4];

extern "C" void kernel_entry(int64_t *words) {
    const auto tensor = [&](int number) {
        return reinterpret_cast<float *>(
            reinterpret_cast<ChipTensor *>(words[number])->buffer.addr);
    };
    float *const x = tensor(0), *const y = tensor(1), *const made = tensor(2);
    auto row = at<Row<64>>(0), other = at<Row<64>>(1);
    TEXPANDS(row, 1.0f);
    THEN;
    int choice = 0;
    // clang-format off
    switch (words[3]) {
    case FILLS_HALF: TSTORE(Part<32>(made), at<Row<32>>(0)); THEN; return;
    case COPIES_OUT: TLOAD(row, Part<64>(made)); THEN; TADDS(row, row, 1.0f); break; // copies out
    case DROPS: TLOAD(other, Part<64>(made)); THEN; TEXP(other, other); break;
    case PADS: TLOAD(row, Part<64>(made)); THEN; TFILLPAD(at<Row<64, float, PadValue::Zero>>(0), at<Row<32>>(0)); break;
    case SELECTS:
        TLOAD(other, Part<64>(made)); TCI(at<Row<64, int32_t>>(2), 0); THEN;
        TCMPS(at<Row<8, uint8_t>>(3), at<Row<64, int32_t>>(2), 32, CmpMode::LT);
        TSEL(row, at<Row<8, uint8_t>>(3), other, row, at<Row<64>>(4));
        break;
    case SUMS: TLOAD(other, Part<64>(made)); THEN; TROWSUM(row, other, at<Row<64>>(2)); break;
    case MULTIPLIES_ROWS: {
        using Square = GlobalTensor<float, Shape<1, 1, 1, 8, 8>, Stride<1, 1, 1, 8, 1>>;
        using Staged = Tile<TileType::Mat, float, 16, 16, BLayout::ColMajor, 8, 8, SLayout::RowMajor>;
        auto left = at<TileLeft<float, 16, 16, 8, 8>>(0);
        auto right = at<TileRight<float, 16, 16, 8, 8>>(0);
        TLOAD(at<Staged>(0), Square(made)); TLOAD(at<Staged>(1), Square(y)); THEN;
        TMOV(left, at<Staged>(0)); TMOV(right, at<Staged>(1)); THEN;
        TMATMUL(at<TileAcc<float, 16, 16, 8, 8>>(0), left, right); THEN;
        TSTORE(Square(y), at<TileAcc<float, 16, 16, 4, 8>>(0)); THEN;
        return;
    }
    case PASSES_ON: TLOAD(row, Part<64>(made)); THEN; TSTORE(Part<64>(made), row); THEN; return; // passes on
    case BRANCHES: TLOAD(other, Part<64>(made)); THEN; choice = other.GetValue(40) > 0; break; // branches
    case INDEXES:
        TLOAD(at<Row<64, int32_t>>(1), Part<64, int32_t>(reinterpret_cast<int32_t *>(made))); THEN; // indexes
        MGATHER<Coalesce::Elem, GatherOOB::Clamp>(row, Part<64>(y), at<Row<64, int32_t>>(1));
        break;
    case SCALES: TMULS(row, row, x[0]); break;
    case SCALES_BY_INVERSE: TMULS(row, row, -1.0f / (x[0] + x[1] * 0.5)); break;
    case SCALES_BY_TILE: TLOAD(other, Part<64>(x)); THEN; TMULS(row, row, other.GetValue(3)); break;
    case SCALES_BY_SHORT: TMULS(row, row, static_cast<float>(reinterpret_cast<bfloat16_t *>(x)[1])); break;
    case SCALES_IN_HELPER: scale(row, first_of(x)); break;
    case COPIES_ONE: y[5] = x[0]; dcci(y, ENTIRE_DATA_CACHE); return;
    case COPIES_SOME: memcpy(y + 4, x, 4 * words[4]); dcci(y, ENTIRE_DATA_CACHE); return;
    case IS_GREATER: choice = x[0] > 0; break;
    case IS_EQUAL: choice = x[0] == 0; break;
    case IS_ITSELF: choice = x[0] != x[0]; break;
    case TRUNCATES: choice = static_cast<int>(x[0] * 2); break;
    case TAKES_BITS: choice = __builtin_bit_cast(int, x[0] + 1) & 1; break;
    case TAKES_SIGN: TMULS(row, row, __builtin_copysignf(1, x[0])); break;
    case READS_AS_INTEGER: choice = reinterpret_cast<int *>(x)[0] == 0; break;
    case CLAMPS: TMULS(row, row, x[0] < 1 ? x[0] : 1); break;
    case DECIDES_IN_HELPER: choice = sign_of(x[0]); break;
    case DECIDES_LATER: kept[words[4]] = x[0]; THEN; choice = sign_at(kept + words[4]); break;
    case DECIDES_ON_A_COPY: memcpy(&choice, x, words[4] + 2); choice &= 1; break;
    case DECIDES_ON_SHORT: choice = reinterpret_cast<half *>(x)[0] > 0; break;
    case CALLS_A_LIBRARY: TMULS(row, row, powf(x[0], words[4] - 2)); break;
    }
    // clang-format on
    THEN;
    if (choice == 0)
        TSTORE(Part<64>(y), row); // stores
    THEN;
}
