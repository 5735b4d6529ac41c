// The functions that the sanitizers' passes make the user's code call (see build/hooking.py). No
// sanitizer is linked: these only pass each load and store on to hooks.h.
#include "hooks.h"

#include <string.h>

#define CALLER __builtin_return_address(0)

// Flattened, so that the size is a constant all the way down.
#define SIZED_HOOK(name, bytes, action)                                                            \
    [[gnu::flatten]] void __tsan_##name##bytes(void *at) { tmr::action(at, bytes, CALLER); }

// g++ gives AddressSanitizer's hooks a suffix, and clang++ does not.
#define ADDRESS_HOOK(name, size, action, ...)                                                      \
    void __asan_##name(__VA_ARGS__) { tmr::action(at, size, CALLER); }                             \
    void __asan_##name##_noabort(__VA_ARGS__) { tmr::action(at, size, CALLER); }

#define SIZED_HOOKS(bytes)                                                                         \
    ADDRESS_HOOK(load##bytes, bytes, before_load_for_call, void *at)                               \
    ADDRESS_HOOK(store##bytes, bytes, before_late_store, void *at)                                 \
    SIZED_HOOK(read, bytes, before_load)                                                           \
    SIZED_HOOK(write, bytes, before_store)                                                         \
    SIZED_HOOK(unaligned_read, bytes, before_load)                                                 \
    SIZED_HOOK(unaligned_write, bytes, before_store)                                               \
    SIZED_HOOK(volatile_read, bytes, before_poll)                                                  \
    SIZED_HOOK(volatile_write, bytes, before_volatile_store)                                       \
    SIZED_HOOK(unaligned_volatile_read, bytes, before_poll)                                        \
    SIZED_HOOK(unaligned_volatile_write, bytes, before_volatile_store)

#define ATOMIC_UPDATE(bits, name, builtin, kind)                                                   \
    uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t *at, uint##bits##_t by) {  \
        tmr::before_update(at, sizeof by, CALLER, tmr::Update::kind);                              \
        return builtin(at, by, __ATOMIC_SEQ_CST);                                                  \
    }

#define ATOMIC_HOOKS(bits)                                                                         \
    uint##bits##_t __tsan_atomic##bits##_load(const volatile uint##bits##_t *at) {                 \
        tmr::before_atomic_load(at, sizeof *at, CALLER);                                           \
        return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                              \
    }                                                                                              \
    void __tsan_atomic##bits##_store(volatile uint##bits##_t *at, uint##bits##_t value) {          \
        tmr::before_atomic_store(at, sizeof value, CALLER);                                        \
        __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                             \
    }                                                                                              \
    int __tsan_atomic##bits##_compare_exchange_strong(volatile uint##bits##_t *at,                 \
                                                      uint##bits##_t *old, uint##bits##_t value) { \
        return compare_exchange(at, old, value, CALLER);                                           \
    }                                                                                              \
    int __tsan_atomic##bits##_compare_exchange_weak(volatile uint##bits##_t *at,                   \
                                                    uint##bits##_t *old, uint##bits##_t value) {   \
        return compare_exchange(at, old, value, CALLER);                                           \
    }                                                                                              \
    uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                                     \
        volatile uint##bits##_t *at, uint##bits##_t old, uint##bits##_t value) {                   \
        compare_exchange(at, &old, value, CALLER);                                                 \
        return old;                                                                                \
    }                                                                                              \
    uint##bits##_t __tsan_atomic##bits##_exchange(volatile uint##bits##_t *at,                     \
                                                  uint##bits##_t value) {                          \
        tmr::before_exchange(at, sizeof value, CALLER, value);                                     \
        return __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST);                                   \
    }                                                                                              \
    ATOMIC_UPDATE(bits, fetch_add, __atomic_fetch_add, ADD)                                        \
    ATOMIC_UPDATE(bits, fetch_sub, __atomic_fetch_sub, ADD)                                        \
    ATOMIC_UPDATE(bits, fetch_and, __atomic_fetch_and, OTHER)                                      \
    ATOMIC_UPDATE(bits, fetch_or, __atomic_fetch_or, OTHER)                                        \
    ATOMIC_UPDATE(bits, fetch_xor, __atomic_fetch_xor, OTHER)                                      \
    ATOMIC_UPDATE(bits, fetch_nand, __atomic_fetch_nand, OTHER)

namespace {

template <typename T>
bool compare_exchange(volatile T *at, T *old, T value, tmr::Caller caller) {
    tmr::before_update(at, sizeof value, caller, tmr::Update::SET);
    return __atomic_compare_exchange_n(at, old, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

void *move_bytes(void *to, const void *from, size_t size, tmr::Caller caller) {
    tmr::before_copy(from, size, caller);
    tmr::before_store(to, size, caller);
    return memmove(to, from, size);
}

void *set_bytes(void *to, int byte, size_t size, tmr::Caller caller) {
    tmr::before_store(to, size, caller);
    return memset(to, byte, size);
}

} // namespace

extern "C" {

SIZED_HOOKS(1)
SIZED_HOOKS(2)
SIZED_HOOKS(4)
SIZED_HOOKS(8)
SIZED_HOOKS(16)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

void __tsan_read_range(void *at, size_t size) { tmr::before_load(at, size, CALLER); }
void __tsan_write_range(void *at, size_t size) { tmr::before_store(at, size, CALLER); }

ADDRESS_HOOK(loadN, size, before_load_for_call, void *at, size_t size)
ADDRESS_HOOK(storeN, size, before_late_store, void *at, size_t size)

void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char *) {}
void __asan_after_dynamic_init() {}
void __tsan_init() {}
void __tsan_func_entry(void *) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void *) {}
void __tsan_vptr_update(void *, void *) {}
void __tsan_atomic_thread_fence(int) {}
void __tsan_atomic_signal_fence(int) {}

// The linker sends the user's calls of these C functions here. Newer Clangs use the other names.
void *__wrap_memmove(void *to, const void *from, size_t n) {
    return move_bytes(to, from, n, CALLER);
}
void *__wrap_memcpy(void *to, const void *from, size_t n) {
    return move_bytes(to, from, n, CALLER);
}
void *__wrap_memset(void *to, int byte, size_t n) { return set_bytes(to, byte, n, CALLER); }
void *__tsan_memmove(void *to, const void *from, size_t n) {
    return move_bytes(to, from, n, CALLER);
}
void *__tsan_memcpy(void *to, const void *from, size_t n) {
    return move_bytes(to, from, n, CALLER);
}
void *__tsan_memset(void *to, int byte, size_t n) { return set_bytes(to, byte, n, CALLER); }

int __wrap_memcmp(const void *one, const void *other, size_t size) {
    tmr::before_load(one, size, CALLER);
    tmr::before_load(other, size, CALLER);
    return memcmp(one, other, size);
}

} // extern "C"
