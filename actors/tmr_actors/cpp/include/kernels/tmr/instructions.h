// Declares each instruction of the table. A call only hands its operands to the kernels' process.
#pragma once

#include "tmr/events.h"
#include "tmr/tile.h"

namespace tmr {

template <typename T, typename... Others>
constexpr bool is_one_of = (std::is_same_v<T, Others> || ...);

template <typename T>
constexpr Kind kind_of(Kind of_a_number = WHOLE) {
    using namespace pto;
    constexpr struct {
        bool fits;
        Kind kind;
    } kinds[] = {
        {std::is_base_of_v<Local, std::remove_pointer_t<T>>, TILE},
        {std::is_base_of_v<Global, T>, GLOBAL},
        {is_one_of<T, MrgSortExecutedNumList>, COUNTS},
        {is_one_of<T, float, double, half, bfloat16_t>, REAL},
        {std::is_base_of_v<AnyEvent, T>, EVENT},
        {is_one_of<T, RoundMode>, ROUNDING},
        {is_one_of<T, SaturationMode>, SATURATION},
        {is_one_of<T, CmpMode>, COMPARISON},
        {is_one_of<T, MaskPattern>, PATTERN},
        {is_one_of<T, GatherAxis, ScatterAxis>, AXIS},
        {is_one_of<T, ReluPreMode>, RELU},
        {is_one_of<T, AtomicType>, ATOMICITY},
        {is_one_of<T, Coalesce>, COALESCING},
        {is_one_of<T, ScatterAtomicOp>, SCATTERING},
        {is_one_of<T, ScatterOOB, GatherOOB>, BEYOND},
    };
    for (const auto &[fits, kind] : kinds) {
        if (fits)
            return kind;
    }
    return std::is_convertible_v<T, int64_t> ? of_a_number : IGNORED;
}

template <Kind... EACH>
constexpr char KINDS_OF[] = {EACH..., 0};

template <typename T>
[[gnu::always_inline]] inline auto passed(const T &operand) {
    constexpr Kind KIND = kind_of<std::remove_volatile_t<T>>();
    if constexpr (KIND == TILE && std::is_pointer_v<T>)
        return static_cast<const Local *>(operand);
    else if constexpr (KIND == TILE)
        return static_cast<const Local *>(&operand);
    else if constexpr (KIND == GLOBAL || KIND == COUNTS)
        return &operand;
    else if constexpr (KIND == REAL)
        return static_cast<double>(operand);
    else if constexpr (KIND == EVENT || KIND == IGNORED)
        return int64_t{0};
    else
        return static_cast<int64_t>(operand);
}

template <typename T>
[[gnu::always_inline]] inline void wait_if_event(const T &operand, Site site) {
    if constexpr (std::is_base_of_v<pto::AnyEvent, T>)
        operand.use(true, site);
}

// No default argument can follow a parameter pack, so the first operand brings the site.
template <typename Operand>
struct First {
    [[gnu::always_inline]] First(const Operand &given, Site call = {})
        : operand(given), site(call) {}

    const Operand &operand;
    Site site;
};

struct AnyOperand {
    template <typename Operand>
    AnyOperand(const Operand &, Site call = {}) : site(call) {}

    Site site;
};

template <char ROLE>
using FirstAs = First<std::conditional_t<ROLE == 'G', Global, Local>>;

template <Opcode OPCODE, auto... OPTIONS, typename Operand, typename... Rest>
[[gnu::always_inline]] inline pto::RecordEvent issue(First<Operand> first, const Rest &...rest) {
    static_assert(OPCODE <= Opcode::MSCATTER ||
                      !((std::is_base_of_v<Global, Rest> ||
                         (std::is_pointer_v<Rest> && kind_of<Rest>() != TILE)) ||
                        ...),
                  "the emulator knows no form of this instruction that reaches global memory");
    const char *kinds = KINDS_OF<kind_of<std::remove_volatile_t<Rest>>()...,
                                 kind_of<decltype(OPTIONS)>(CONSTANT)...>;
    (wait_if_event(rest, first.site), ...);
    run_instruction(OPCODE, first.site, first.operand, kinds, passed(rest)...,
                    static_cast<int64_t>(OPTIONS)...);
    return {first.site};
}

} // namespace tmr

#define TMR_FORM(name, roles, options, ...)                                                        \
    template <__VA_ARGS__, typename... Rest>                                                       \
    [[gnu::always_inline]] inline RecordEvent name(tmr::FirstAs<roles[0]> first,                   \
                                                   const Rest &...rest) {                          \
        return tmr::issue<tmr::Opcode::name, options>(first, rest...);                             \
    }

// Explicit template arguments are types and values in turn, which no one template can take.
#define TMR_VALUES V, Vs...
#define TMR_INSTRUCTION(name, pipe, roles, ...)                                                    \
    TMR_FORM(name, roles, pto::AccPhase::Unspecified, typename...)                                 \
    TMR_FORM(name, roles, TMR_VALUES, auto V, auto... Vs)                                          \
    TMR_FORM(name, roles, V, auto V, typename, typename...)                                        \
    TMR_FORM(name, roles, TMR_VALUES, auto, typename, typename, auto V, auto... Vs)                \
    TMR_FORM(name, roles, TMR_VALUES, typename, auto V, auto... Vs)                                \
    TMR_FORM(name, roles, TMR_VALUES, typename, typename, auto V, auto... Vs)                      \
    TMR_FORM(name, roles, TMR_VALUES, typename, typename, typename, auto V, auto... Vs)            \
    TMR_FORM(name, roles, TMR_VALUES, typename, typename, typename, typename, auto V, auto... Vs)  \
    TMR_FORM(name, roles, TMR_VALUES, typename, typename, typename, typename, typename, auto V,    \
             auto... Vs)                                                                           \
    TMR_FORM(name, roles, TMR_VALUES, typename, typename, typename, typename, typename, typename,  \
             auto V, auto... Vs)

namespace pto {

#include "tmr/table.h"

// These touch no memory, so they are not in the table.

template <typename To, typename From, typename... Events>
RecordEvent TRESHAPE(To &to, const From &from, Events &...events) {
    TSYNC(events...);
    to.start = from.start;
    return {};
}

template <typename To, typename From, typename... Events>
RecordEvent TGET_SCALE_ADDR(To &to, const From &from, Events &...events) {
    TSYNC(events...);
    to.start = from.start / 16;
    return {};
}

template <typename To, typename From, typename... Events>
RecordEvent TSUBVIEW(To &to, const From &from, int64_t row, int64_t column, Events &...events) {
    TSYNC(events...);
    to.start = tmr::start_of_part(from, row, column);
    return {};
}

#define TMR_SETTING(name)                                                                          \
    template <typename..., typename... Operands>                                                   \
    RecordEvent name(const Operands &...operands) {                                                \
        return (tmr::wait_if_event(operands, {0, nullptr}), ..., RecordEvent{});                   \
    }                                                                                              \
    template <auto, typename..., typename... Operands>                                             \
    RecordEvent name(const Operands &...operands) {                                                \
        return name(operands...);                                                                  \
    }                                                                                              \
    template <typename, auto, typename... Operands>                                                \
    RecordEvent name(const Operands &...operands) {                                                \
        return name(operands...);                                                                  \
    }

TMR_SETTING(SET_QUANT_SCALAR)
TMR_SETTING(SET_QUANT_VECTOR)
TMR_SETTING(SETFMATRIX)
TMR_SETTING(SET_IMG2COL_RPT)
TMR_SETTING(SET_IMG2COL_PADDING)
TMR_SETTING(TPRINT) // only debug builds print

} // namespace pto

#undef TMR_INSTRUCTION
