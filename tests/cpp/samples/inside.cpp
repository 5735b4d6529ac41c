// Faults inside one core, each with a twin that has none. Its tensors are x and y, of 64 floats.
// Its scalars are a case, and whether to be right.
#include "intrinsic.h"
#include "pipe_sync.h"
#include "tensor.h"

using namespace pto;

enum Case {
    LOAD_THEN_ADD,
    THROUGH_A_THIRD_PIPE,
    WRONG_BARRIER,
    REUSE_IN_A_LOOP,
    ROWS_BETWEEN,
    SCRATCH,
    GET_VALUE,
    SET_VALUE,
    STORE_THEN_LOAD,
    STORE_THEN_SCALAR,
    SCALAR_IN_ITS_LINE,
    RETURNS_EARLY,
    NOTIFIES_EARLY,
    EVENTS,
    WAIT_COMES_FIRST,
    SET_TWICE,
    LEFT_SET,
    PAST_THE_END,
    MISALIGNED,
    NO_ADDRESS,
    NEVER_WRITTEN,
    DIRTY_LINE,
    STALE_LINE,
    LEFT_DIRTY,
    SENDS_A_SCALAR,
    SENDS_A_TILE,
    SENDS_WHILE_LOADING,
};

using Row = GlobalTensor<float, Shape<1, 1, 1, 1, 8>, Stride<8, 8, 8, 8, 1>>;
using Values = Tile<TileType::Vec, float, 1, 8>;
using Narrow = Tile<TileType::Vec, float, 2, 16, BLayout::RowMajor, 2, 8>;

template <typename AnyTile = Values>
static AnyTile at(int byte) {
    AnyTile tile;
    TASSIGN(tile, byte);
    return tile;
}

#define FLAG(from, to)                                                                             \
    (set_flag(PIPE_##from, PIPE_##to, EVENT_ID0), wait_flag(PIPE_##from, PIPE_##to, EVENT_ID0))
#define DRAIN pipe_barrier(PIPE_ALL)

extern "C" void kernel_entry(int64_t *words) {
    float *const x = *reinterpret_cast<float **>(words[0]);
    float *const y = *reinterpret_cast<float **>(words[1]);
    auto *const cell = reinterpret_cast<int32_t *>(y + 48);
    const bool right = words[3], is_second = get_block_idx(words);
    Values a = at(0), b = at(32), unassigned;
    // clang-format off
    switch (words[2]) {
    case LOAD_THEN_ADD:
        TLOAD(a, Row(x));
        if (right) FLAG(MTE2, V);
        TADDS(b, a, 1.0f);
        TADD(b, b, a);
        break;
    case THROUGH_A_THIRD_PIPE:
        TLOAD(a, Row(x));
        FLAG(MTE2, V);
        right ? FLAG(V, MTE3) : FLAG(MTE3, V);
        TSTORE(Row(y), a);
        break;
    case WRONG_BARRIER:
        TLOAD(a, Row(x));
        pipe_barrier(right ? PIPE_ALL : PIPE_MTE2);
        TSTORE(Row(y), a);
        break;
    case REUSE_IN_A_LOOP:
        for (int row = 0; row < 4; ++row) {
            TLOAD(a, Row(x + 8 * row));
            FLAG(MTE2, MTE3);
            TSTORE(Row(y + 8 * row), a);
            if (right) FLAG(MTE3, MTE2);
        }
        break;
    case ROWS_BETWEEN:
        TEXPANDS(at<Narrow>(0), 1.0f);
        TLOAD(at(right ? 32 : 64), Row(x));
        break;
    case SCRATCH:
        TEXPANDS(a, 1.0f), FLAG(V, MTE3);
        TSTORE(Row(y), a);
        TROWSUM(b, a, right ? at(64) : a);
        break;
    case GET_VALUE:
        TLOAD(a, Row(x));
        if (right) FLAG(MTE2, S);
        TEXPANDS(b, a.GetValue(1));
        break;
    case SET_VALUE:
        a.SetValue(1, 2.0f);
        if (right) FLAG(S, V);
        TADD(b, a, a);
        break;
    case STORE_THEN_LOAD:
        TEXPANDS(a, 1.0f), DRAIN, TSTORE(Row(y), a);
        if (right) FLAG(MTE3, MTE2);
        TLOAD(b, Row(y));
        break;
    case STORE_THEN_SCALAR:
        TEXPANDS(a, 1.0f), DRAIN, TSTORE(Row(y), a);
        TEXPANDS(b, y[right ? 8 : 7]);
        break;
    case SCALAR_IN_ITS_LINE:
        TEXPANDS(a, 1.0f), DRAIN, TSTORE(Row(y), a);
        y[right ? 16 : 15] = 1;
        dcci(y, ENTIRE_DATA_CACHE);
        break;
    case RETURNS_EARLY:
        TEXPANDS(a, 1.0f), DRAIN, TSTORE(Row(y), a);
        if (right) pipe_sync();
        return;
    case NOTIFIES_EARLY:
        TEXPANDS(a, 1.0f), DRAIN, TSTORE(Row(y), a);
        if (right) pipe_sync();
        comm::TNOTIFY(comm::Signal(cell), 1, comm::NotifyOp::Set);
        return;
    case EVENTS: {
        Event<Op::TLOAD, Op::TADDS> loaded = TLOAD(a, Row(x));
        Event<Op::TADDS, Op::TSTORE_VEC> added;
        added = right ? TADDS(b, a, 1.0f, loaded) : TADDS(b, a, 1.0f);
        TSTORE(Row(y), b, added);
        if (!right) TSYNC(loaded);
        break;
    }
    case WAIT_COMES_FIRST:
        TEXPANDS(a, 0.0f), DRAIN;
        wait_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID1);
        TSTORE(Row(y), a);
        TLOAD(a, Row(x));
        set_flag(PIPE_MTE2, PIPE_MTE3, right ? EVENT_ID1 : EVENT_ID2);
        break;
    case SET_TWICE:
        for (int turn = 0; turn < 2 - right; ++turn)
            set_flag(PIPE_V, PIPE_MTE2, EVENT_ID0);
        wait_flag(PIPE_V, PIPE_MTE2, EVENT_ID0);
        break;
    case LEFT_SET:
        set_flag(PIPE_V, PIPE_MTE2, EVENT_ID0);
        if (right) wait_flag(PIPE_V, PIPE_MTE2, EVENT_ID0);
        break;
    case PAST_THE_END:
        TEXPANDS(a = at(192 * 1024 - 32 * right), 1.0f);
        TEXP(b, a);
        break;
    case MISALIGNED: TEXPANDS(at(right ? 32 : 16), 1.0f); break;
    case NO_ADDRESS: TEXPANDS(right ? a : unassigned, 1.0f); break;
    case NEVER_WRITTEN: TEXPANDS(a, 1.0f), TEXP(b, right ? a : b); break;
    case DIRTY_LINE:
        y[15] = 1;
        dcci(y + (right ? 1 : 16), SINGLE_CACHE_LINE);
        TLOAD(a, Row(y));
        break;
    case STALE_LINE:
        TEXPANDS(a, y[12]), DRAIN, TSTORE(Row(y), a), DRAIN;
        if (right) dcci(y, SINGLE_CACHE_LINE, CACHELINE_OUT);
        TEXPANDS(b, y[0]);
        break;
    case LEFT_DIRTY:
        y[0] = y[16] = 1;
        dcci(y, right ? ENTIRE_DATA_CACHE : SINGLE_CACHE_LINE);
        break;
    // In these, block 0 hands y[0:8] over to block 1.
    case SENDS_A_SCALAR:
    case SENDS_A_TILE:
    case SENDS_WHILE_LOADING:
        TEXPANDS(a, 1.0f), DRAIN;
        if (is_second) {
            comm::TWAIT(comm::Signal(cell), 1, comm::WaitCmp::GE);
            words[2] == SENDS_WHILE_LOADING ? TSTORE(Row(y), a) : TLOAD(a, Row(y));
            break;
        }
        if (words[2] == SENDS_A_SCALAR) y[0] = 1;
        if (words[2] == SENDS_A_TILE) TSTORE(Row(y), a);
        if (words[2] == SENDS_WHILE_LOADING) TLOAD(a, Row(y));
        if (right) DRAIN, dcci(y, SINGLE_CACHE_LINE);
        st_atomic<int32_t>(1, cell);
        dcci(y, SINGLE_CACHE_LINE);
    }
    // clang-format on
    DRAIN;
}
