// For samples that are not about a core's pipes or its cache, and so simply wait for everything.
#pragma once

[[gnu::always_inline]] inline void settle() {
    pipe_barrier(PIPE_ALL);
    dcci(nullptr, ENTIRE_DATA_CACHE);
}

#define TLOAD(...) (settle(), TLOAD(__VA_ARGS__), settle())
#define TSTORE(...) (settle(), TSTORE(__VA_ARGS__), settle())

#define KERNEL(words)                                                                              \
    static void body(int64_t *);                                                                   \
    extern "C" void kernel_entry(int64_t *given) { body(given), settle(); }                        \
    static void body(int64_t *words)
