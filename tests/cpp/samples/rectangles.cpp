// A kernel that makes the transfers that its first tensor lists, on its second.
#include <pto/pto-inst.hpp>

#include "careful.h"
#include "tensor.h"

using namespace pto;

struct Transfer {
    int32_t is_store, by_columns, offset, shape[5], strides[5], rows, columns;
};

template <Layout LAYOUT>
static void make(const Transfer &plan, int16_t *start) {
    const int32_t *n = plan.shape, *step = plan.strides;
    const GlobalTensor<int16_t, Shape<>, Stride<>, LAYOUT> global(
        start + plan.offset, {n[0], n[1], n[2], n[3], n[4]},
        {step[0], step[1], step[2], step[3], step[4]});
    Tile<TileType::Vec, int16_t, 64, 64, BLayout::RowMajor, DYNAMIC, DYNAMIC> tile(plan.rows,
                                                                                   plan.columns);
    TASSIGN(tile, 0);
    TASSIGN(tile, 0);
    TRANDOM(tile);
    if (plan.is_store)
        TSTORE(global, tile);
    else
        TLOAD(tile, global);
}

KERNEL(words) {
    const auto *plans = reinterpret_cast<ChipTensor *>(words[0]);
    auto *start =
        reinterpret_cast<int16_t *>(reinterpret_cast<ChipTensor *>(words[1])->buffer.addr);
    for (uint32_t row = 0; row < plans->shapes[0]; ++row) {
        const Transfer plan = reinterpret_cast<Transfer *>(plans->buffer.addr)[row];
        (plan.by_columns ? make<Layout::DN> : make<Layout::ND>)(plan, start);
    }
}
