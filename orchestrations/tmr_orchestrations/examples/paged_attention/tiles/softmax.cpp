// One block's weights, with each head's peak and total. The scores have only the valid columns.
#include "common.h"

extern "C" __aicore__ void kernel_entry(__gm__ int64_t *args) {
    const Rows<float> scores(args[0]), peaks(args[2]), totals(args[3]);
    const Rows<bfloat16_t> weights(args[1]);
    for (int first = 0; first < scores.count; first += HEADS) {
        const int heads = scores.heads_from(first);
        auto valid = placed<ByHead<float>>(0, heads, scores.length);
        auto all = placed<ByHead<float, PadValue::Min>>(0, heads, weights.length);
        auto rounded = placed<ByHead<bfloat16_t>>(1, heads, weights.length);
        auto spare = placed<ByHead<float>>(2, heads, weights.length);
        auto peak = placed<Numbers>(3, heads), total = placed<Numbers>(4, heads);
        TLOAD(valid, scores.heads(first));
        hand_over(PIPE_MTE2, PIPE_V);
        TMULS(valid, valid, from_u64<float>(args[4]));
        TFILLPAD_INPLACE(all, valid);
        TROWMAX(as_column(peak), all, spare);
        TROWEXPANDSUB(all, all, as_column(peak));
        TEXP(all, all);
        TCVT(rounded, all, RoundMode::CAST_RINT);
        TCVT(all, rounded, RoundMode::CAST_NONE); // so that the total is of what PV will see
        TROWSUM(as_column(total), all, spare);
        hand_over(PIPE_V, PIPE_MTE3);
        TSTORE(weights.heads(first), rounded);
        TSTORE(peaks.numbers(first), peak);
        TSTORE(totals.numbers(first), total);
        pipe_barrier(PIPE_ALL);
    }
}
