// A kernel for launches.cpp. Its arguments are x, y, a new output, a case, and a number.
#include <algorithm>
#include <cstring>
#include <pto/pto-inst.hpp>

#include "careful.h"
#include "intrinsic.h"
#include "tensor.h"

using namespace pto;

enum Case {
    NOTHING,
    MEMCPY,
    STD_COPY,
    STD_FILL,
    FILL_BYTES,
    STRUCT_COPY,
    FEEDS_A_TILE,
    STORE_ONE,
    INCREMENT,
    READ_Y,
    BY_BLOCK,
    BY_LANE,
    UNCACHED,
    COUNT,
    NEIGHBOUR,
    TILE_COPY,
    TILE_SUM,
    INDEX_THROUGH_TILE,
    INDEX_AFTER_SUM,
    INDEX_FROM_Y,
    SCATTER,
    GATHER,
    PUT,
    FILL_FRESH,
    LOAD_FRESH,
    SCRATCH,
    UPDATE_FRESH,
    SCALAR_FRESH,
    ADD_TO_FRESH,
    WRITE_X,
    BY_ADDRESS,
    SHORT_FLOATS,
    WAIT,
    GIVE_UP,
    OTHER_CHIP,
    CRASH,
    WILD,
    ENDLESS,
    OFF_THE_END,
};

#ifdef __DAV_CUBE__
constexpr bool IS_CUBE = true;
#else
constexpr bool IS_CUBE = false;
#endif

using Row = GlobalTensor<int32_t, Shape<1, 1, 1, 1, 8>, Stride<8, 8, 8, 8, 1>>;
using Values = Tile<TileType::Vec, int32_t, 1, 8>;

struct Triple {
    int32_t values[3];
};

static int32_t *elements(int64_t word) {
    const auto *tensor = reinterpret_cast<ChipTensor *>(word);
    return reinterpret_cast<int32_t *>(tensor->buffer.addr) + tensor->start_offset;
}

KERNEL(words) {
    int32_t *x = elements(words[0]), *y = elements(words[1]), *fresh = elements(words[2]);
    int64_t n = words[4];
    const int32_t block = get_block_idx(words);
    Values tile, alias;
    TASSIGN(tile, 0);
    TASSIGN(alias, 64);
    TRANDOM(tile), TRANDOM(alias), settle();
    switch (words[3]) {
    case NOTHING:
        break;
    case MEMCPY:
        memcpy(y + 2, x + 4, 3 * sizeof *x); // memcpy
        break;
    case STD_COPY:
        std::copy(x + 4, x + 4 + n, y + 2); // std_copy
        break;
    case STD_FILL:
        std::fill(y + 2, y + 2 + n, 7); // std_fill
        break;
    case FILL_BYTES:
        std::fill_n(reinterpret_cast<char *>(y + 2), 4 * n, char{7}); // fill_bytes
        break;
    case STRUCT_COPY:
        *reinterpret_cast<Triple *>(y + 2) = *reinterpret_cast<Triple *>(x + 4); // struct_copy
        break;
    case FEEDS_A_TILE:
        TMULS(tile, tile, x[4]); // feeds_a_tile
        TSTORE(Row(y), tile);
        break;
    case STORE_ONE:
        y[n] = 5; // store_one
        break;
    case INCREMENT:
        y[n] += x[0]; // increment
        break;
    case READ_Y:
        fresh[0] = y[n]; // read_y
        break;
    case BY_BLOCK:
        y[block * n] = block; // by_block
        break;
    case BY_LANE:
        y[16 * (IS_CUBE ? 2 : get_sub_block_id(words))] =
            10 * get_block_num(words) + get_subblockid();
        break;
    case UNCACHED:
        st_dev(block, y + block, 0);
        break;
    case COUNT:
        st_atomic<int32_t>(2, y);
        break;
    case NEIGHBOUR:
        y[16 * block] = y[16 * (1 - block)]; // neighbour
        break;
    case TILE_COPY:
        TLOAD(tile, Row(x + n));          // load
        TSTORE(Row(y + 8 * block), tile); // store
        break;
    case TILE_SUM: // which is unknown
        TLOAD(tile, Row(x));
        TADD(tile, tile, alias);
        TSTORE(Row(y + n), tile); // tile_sum
        break;
    case INDEX_THROUGH_TILE:
        TLOAD(tile, Row(x));
        TRESHAPE(alias, tile);
        tile.SetValue(1, 40);
        y[alias.GetValue(2) + alias.GetValue(1)] = 1;
        break;
    case INDEX_AFTER_SUM:
        TLOAD(tile, Row(x));
        TRANDOM(alias);
        TADD(tile, tile, alias), settle();
        tile.SetValue(3, 4);
        y[tile.GetValue(n)] = 1; // index_after_sum
        break;
    case INDEX_FROM_Y:
        TSTORE(Row(fresh + 8), tile);
        fresh[y[0]] = 1; // index_from_y
        break;
    case SCATTER:
        TLOAD(tile, Row(x + n));
        MSCATTER<Coalesce::Elem, ScatterAtomicOp::None, ScatterOOB::Skip>(Row(y), alias, tile);
        break;
    case GATHER:
        TLOAD(tile, Row(x + n));
        MGATHER<Coalesce::Elem, GatherOOB::Wrap>(alias, Row(y), tile);
        break;
    case PUT:
        comm::TPUT(Row(y), Row(x + n), tile);
        break;
    case FILL_FRESH:
        TSTORE(Row(fresh + n), tile);
        break;
    case LOAD_FRESH:
        TLOAD(tile, Row(fresh + n)); // load_fresh
        TSTORE(Row(y), tile);
        break;
    case SCRATCH:
        TSTORE(Row(fresh), tile);
        fresh[8] = 1;
        TLOAD(tile, Row(fresh + n));
        TSTORE(Row(y), tile);
        break;
    case UPDATE_FRESH:
        TLOAD(tile, Row(fresh));
        TSTORE(Row(fresh), tile);
        break;
    case SCALAR_FRESH:
        y[0] = fresh[n];
        break;
    case ADD_TO_FRESH:
        TSTORE<Values, Row, AtomicType::AtomicAdd>(Row(fresh + n), tile);
        break;
    case WRITE_X:
        x[n] = 0; // write_x
        break;
    case BY_ADDRESS:
        reinterpret_cast<int32_t *>(words[5])[3] = 1;
        break;
    case SHORT_FLOATS:
        for (int place = 0; place < 64; ++place) {
            const float value = from_u64<float>(x[place]);
            y[place] = n ? to_u64<float>(half(value)) : to_u64<float>(bfloat16_t(value));
        }
        break;
    case WAIT:
        comm::TWAIT(comm::Signal(y), 1, comm::WaitCmp::GE); // wait
        break;
    case GIVE_UP:
        y[1] = 1;
        y[2] = tile.GetValue(0);
        break;
    case OTHER_CHIP:
        y[0] = *reinterpret_cast<int32_t *>(int64_t{1} << 44);
        break;
    case CRASH:
        *reinterpret_cast<int32_t *>(n) = 1; // crash
        break;
    case WILD:
        memset(words - 4096, 0xff, 1 << 20);
        break;
    case ENDLESS:
        while (n) { // endless
            asm volatile("");
        }
        break;
    case OFF_THE_END:
        for (;; ++n)
            y[n] = 1;
        break;
    }
}
