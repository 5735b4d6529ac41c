// Runs one tile instruction on tiles whose forms are data, so that one build serves every test.
//
// Its tensors are a table with a row for each case, and the bytes of each case's tiles. Its scalar
// picks the case. tests/cpp/tiles.py writes both.
#include "tensor.h"

using namespace pto;

constexpr int TILES = 6, SLOT = 8192, FIELDS = 11;

struct Case {
    int64_t call, x, y, mode, saturates;
    double real;
    int64_t tiles[TILES][FIELDS];
};

using Bytes = GlobalTensor<uint8_t, Shape<1, 1, 1, 1, SLOT>, Stride<1, 1, 1, SLOT, 1>>;

// Each line is a call, which the tests know by its text.
static void issue(const Case &given, tmr::Local (&tiles)[TILES], MrgSortExecutedNumList &counts) {
    const auto &[a, b, c, d, e, f] = tiles;
    const int64_t x = given.x, y = given.y;
    const auto s = static_cast<float>(given.real);
    const auto test = static_cast<CmpMode>(given.mode);
    const auto rounding = static_cast<RoundMode>(given.mode);
    const auto saturation = given.saturates ? SaturationMode::ON : SaturationMode::OFF;
    using Any = tmr::Local;
    // clang-format off
#define CALL(...) case __LINE__: __VA_ARGS__; break;
    switch (given.call) {
    CALL(TADD(a, b, c))
    CALL(TADDS(a, b, s))
    CALL(TSUB(a, b, c))
    CALL(TSUBS(a, b, s))
    CALL(TMUL(a, b, c))
    CALL(TMULS(a, b, s))
    CALL(TMAX(a, b, c))
    CALL(TMAXS(a, b, s))
    CALL(TMIN(a, b, c))
    CALL(TMINS(a, b, s))
    CALL(TDIV(a, b, c))
    CALL(TDIVS(a, b, s))
    CALL(TDIVS(a, s, b))
    CALL(TFMOD(a, b, c))
    CALL(TFMODS(a, b, s))
    CALL(TREM(a, b, c, d))
    CALL(TREMS(a, b, s, c))
    CALL(TPOW(a, b, c, d))
    CALL(TPOWS(a, b, s, c))
    CALL(TPRELU(a, b, c, d))
    CALL(TLRELU(a, b, s))
    CALL(TAND(a, b, c))
    CALL(TANDS(a, b, s))
    CALL(TOR(a, b, c))
    CALL(TORS(a, b, s))
    CALL(TXOR(a, b, c, d))
    CALL(TXORS(a, b, s, c))
    CALL(TSHL(a, b, c))
    CALL(TSHLS(a, b, s))
    CALL(TSHR(a, b, c))
    CALL(TSHRS(a, b, s))
    CALL(TNOT(a, b))
    CALL(TNEG(a, b))
    CALL(TABS(a, b))
    CALL(TRELU(a, b))
    CALL(TEXP(a, b))
    CALL(TLOG(a, b))
    CALL(TSQRT(a, b))
    CALL(TRSQRT(a, b))
    CALL(TRSQRT(a, b, c))
    CALL(TRECIP(a, b))
    CALL(TADDC(a, b, c, d))
    CALL(TADDSC(a, b, s, c))
    CALL(TSUBC(a, b, c, d))
    CALL(TSUBSC(a, b, s, c))
    CALL(TAXPY(a, b, s))
    CALL(TMULADDDST(a, b, c))
    CALL(TFUSEDMULADD(a, b, c))
    CALL(TFUSEDMULADDRELU(a, b, c))
    CALL(TSUBRELU(a, b, c))
    CALL(TEXPANDS(a, s))
    CALL(TMOV(a, b))
    CALL(TADDRELUCONV(a, b, c))
    CALL(TSUBRELUCONV(a, b, c))
    CALL(TADDDEQRELU(a, b, c, s, d))
    CALL(TDEQUANT(a, b, c, d))
    CALL(TROWEXPANDADD(a, b, c))
    CALL(TROWEXPANDSUB(a, b, c))
    CALL(TROWEXPANDMUL(a, b, c))
    CALL(TROWEXPANDMAX(a, b, c))
    CALL(TROWEXPANDMIN(a, b, c))
    CALL(TROWEXPANDDIV(a, b, c))
    CALL(TROWEXPANDEXPDIF(a, b, c))
    CALL(TCOLEXPANDADD(a, b, c))
    CALL(TCOLEXPANDSUB(a, b, c))
    CALL(TCOLEXPANDMUL(a, b, c))
    CALL(TCOLEXPANDMAX(a, b, c))
    CALL(TCOLEXPANDMIN(a, b, c))
    CALL(TCOLEXPANDDIV(a, b, c))
    CALL(TCOLEXPANDEXPDIF(a, b, c))
    CALL(TROWEXPAND(a, b))
    CALL(TCOLEXPAND(a, b))
    CALL(TROWSUM(a, b, c))
    CALL(TROWPROD(a, b, c))
    CALL(TROWMAX(a, b, c))
    CALL(TROWMIN(a, b, c))
    CALL(TCOLSUM(a, b))
    CALL(TCOLPROD(a, b))
    CALL(TCOLMAX(a, b))
    CALL(TCOLMIN(a, b))
    CALL(TROWARGMAX(a, b, c))
    CALL(TROWARGMAX(a, b, c, d))
    CALL(TROWARGMIN(a, b, c))
    CALL(TROWARGMIN(a, b, c, d))
    CALL(TCOLARGMAX(a, b, c))
    CALL(TCOLARGMAX(a, b, c, d))
    CALL(TCOLARGMIN(a, b, c))
    CALL(TCOLARGMIN(a, b, c, d))
    CALL(TPARTADD(a, b, c))
    CALL(TPARTMUL(a, b, c))
    CALL(TPARTMAX(a, b, c))
    CALL(TPARTMIN(a, b, c))
    CALL(TPARTARGMAX(a, b, c, d, e, f))
    CALL(TPARTARGMIN(a, b, c, d, e, f))
    CALL(TPAIRREDUCESUM(a, b))
    CALL(TCVT(a, b, rounding, saturation))
    CALL(TCVT(a, b, c, rounding, saturation))
    CALL(TEXTRACT(a, b, x, y))
    CALL(TINSERT(a, b, x, y))
    CALL(TTRANS(a, b, c))
    CALL(TCONCAT(a, b, c))
    CALL(TCONCAT(a, b, c, d, e, f))
    CALL(TFILLPAD(a, b))
    CALL(TFILLPAD_INPLACE(a, b))
    CALL(TFILLPAD_EXPAND(a, b))
    CALL(TINTERLEAVE(a, b, c, d))
    CALL(TDEINTERLEAVE(a, b, c, d))
    CALL(TCI<Any, int, 0>(a, x))
    CALL(TCI<Any, Any, int, 1>(a, x, b))
    CALL(TTRI<Any, 0>(a, x))
    CALL(TTRI<Any, 1>(a, x))
    CALL(TMATMUL(a, b, c))
    CALL(TMATMUL_ACC(a, d, b, c))
    CALL(TMATMUL_BIAS(a, b, c, d))
    CALL(TGEMV(a, b, c))
    CALL(TGEMV_ACC(a, d, b, c))
    CALL(TGEMV_BIAS(a, b, c, d))
    CALL(TMATMUL_MX(a, b, c, d, e))
    CALL(TGEMV_MX(a, b, c, d, e))
    CALL(TCMP(a, b, c, test))
    CALL(TCMPS(a, b, s, test))
    CALL(TCMPS(a, b, c, test))
    CALL(TSEL(a, b, c, d, e))
    CALL(TSELS(a, b, c, d, s))
    CALL(TGATHER(a, b, c, d))
    CALL(TGATHERB(a, b, c))
    CALL(TGATHER<Any, Any, MaskPattern::P0101>(a, b))
    CALL(TGATHER<Any, Any, MaskPattern::P1010>(a, b))
    CALL(TGATHER<Any, Any, MaskPattern::P0001>(a, b))
    CALL(TGATHER<Any, Any, MaskPattern::P0010>(a, b))
    CALL(TGATHER<Any, Any, MaskPattern::P0100>(a, b))
    CALL(TGATHER<Any, Any, MaskPattern::P1000>(a, b))
    CALL(TGATHER<Any, Any, MaskPattern::P1111>(a, b))
    CALL(TGATHER<Any, Any, Any, Any, Any, CmpMode::GT>(a, b, c, d, e, x))
    CALL(TSCATTER(a, b, c))
    CALL(TSCATTER<MaskPattern::P0010>(a, b))
    CALL(TSCATTER<MaskPattern::P0010, ScatterAxis::SCATTER_COL>(a, b))
    CALL(TSORT32(a, b, c))
    CALL(TSORT32(a, b, c, d))
    CALL(TMRGSORT(a, b, x))
    CALL(TMRGSORT<Any, Any, Any, Any, false>(a, counts, b, c, d))
    CALL(TMRGSORT<Any, Any, Any, Any, Any, Any, false>(a, counts, b, c, d, e, f))
    }
    // clang-format on
}

extern "C" void kernel_entry(int64_t *words) {
    const auto start_of = [&](int tensor) {
        return reinterpret_cast<ChipTensor *>(words[tensor])->buffer.addr;
    };
    const Case &given = reinterpret_cast<const Case *>(start_of(0))[words[2]];
    uint8_t *const bytes = reinterpret_cast<uint8_t *>(start_of(1)) + words[2] * TILES * SLOT;
    tmr::Form forms[TILES], raw_forms[TILES];
    tmr::Local tiles[TILES], raw[TILES];
    for (int number = 0; number < TILES; ++number) {
        const int64_t *field = given.tiles[number];
        const auto space = static_cast<TileType>(field[0]);
        forms[number] = {space,
                         static_cast<tmr::Type>(field[1]),
                         field[2],
                         field[3],
                         static_cast<BLayout>(field[4]),
                         static_cast<SLayout>(field[5]),
                         static_cast<int>(field[6]),
                         static_cast<PadValue>(field[7]),
                         CompactMode::Null};
        tiles[number] = {&forms[number], static_cast<uint64_t>(field[10] * SLOT), field[8],
                         field[9]};
        raw_forms[number] = {space, tmr::Type::U8, 1, SLOT};
        raw[number] = {&raw_forms[number], static_cast<uint64_t>(number * SLOT), 1, SLOT};
        TLOAD(raw[number], Bytes(bytes + number * SLOT));
    }
    MrgSortExecutedNumList counts = {};
    pipe_barrier(PIPE_ALL);
    issue(given, tiles, counts);
    pipe_barrier(PIPE_ALL);
    for (int number = 0; number < TILES; ++number)
        TSTORE(Bytes(bytes + number * SLOT), raw[number]);
    pipe_barrier(PIPE_ALL);
}
