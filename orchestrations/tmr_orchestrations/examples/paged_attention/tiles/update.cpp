// Folds one block's peak, total and product into the running ones.
#include "common.h"

namespace {

struct Sums {
    Numbers peak, total;
    ByHead<float> product;

    Sums(int slot, int heads, int length)
        : peak(placed<Numbers>(slot, heads)), total(placed<Numbers>(slot + 1, heads)),
          product(placed<ByHead<float>>(slot + 2, heads, length)) {}

    void load(const int64_t *words, int first) {
        TLOAD(peak, Rows<float>(words[0]).numbers(first));
        TLOAD(total, Rows<float>(words[1]).numbers(first));
        TLOAD(product, Rows<float>(words[2]).heads(first));
    }

    void store(const int64_t *words, int first) const {
        TSTORE(Rows<float>(words[0]).numbers(first), peak);
        TSTORE(Rows<float>(words[1]).numbers(first), total);
        TSTORE(Rows<float>(words[2]).heads(first), product);
    }

    void rescale_to(const Numbers &higher) {
        TSUB(peak, peak, higher);
        TEXP(peak, peak);
        TMUL(total, total, peak);
        TROWEXPANDMUL(product, product, as_column(peak));
        TMOV(peak, higher);
    }
};

} // namespace

extern "C" __aicore__ void kernel_entry(__gm__ int64_t *args) {
    const Rows<float> out(args[6]);
    const bool is_first = args[7], is_last = args[8];
    for (int first = 0; first < out.count; first += HEADS) {
        const int heads = out.heads_from(first);
        Sums sums(0, heads, out.length), before(3, heads, out.length);
        auto higher = placed<Numbers>(6, heads);
        sums.load(args, first);
        if (!is_first)
            before.load(args + 3, first);
        hand_over(PIPE_MTE2, PIPE_V);
        if (!is_first) {
            TMAX(higher, sums.peak, before.peak);
            sums.rescale_to(higher);
            before.rescale_to(higher);
            TADD(sums.total, sums.total, before.total);
            TADD(sums.product, sums.product, before.product);
        }
        if (is_last)
            TROWEXPANDDIV(before.product, sums.product, as_column(sums.total));
        hand_over(PIPE_V, PIPE_MTE3);
        sums.store(args + 3, first);
        if (is_last)
            TSTORE(out.heads(first), before.product);
        pipe_barrier(PIPE_ALL);
    }
}
