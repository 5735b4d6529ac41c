// The instructions that stay on the chip. None is computed: each makes its results unknown.
#pragma once

#include "tmr/tile.h"

namespace pto {

enum class RoundMode {
    CAST_NONE,
    CAST_RINT,
    CAST_ROUND,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_TRUNC,
    CAST_ODD
};
enum class SaturationMode { ON, OFF };
enum class MaskPattern { P0101, P1010, P0001, P0010, P0100, P1000, P1111 };
enum class CmpMode { EQ, NE, LT, LE, GT, GE };

struct MrgSortExecutedNumList {
    uint16_t mrgSortList0, mrgSortList1, mrgSortList2, mrgSortList3;
};

} // namespace pto

namespace tmr {

template <typename Operand>
[[gnu::always_inline]] inline void take(const Operand &operand, bool is_result) {
    static_assert(
        !requires { operand.as_global(); } && !std::is_pointer_v<Operand>,
        "the emulator knows no form of this instruction that reaches global memory");
    if constexpr (requires { operand.as_local(); }) {
        if (is_result)
            forget_tile(operand.address, Operand::BYTES);
    } else {
        // The optimiser would otherwise delete the load that fed this scalar, and hide that read.
        const std::remove_volatile_t<Operand> value = operand;
        asm volatile("" : : "m"(value));
    }
}

// The first operand is a result. So is every tile after the sources: those are scratch, or further
// results.
template <int SOURCES, typename... Operands>
[[gnu::always_inline]] inline void instruction(const Operands &...operands) {
    int place = 0;
    ((take(operands, place == 0 || place > SOURCES), ++place), ...);
}

} // namespace tmr

#define TMR_FORM(name, sources, ...)                                                               \
    template <__VA_ARGS__, typename... Operands>                                                   \
    [[gnu::always_inline]] inline void name(const Operands &...operands) {                         \
        tmr::instruction<sources>(operands...);                                                    \
    }

// Explicit template arguments are some types and then some values, which no one template can take.
#define TMR_INSTRUCTION(name, sources)                                                             \
    TMR_FORM(name, sources, typename...)                                                           \
    TMR_FORM(name, sources, auto, auto...)                                                         \
    TMR_FORM(name, sources, typename, auto, auto...)                                               \
    TMR_FORM(name, sources, typename, typename, auto, auto...)                                     \
    TMR_FORM(name, sources, typename, typename, typename, auto, auto...)                           \
    TMR_FORM(name, sources, typename, typename, typename, typename, auto, auto...)                 \
    TMR_FORM(name, sources, typename, typename, typename, typename, typename, auto, auto...)       \
    TMR_FORM(name, sources, typename, typename, typename, typename, typename, typename, auto,      \
             auto...)

namespace pto {

// Where the number of sources is not known it is 0, which makes every tile unknown.
TMR_INSTRUCTION(TABS, 1)
TMR_INSTRUCTION(TADD, 2)
TMR_INSTRUCTION(TADDS, 2)
TMR_INSTRUCTION(TAND, 0)
TMR_INSTRUCTION(TANDS, 0)
TMR_INSTRUCTION(TAXPY, 0)
TMR_INSTRUCTION(TCI, 1)
TMR_INSTRUCTION(TCMP, 0)
TMR_INSTRUCTION(TCMPS, 0)
TMR_INSTRUCTION(TCOLEXPAND, 1)
TMR_INSTRUCTION(TCOLEXPANDADD, 2)
TMR_INSTRUCTION(TCOLEXPANDEXPDIF, 2)
TMR_INSTRUCTION(TCOLEXPANDMUL, 2)
TMR_INSTRUCTION(TCOLMAX, 1)
TMR_INSTRUCTION(TCOLMIN, 0)
TMR_INSTRUCTION(TCOLSUM, 1)
TMR_INSTRUCTION(TCONCAT, 2)
TMR_INSTRUCTION(TCVT, 1)
TMR_INSTRUCTION(TDEQUANT, 0)
TMR_INSTRUCTION(TDIV, 2)
TMR_INSTRUCTION(TDIVS, 0)
TMR_INSTRUCTION(TEXP, 1)
TMR_INSTRUCTION(TEXPANDS, 1)
TMR_INSTRUCTION(TEXTRACT, 1)
TMR_INSTRUCTION(TFILLPAD, 1)
TMR_INSTRUCTION(TFILLPAD_INPLACE, 1)
TMR_INSTRUCTION(TGATHER, 2)
TMR_INSTRUCTION(TGATHERB, 0)
TMR_INSTRUCTION(TGEMV, 0)
TMR_INSTRUCTION(TINSERT, 0)
TMR_INSTRUCTION(TLOG, 1)
TMR_INSTRUCTION(TMATMUL, 2)
TMR_INSTRUCTION(TMATMUL_ACC, 3)
TMR_INSTRUCTION(TMATMUL_BIAS, 0)
TMR_INSTRUCTION(TMATMUL_MX, 5)
TMR_INSTRUCTION(TMAX, 2)
TMR_INSTRUCTION(TMAXS, 2)
TMR_INSTRUCTION(TMIN, 2)
TMR_INSTRUCTION(TMINS, 2)
TMR_INSTRUCTION(TMOV, 1)
TMR_INSTRUCTION(TMRGSORT, 0)
TMR_INSTRUCTION(TMUL, 2)
TMR_INSTRUCTION(TMULS, 2)
TMR_INSTRUCTION(TNEG, 1)
TMR_INSTRUCTION(TNOT, 0)
TMR_INSTRUCTION(TOR, 0)
TMR_INSTRUCTION(TORS, 0)
TMR_INSTRUCTION(TQUANT, 0)
TMR_INSTRUCTION(TRECIP, 1)
TMR_INSTRUCTION(TRELU, 0)
TMR_INSTRUCTION(TREM, 0)
TMR_INSTRUCTION(TROWARGMAX, 0)
TMR_INSTRUCTION(TROWEXPAND, 1)
TMR_INSTRUCTION(TROWEXPANDADD, 0)
TMR_INSTRUCTION(TROWEXPANDDIV, 2)
TMR_INSTRUCTION(TROWEXPANDMUL, 2)
TMR_INSTRUCTION(TROWEXPANDSUB, 2)
TMR_INSTRUCTION(TROWMAX, 1)
TMR_INSTRUCTION(TROWMIN, 0)
TMR_INSTRUCTION(TROWSUM, 1)
TMR_INSTRUCTION(TRSQRT, 1)
TMR_INSTRUCTION(TSCATTER, 0)
TMR_INSTRUCTION(TSEL, 0)
TMR_INSTRUCTION(TSELS, 0)
TMR_INSTRUCTION(TSHL, 0)
TMR_INSTRUCTION(TSHLS, 0)
TMR_INSTRUCTION(TSHR, 0)
TMR_INSTRUCTION(TSHRS, 0)
TMR_INSTRUCTION(TSORT32, 2)
TMR_INSTRUCTION(TSQRT, 1)
TMR_INSTRUCTION(TSUB, 2)
TMR_INSTRUCTION(TSUBS, 2)
TMR_INSTRUCTION(TTRANS, 1)
TMR_INSTRUCTION(TXOR, 0)

} // namespace pto
