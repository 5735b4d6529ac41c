#include "pointers.h"

#include <algorithm>
#include <map>
#include <optional>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

#include "channel.h"
#include "failures.h"
#include "gates.h"

namespace tmr {

namespace {

constexpr char POISON = '\xa7'; // in bytes that have been neither fetched nor stored

struct Store {
    char *address;
    size_t size;
    Stack stack;
    uint64_t hook; // the number of the hook that announced it
    bool is_late;  // it has not been made for as long as its bytes are all poison

    bool is_poison() const {
        return std::count(address, address + size, POISON) == static_cast<ptrdiff_t>(size);
    }
};

uint64_t hooks_called = 0;
std::optional<Store> unreported;
std::map<uint64_t, std::string> mapped_pages; // what each holds, as far as hooks have told
const uint64_t page_size = sysconf(_SC_PAGESIZE);

char *map_pages(const volatile void *address, size_t size) {
    const auto first = reinterpret_cast<uint64_t>(address);
    for (uint64_t page = first / page_size; page <= (first + size - 1) / page_size; ++page) {
        void *wanted = reinterpret_cast<void *>(page * page_size);
        const int anywhere = MAP_PRIVATE | MAP_ANONYMOUS;
        if (!mapped_pages.try_emplace(page, page_size, POISON).second)
            continue;
        if (mmap(wanted, page_size, PROT_READ | PROT_WRITE, anywhere, -1, 0) != wanted)
            end_with(Ending::CRASH, "this machine cannot map the page of a tensor's data");
        memset(wanted, POISON, page_size);
    }
    gates->shut();
    return reinterpret_cast<char *>(first);
}

// Notes that a hook accounts for what these bytes now hold.
void expect(const char *bytes, size_t size) {
    for (size_t place = 0; place < size; ++place) {
        const auto address = reinterpret_cast<uint64_t>(bytes + place);
        mapped_pages[address / page_size][address % page_size] = bytes[place];
    }
}

Message pointer_message(const Stack &stack, const volatile void *address, size_t size) {
    Message message(Tag::POINTER, 4);
    message.numbers(stack.offsets, stack.depth);
    return message.number(reinterpret_cast<uint64_t>(address)).number(size);
}

void report_store() {
    if (!unreported || (unreported->is_late && unreported->is_poison()))
        return;
    const Store store = *std::exchange(unreported, std::nullopt);
    expect(store.address, store.size);
    Message message = pointer_message(store.stack, store.address, store.size);
    message.bytes({store.address, store.size}).send();
}

// Copying a struct calls the store's hook and the load's before it moves anything. So a store whose
// hook came just before this load's may not have happened yet, unless the two overlap and
// its poison has gone.
bool may_be_copying(const Store &store, const volatile void *from, size_t size) {
    const auto *first = static_cast<const volatile char *>(from);
    const bool overlaps = store.address < first + size && first < store.address + store.size;
    const bool is_poison = size >= 4 && store.is_poison();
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
    char *const bytes = map_pages(address, size);
    receive(bytes, size);
    expect(bytes, size);
}

[[gnu::noinline]] void before_store(Address address, size_t size, Caller) {
    ++hooks_called;
    if (!arena.holds(address) || size == 0)
        return;
    report_store();
    unreported = Store{map_pages(address, size), size, user_stack(), hooks_called, false};
}

[[gnu::noinline]] void before_late_store(Address address, size_t size, Caller caller) {
    before_store(address, size, caller);
    if (arena.holds(address) && size) {
        unreported->is_late = true;
        memset(unreported->address, POISON, size);
        expect(unreported->address, size);
    }
}

void before_copy(Address from, size_t size, Caller caller) { before_load(from, size, caller); }

void before_load_for_call(Address address, size_t size, Caller caller) {
    before_load(address, size, caller);
}

void before_atomic_load(Address address, size_t size, Caller caller) {
    before_load(address, size, caller);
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

void before_exchange(Address address, size_t size, Caller caller, uint64_t) {
    before_update(address, size, caller, Update::SET);
}

void settle_pointers() {
    if (has_refused_a_system_call())
        end_with(Ending::UNSEEN, "was given a tensor before this line");
    report_store();
    unreported.reset(); // a late store that is still to come will fault
    for (const auto &[page, expected] : std::exchange(mapped_pages, {})) {
        void *const start = reinterpret_cast<void *>(page * page_size);
        if (memcmp(start, expected.data(), page_size) != 0)
            end_with(Ending::UNSEEN, "changed a tensor before this line");
        munmap(start, page_size);
    }
}

void hide_tensors() { settle_pointers(); }

void end_at_unseen_access(const void *) { end_with(Ending::UNSEEN, "touches a tensor"); }

} // namespace tmr
