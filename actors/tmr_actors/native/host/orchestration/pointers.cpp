#include "pointers.h"

#include <algorithm>
#include <dlfcn.h>
#include <optional>
#include <set>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

#include "channel.h"
#include "failures.h"

namespace tmr {

namespace {

constexpr char POISON = '\xa7'; // in bytes that have been neither fetched nor stored

struct Store {
    char *address;
    size_t size;
    Stack stack;
    uint64_t hook; // the number of the hook that announced it
};

uint64_t hooks_called = 0;
std::optional<Store> unreported;
std::set<uint64_t> mapped_pages;
const uint64_t page_size = sysconf(_SC_PAGESIZE);

char *map_pages(const volatile void *address, size_t size) {
    const auto first = reinterpret_cast<uint64_t>(address);
    for (uint64_t page = first / page_size; page <= (first + size - 1) / page_size; ++page) {
        void *wanted = reinterpret_cast<void *>(page * page_size);
        const int anywhere = MAP_PRIVATE | MAP_ANONYMOUS;
        if (!mapped_pages.insert(page).second)
            continue;
        if (mmap(wanted, page_size, PROT_READ | PROT_WRITE, anywhere, -1, 0) != wanted)
            end_with(Ending::CRASH, "this machine cannot map the page of a tensor's data");
        memset(wanted, POISON, page_size);
    }
    return reinterpret_cast<char *>(first);
}

Message pointer_message(const Stack &stack, const volatile void *address, size_t size) {
    Message message(Tag::POINTER, 4);
    message.numbers(stack.offsets, stack.depth);
    return message.number(reinterpret_cast<uint64_t>(address)).number(size);
}

void report_store() {
    if (const std::optional<Store> store = std::exchange(unreported, std::nullopt)) {
        Message message = pointer_message(store->stack, store->address, store->size);
        message.bytes({store->address, store->size}).send();
    }
}

// Copying a struct calls the store's hook and the load's before it moves anything. So a store whose
// hook came just before this load's may not have happened yet, unless the two overlap and
// its poison has gone.
bool may_be_copying(const Store &store, const volatile void *from, size_t size) {
    const auto *first = static_cast<const volatile char *>(from);
    const bool overlaps = store.address < first + size && first < store.address + store.size;
    const bool is_poison = size >= 4 && std::count(store.address, store.address + store.size,
                                                   POISON) == static_cast<ptrdiff_t>(size);
    return store.hook + 1 == hooks_called && store.size == size && (!overlaps || is_poison);
}

} // namespace

// These two are long, and a copy in each hook would triple the time that this host takes to build.
[[gnu::noinline]] void before_load(Address address, size_t size, Caller) {
    ++hooks_called;
    if (!arena.holds(address) || size == 0)
        return;
    if (unreported && !may_be_copying(*unreported, address, size))
        report_store();
    pointer_message(user_stack(), address, size).nothing().send();
    receive_word(); // wait for the emulator to accept the size, before mapping so much
    receive(map_pages(address, size), size);
}

[[gnu::noinline]] void before_store(Address address, size_t size, Caller) {
    ++hooks_called;
    if (!arena.holds(address) || size == 0)
        return;
    report_store();
    unreported = Store{map_pages(address, size), size, user_stack(), hooks_called};
}

void before_poll(Address address, size_t size, Caller caller) {
    before_load(address, size, caller);
}

void before_volatile_store(Address address, size_t size, Caller caller) {
    before_store(address, size, caller);
}

void before_atomic_store(Address address, size_t size, Caller caller) {
    before_store(address, size, caller);
}

void before_update(Address address, size_t size, Caller caller, Update) {
    before_load(address, size, caller);
    before_store(address, size, caller);
}

void settle_pointers() {
    report_store();
    for (const uint64_t page : mapped_pages)
        munmap(reinterpret_cast<void *>(page * page_size), page_size);
    mapped_pages.clear();
}

} // namespace tmr

// The linker sends the user's calls of these here. They have no hooks, so they must not find a page
// that an earlier access left mapped. All their arguments are words.
#define WITHOUT_TENSOR_DATA(name)                                                                  \
    extern "C" long __wrap_##name(long a, long b, long c, long d, long e) {                        \
        static void *const real = dlsym(RTLD_DEFAULT, #name);                                      \
        tmr::settle_pointers();                                                                    \
        return reinterpret_cast<long (*)(long, long, long, long, long)>(real)(a, b, c, d, e);      \
    }

WITHOUT_TENSOR_DATA(memchr)
WITHOUT_TENSOR_DATA(memrchr)
WITHOUT_TENSOR_DATA(bcmp)
WITHOUT_TENSOR_DATA(bzero)
WITHOUT_TENSOR_DATA(bsearch)
WITHOUT_TENSOR_DATA(qsort)
WITHOUT_TENSOR_DATA(fread)
WITHOUT_TENSOR_DATA(fwrite)
WITHOUT_TENSOR_DATA(strlen)
WITHOUT_TENSOR_DATA(strnlen)
WITHOUT_TENSOR_DATA(strcmp)
WITHOUT_TENSOR_DATA(strncmp)
WITHOUT_TENSOR_DATA(strchr)
WITHOUT_TENSOR_DATA(strcpy)
WITHOUT_TENSOR_DATA(strncpy)
WITHOUT_TENSOR_DATA(atoi)
WITHOUT_TENSOR_DATA(strtol)
