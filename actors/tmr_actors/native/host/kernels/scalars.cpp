// Observes a kernel's scalar loads and stores.
//
// Each place in the code has a flag for each byte of the pages that it touches. A small cache leads
// from a caller and a page to those flags, so that most accesses cost a few instructions.
#include <map>
#include <string.h>
#include <tuple>

#include "failures.h"
#include "probes.h"
#include "unit.h"

namespace tmr {
namespace {

constexpr size_t WIDEST = 16;
constexpr char ALL_SET[WIDEST] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

struct Shortcut {
    uint64_t key, page;
    char *seen, *known;
};

Shortcut shortcuts[512];
std::map<std::tuple<Place, Mode, bool, Use, Buffer *, int64_t>, std::unique_ptr<char[]>>
    seen_by_page;

uint64_t key_of(Caller caller, Mode mode) {
    return reinterpret_cast<uint64_t>(caller) * 2 + (mode != Mode::READ);
}

Shortcut &shortcut_for(uint64_t key, uint64_t page) {
    return shortcuts[(key * 31 + page) * 0x9e3779b97f4a7c15 >> 55];
}

bool is_known(const Buffer &buffer, uint64_t address, int64_t size) {
    const auto offset = static_cast<int64_t>(address - buffer.address);
    return offset >= 0 && offset + size <= buffer.size &&
           Contents(buffer, {address, size}).is_known();
}

// Returns the flags of the last page that it touches.
Shortcut touch(uint64_t address, int64_t size, Manner manner) {
    if (manner.mode == Mode::WRITE)
        end_any_probe();
    size = std::min<uint64_t>(size, uint64_t{1} << 56); // a negative length was passed to memcpy
    Buffer &buffer = admit(address, size, manner);
    const auto offset = static_cast<int64_t>(address - buffer.address);
    scalar_stores += manner.mode == Mode::WRITE;
    Shortcut flags = {};
    for (int64_t start = offset; start < offset + size;) {
        const int64_t page = start / PAGE, end = std::min(offset + size, (page + 1) * PAGE);
        auto &seen =
            seen_by_page[{manner.place, manner.mode, manner.is_cached, manner.use, &buffer, page}];
        if (!seen)
            seen = std::make_unique<char[]>(PAGE);
        flags = {0, buffer.address / PAGE + page, seen.get(), buffer.open_page(page)};
        memset(flags.seen + start % PAGE, true, end - start);
        memset(flags.known + start % PAGE, true, end - start);
        start = end;
    }
    return flags;
}

[[gnu::noinline]] void touch_slowly(uint64_t address, size_t size, Mode mode, Caller caller) {
    if (size == 0)
        return;
    Shortcut found = touch(address, size, {mode, place_of(caller), mode == Mode::WRITE});
    if (is_probe) // which must see each one, and so takes no shortcut
        return follow_read(address, size);
    found.key = key_of(caller, mode);
    shortcut_for(found.key, found.page) = found;
}

template <Mode MODE>
void touch_quickly(Address pointer, size_t size, Caller caller) {
    if (!arena.holds(pointer))
        return;
    const uint64_t address = reinterpret_cast<uint64_t>(pointer), at = address % PAGE;
    const uint64_t key = key_of(caller, MODE), page = address / PAGE;
    const Shortcut &shortcut = shortcut_for(key, page);
    if (shortcut.key != key || shortcut.page != page || size > WIDEST || at + size > PAGE ||
        (MODE == Mode::READ && memcmp(shortcut.known + at, ALL_SET, size) != 0))
        return touch_slowly(address, size, MODE, caller);
    memcpy(shortcut.seen + at, ALL_SET, size);
    if (MODE == Mode::WRITE) {
        memcpy(shortcut.known + at, ALL_SET, size);
        ++scalar_stores;
    }
}

// A load that is volatile or atomic. It may be a wait.
[[gnu::noinline]] void touch_to_poll(Address pointer, size_t size, Place place) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    Manner manner = {Mode::READ, place, false, false, Use::SIGNAL};
    if (is_probe) {
        static uint64_t admitted = 0; // a long trial should not pay for that at every turn
        if (address != admitted)
            admit(address, size, manner);
        admitted = address;
        return follow_poll(address, size, false);
    }
    touch(address, size, manner);
    if ((manner.use = poll(address, size, place, false)) == Use::UNFOLLOWED)
        touch(address, size, manner);
}

// A store of that kind, or an atomic update. It may be a notify.
[[gnu::noinline]] void touch_to_notify(Address pointer, size_t size, Manner manner, Update kind) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    end_any_probe();
    if (!imply_notify(address, size, manner, kind))
        touch(address, size, manner);
}

// An atomic update that gives the old value. So it can be a wait too, as on a lock.
[[gnu::noinline]] void touch_to_update(Address pointer, size_t size, Place place, Update kind) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    if (is_probe)
        return follow_poll(address, size, true);
    if (waiting().may_poll) {
        admit(address, size, {Mode::ATOMIC, place, false, false, Use::SIGNAL});
        poll(address, size, place, true);
    }
    if (!is_probe) // a trial begins within that poll
        touch_to_notify(pointer, size, {Mode::ATOMIC, place}, kind);
}

} // namespace

Buffer &admit(uint64_t address, int64_t size, Manner manner) {
    Buffer &buffer = is_on_chip(address) ? vec_memory() : tensor_near(address, manner.place);
    const auto offset = static_cast<int64_t>(address - buffer.address);
    const bool has_room = offset >= 0 && offset + size <= buffer.page_count() * PAGE;
    if (!has_room || (manner.mode != Mode::WRITE && !is_known(buffer, address, size))) {
        if (is_on_chip(address))
            stop(Stop::UNKNOWN_TILE, manner.place);
        const bool is_inside = offset >= 0 && offset + size <= buffer.size;
        (is_inside ? note_in_order : note)(buffer, {offset, size}, manner);
        stop(is_inside ? Stop::UNKNOWN_TENSOR : Stop::FAR_OUTSIDE, manner.place, "", address);
    }
    buffer.open_page(offset / PAGE);
    return buffer;
}

void before_load(Address address, size_t size, Caller caller) {
    touch_quickly<Mode::READ>(address, size, caller);
}

void before_store(Address address, size_t size, Caller caller) {
    touch_quickly<Mode::WRITE>(address, size, caller);
}

void before_poll(Address address, size_t size, Caller caller) {
    if (arena.holds(address))
        touch_to_poll(address, size, place_of(caller));
}

void before_volatile_store(Address address, size_t size, Caller caller) {
    if (arena.holds(address) && waiting().may_poll)
        touch_to_notify(address, size, {Mode::WRITE, place_of(caller), true}, Update::SET);
    else
        before_store(address, size, caller);
}

void before_atomic_store(Address address, size_t size, Caller caller) {
    if (arena.holds(address))
        touch_to_notify(address, size, {Mode::WRITE, place_of(caller)}, Update::SET);
}

void before_update(Address address, size_t size, Caller caller, Update kind) {
    if (arena.holds(address))
        touch_to_update(address, size, place_of(caller), kind);
}

uint64_t load_uncached(Address address, size_t size, Site site) {
    if (arena.holds(address))
        touch_to_poll(address, size, place_of(site));
    return peek(address, size);
}

uint64_t touch_uncached(Mode mode, Address address, size_t size, Site site) {
    if (arena.holds(address))
        touch_to_notify(address, size, {mode, place_of(site)},
                        mode == Mode::WRITE ? Update::SET : Update::ADD);
    return peek(address, size);
}

uint64_t peek(Address address, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, const_cast<const void *>(address), size);
    return bits;
}

void poke(volatile void *address, size_t size, uint64_t bits) {
    memcpy(const_cast<void *>(address), &bits, size);
}

void flush_scalars(bool has_stopped) {
    for (const auto &[key, seen] : seen_by_page) {
        Buffer &buffer = *std::get<Buffer *>(key);
        const int64_t page_start = std::get<int64_t>(key) * PAGE;
        const Mode mode = std::get<Mode>(key);
        // A scalar read goes on only if its bytes are known, and so were written.
        const Manner manner = {mode, std::get<Place>(key), std::get<bool>(key), mode != Mode::WRITE,
                               std::get<Use>(key)};
        for_each_run(seen.get(), PAGE, [&](int64_t start, int64_t length, bool is_set) {
            if (!is_set || &buffer == &vec_memory())
                return;
            note(buffer, {page_start + start, length}, manner);
            if (has_stopped && mode != Mode::READ) // a store's hook may have run, but not the store
                buffer.forget(page_start + start, length);
        });
    }
    if (!seen_by_page.empty())
        memset(shortcuts, 0, sizeof shortcuts);
    seen_by_page.clear();
}

} // namespace tmr
