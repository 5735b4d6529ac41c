// What the device's compiler has built in.
#pragma once

#include "tmr/elements.h"
#include "tmr/observer.h"
#include "tmr/values.h"

#define __gm__
#define __aicore__
#define __global__
#define __ubuf__
#define __cbuf__
#define __in__
#define __out__
#define __tf__
#define AICORE

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };
enum event_t {
    EVENT_ID0,
    EVENT_ID1,
    EVENT_ID2,
    EVENT_ID3,
    EVENT_ID4,
    EVENT_ID5,
    EVENT_ID6,
    EVENT_ID7
};

using mem_dsb_t = int;
constexpr int DSB_DDR = 0, DSB_ALL = 1, DSB_UB = 2;
constexpr int ATOMIC_NONE = 0, ATOMIC_S32 = 1, ATOMIC_SUM = 0;

// Some kernels define these constants themselves, which a using-directive allows.
namespace cache_line_t {
constexpr int SINGLE_CACHE_LINE = 0, ENTIRE_DATA_CACHE = 1, CACHELINE_OUT = 2;
}
namespace dcci_dst_t = cache_line_t;
using namespace cache_line_t;

// As templates, all these give way to a kernel's own.

template <typename From, typename To, typename Id>
[[gnu::always_inline]] inline void set_flag(From from, To to, Id id, tmr::Site site = {}) {
    tmr::use_flag(false, static_cast<int>(from), static_cast<int>(to), static_cast<int>(id), site);
}

template <typename From, typename To, typename Id>
[[gnu::always_inline]] inline void wait_flag(From from, To to, Id id, tmr::Site site = {}) {
    tmr::use_flag(true, static_cast<int>(from), static_cast<int>(to), static_cast<int>(id), site);
}

// Two accesses on one pipe are never reported, so a barrier on one changes nothing here.
template <typename Pipe>
[[gnu::always_inline]] inline void pipe_barrier(Pipe pipe, tmr::Site site = {}) {
    if (static_cast<int>(pipe) == PIPE_ALL)
        tmr::await_all_pipes(site);
}

template <typename Pointer, typename Extent, typename... Destination>
void dcci(Pointer pointer, Extent extent, Destination...) {
    tmr::write_back_cache((const volatile void *)pointer, // which some kernels give as a number
                          static_cast<int>(extent) == ENTIRE_DATA_CACHE);
}

template <typename... Anything>
void dsb(Anything...) {
    tmr::await_scalar_stores();
}

#define TMR_DOES_NOTHING(name)                                                                     \
    template <typename... Anything>                                                                \
    void name(const Anything &...) {}

TMR_DOES_NOTHING(set_atomic_none)
TMR_DOES_NOTHING(set_mask_norm)
TMR_DOES_NOTHING(set_mask_count)
TMR_DOES_NOTHING(set_vector_mask)
TMR_DOES_NOTHING(set_st_atomic_cfg)

inline int64_t get_subblockid() { return tmr::subblock_id(); }
inline uint64_t get_sys_cnt() { return tmr::next_tick(); }

template <typename T>
std::remove_cv_t<T> ld_dev(T *address, int bytes_on, tmr::Site site = {}) {
    const auto *at = reinterpret_cast<const volatile char *>(address) + bytes_on;
    return from_u64<std::remove_cv_t<T>>(tmr::load_uncached(at, sizeof(T), site));
}

template <typename Value, typename T>
void st_dev(Value value, T *address, int bytes_on, tmr::Site site = {}) {
    auto *at = reinterpret_cast<volatile char *>(address) + bytes_on;
    tmr::touch_uncached(tmr::Mode::WRITE, at, sizeof(T), site);
    tmr::poke(at, sizeof(T), to_u64<std::remove_cv_t<T>>(value));
}

template <typename T>
void st_atomic(std::type_identity_t<T> amount, volatile T *address, tmr::Site site = {}) {
    const T before = from_u64<T>(tmr::touch_uncached(tmr::Mode::ATOMIC, address, sizeof(T), site));
    tmr::poke(address, sizeof(T), to_u64<T>(before + amount));
}
