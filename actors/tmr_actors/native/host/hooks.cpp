// The functions that -fsanitize=thread makes the user's code call. ThreadSanitizer itself is not
// linked: these only pass each load and store on to pointers.h.
#include <string.h>

#include "pointers.h"

using tmr::before_load;
using tmr::before_store;

#define SIZED_HOOKS(bytes)                                                                         \
    void __tsan_read##bytes(void *at) { before_load(at, bytes); }                                  \
    void __tsan_write##bytes(void *at) { before_store(at, bytes); }                                \
    void __tsan_unaligned_read##bytes(void *at) { before_load(at, bytes); }                        \
    void __tsan_unaligned_write##bytes(void *at) { before_store(at, bytes); }

#define ATOMIC_UPDATE(bits, name, builtin)                                                         \
    uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t *at, uint##bits##_t by) {  \
        before_update(at, sizeof by);                                                              \
        return builtin(at, by, __ATOMIC_SEQ_CST);                                                  \
    }

#define ATOMIC_HOOKS(bits)                                                                         \
    uint##bits##_t __tsan_atomic##bits##_load(const volatile uint##bits##_t *at) {                 \
        before_load(at, sizeof *at);                                                               \
        return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                              \
    }                                                                                              \
    void __tsan_atomic##bits##_store(volatile uint##bits##_t *at, uint##bits##_t value) {          \
        before_store(at, sizeof value);                                                            \
        __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                             \
    }                                                                                              \
    int __tsan_atomic##bits##_compare_exchange_strong(volatile uint##bits##_t *at,                 \
                                                      uint##bits##_t *old, uint##bits##_t value) { \
        return compare_exchange(at, old, value);                                                   \
    }                                                                                              \
    int __tsan_atomic##bits##_compare_exchange_weak(volatile uint##bits##_t *at,                   \
                                                    uint##bits##_t *old, uint##bits##_t value) {   \
        return compare_exchange(at, old, value);                                                   \
    }                                                                                              \
    uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                                     \
        volatile uint##bits##_t *at, uint##bits##_t old, uint##bits##_t value) {                   \
        compare_exchange(at, &old, value);                                                         \
        return old;                                                                                \
    }                                                                                              \
    ATOMIC_UPDATE(bits, exchange, __atomic_exchange_n)                                             \
    ATOMIC_UPDATE(bits, fetch_add, __atomic_fetch_add)                                             \
    ATOMIC_UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                             \
    ATOMIC_UPDATE(bits, fetch_and, __atomic_fetch_and)                                             \
    ATOMIC_UPDATE(bits, fetch_or, __atomic_fetch_or)                                               \
    ATOMIC_UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                             \
    ATOMIC_UPDATE(bits, fetch_nand, __atomic_fetch_nand)

namespace {

void before_update(const volatile void *address, size_t size) {
    before_load(address, size);
    before_store(address, size);
}

template <typename T>
bool compare_exchange(volatile T *at, T *old, T value) {
    before_update(at, sizeof value);
    return __atomic_compare_exchange_n(at, old, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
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

void __tsan_read_range(void *at, size_t size) { before_load(at, size); }
void __tsan_write_range(void *at, size_t size) { before_store(at, size); }

void __tsan_init() {}
void __tsan_func_entry(void *) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void *) {}
void __tsan_vptr_update(void *, void *) {}
void __tsan_atomic_thread_fence(int) {}
void __tsan_atomic_signal_fence(int) {}

// The linker sends the user's calls of these C functions here. Newer Clangs use the other names.
void *__wrap_memmove(void *to, const void *from, size_t size) {
    before_load(from, size);
    before_store(to, size);
    return memmove(to, from, size);
}

void *__wrap_memset(void *to, int byte, size_t size) {
    before_store(to, size);
    return memset(to, byte, size);
}

int __wrap_memcmp(const void *one, const void *other, size_t size) {
    before_load(one, size);
    before_load(other, size);
    return memcmp(one, other, size);
}

void *__wrap_memcpy(void *to, const void *from, size_t size) {
    return __wrap_memmove(to, from, size);
}
void *__tsan_memcpy(void *to, const void *from, size_t size) {
    return __wrap_memmove(to, from, size);
}
void *__tsan_memmove(void *to, const void *from, size_t size) {
    return __wrap_memmove(to, from, size);
}
void *__tsan_memset(void *to, int byte, size_t size) { return __wrap_memset(to, byte, size); }

} // extern "C"
