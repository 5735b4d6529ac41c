// The ways in which ordinary C++ can touch four integers. An orchestration and a kernel share them.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <sys/random.h>
#include <unistd.h>
#include <utility>
#include <vector>

enum Case {
    WRITE_ONE,
    WRITE_LOOP,
    WRITE_STRUCT,
    WRITE_RETURNED,
    WRITE_CLEARED,
    WRITE_CONSTRUCTED,
    WRITE_PACKED,
    WRITE_BIT_FIELDS,
    WRITE_VECTOR,
    WRITE_WIDE,
    WRITE_LONG_DOUBLE,
    WRITE_ARRAY,
    WRITE_FILL,
    WRITE_COPY,
    WRITE_IOTA,
    WRITE_SWAP,
    WRITE_MEMSET,
    WRITE_BUILTIN,
    WRITE_ATOMIC,
    WRITE_SAME_VALUE,
    READ_LOOP,
    READ_STRUCT,
    READ_PASSED,
    READ_RETURNED,
    READ_PACKED,
    READ_VECTOR,
    READ_CAPTURED,
    READ_INTO_VECTOR,
    READ_EQUAL,
    READ_MEMCPY,
    WRITE_STRNCPY,
    WRITE_SNPRINTF,
    WRITE_SSCANF,
    WRITE_QSORT,
    WRITE_BY_POINTER,
    WRITE_AFTER_A_STORE,
    WRITE_BY_THE_SYSTEM,
    READ_BY_THE_SYSTEM,
    READ_MEMCHR,
    READ_AFTER_A_LOAD,
};

struct Four {
    int32_t a, b, c, d;
};
struct __attribute__((packed)) Packed {
    char first;
    int64_t second;
    char rest[7];
};
struct Bits {
    uint64_t a : 20, b : 44, c : 3, d : 61;
};
struct Built {
    int32_t all[4];
    explicit Built(int32_t n) : all{n, n, n, n} {}
};
using Lanes = int32_t __attribute__((vector_size(16), aligned(4)));
using Wide = __int128 __attribute__((aligned(4)));
using Extended = long double __attribute__((aligned(4)));

static volatile int64_t sink;
[[gnu::noinline]] static Four made(int32_t n) { return {n, n, n, int32_t(sink)}; }
[[gnu::noinline]] static Four fetched(const Four *from) { return *from; }
[[gnu::noinline]] static void take(Four four) { sink = four.a + four.b + four.c + four.d; }

static void touch(int way, int32_t *p) {
    auto *four = reinterpret_cast<Four *>(p);
    auto *text = reinterpret_cast<char *>(p);
    int32_t own[4] = {way, 2, 3, 4};
    void *(*volatile clear)(void *, int, size_t) = memset;
    switch (way) {
    case WRITE_ONE:
        *p = 7;
        break;
    case WRITE_LOOP:
        for (int i = 0; i < 4; ++i)
            p[i] = i;
        break;
    case WRITE_STRUCT:
        *four = *reinterpret_cast<Four *>(own);
        break;
    case WRITE_RETURNED:
        *four = made(way);
        break;
    case WRITE_CLEARED:
        *four = Four{};
        break;
    case WRITE_CONSTRUCTED:
        new (p) Built(way);
        break;
    case WRITE_PACKED:
        *reinterpret_cast<Packed *>(p) = {1, way, {3}};
        break;
    case WRITE_BIT_FIELDS: {
        auto *bits = reinterpret_cast<Bits *>(p);
        bits->a = bits->b = bits->c = bits->d = 1;
    } break;
    case WRITE_VECTOR:
        *reinterpret_cast<Lanes *>(p) = Lanes{way, 2, 3, 4};
        break;
    case WRITE_WIDE:
        *reinterpret_cast<Wide *>(p) = way;
        break;
    case WRITE_LONG_DOUBLE:
        *reinterpret_cast<Extended *>(p) = way, p[3] = 0;
        break;
    case WRITE_ARRAY:
        *reinterpret_cast<std::array<int32_t, 4> *>(p) = {way, 2, 3, 4};
        break;
    case WRITE_FILL:
        std::fill_n(p, 4, way);
        break;
    case WRITE_COPY:
        std::copy(own, own + 4, p);
        break;
    case WRITE_IOTA:
        std::iota(p, p + 4, way);
        break;
    case WRITE_SWAP:
        std::swap(*four, *reinterpret_cast<Four *>(own));
        break;
    case WRITE_MEMSET:
        memset(p, 0, 16);
        break;
    case WRITE_BUILTIN:
        __builtin_memcpy(p, own, 16);
        break;
    case WRITE_ATOMIC:
        for (int i = 0; i < 4; ++i)
            __atomic_fetch_add(p + i, 1, 0);
        break;
    case WRITE_SAME_VALUE:
        *four = fetched(four);
        break;
    case READ_LOOP:
        sink = std::accumulate(p, p + 4, 0);
        break;
    case READ_STRUCT: {
        Four copy = *four;
        take(copy);
    } break;
    case READ_PASSED:
        take(*four);
        break;
    case READ_RETURNED:
        take(fetched(four));
        break;
    case READ_PACKED:
        sink = reinterpret_cast<Packed *>(p)->second + p[3];
        break;
    case READ_VECTOR: {
        Lanes lanes = *reinterpret_cast<Lanes *>(p);
        sink = lanes[0] + lanes[1] + lanes[2] + lanes[3];
    } break;
    case READ_CAPTURED:
        [copy = *four] { take(copy); }();
        break;
    case READ_INTO_VECTOR: {
        std::vector<int32_t> copy(p, p + 4);
        sink = std::accumulate(copy.begin(), copy.end(), 0);
    } break;
    case READ_EQUAL:
        sink = std::equal(p, p + 4, own);
        break;
    case READ_MEMCPY:
        memcpy(own, p, 16), sink = own[0] + own[1] + own[2] + own[3];
        break;
    case WRITE_STRNCPY:
        strncpy(text, "abc", 16);
        break;
    case WRITE_SNPRINTF:
        snprintf(text, 16, "%015d", way);
        break;
    case WRITE_SSCANF:
        sscanf("1 2 3 4", "%d %d %d %d", p, p + 1, p + 2, p + 3);
        break;
    case WRITE_QSORT:
        qsort(p, 4, 4, [](const void *a, const void *b) { return *(int *)b - *(int *)a; });
        break;
    case WRITE_BY_POINTER:
        clear(p, 0, 16);
        break;
    case WRITE_AFTER_A_STORE:
        *p = 1, strncpy(text, "abc", 16);
        break;
    case WRITE_BY_THE_SYSTEM:
        sink = getrandom(p, 16, 0);
        break;
    case READ_BY_THE_SYSTEM:
        sink = access(text, F_OK);
        break;
    case READ_MEMCHR:
        sink = memchr(p, 0xff, 16) != nullptr;
        break;
    case READ_AFTER_A_LOAD:
        sink = *p, sink = memchr(p, 0xff, 16) != nullptr;
        break;
    }
}
