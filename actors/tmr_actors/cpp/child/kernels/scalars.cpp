#include "scalars.h"

#include <map>
#include <string.h>
#include <tuple>
#include <utility>

#include "failures.h"
#include "gates.h"
#include "landing.h"
#include "probes.h"
#include "scalar_pages.h"
#include "tokens.h"
#include "unit.h"

namespace tmr {
namespace {

constexpr size_t WIDEST = 16;
constexpr int64_t ROOM = 1 << 14; // a store just past a tensor goes on, up to a multiple of this
constexpr char ALL_SET[WIDEST] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

struct Shortcut {
    uint64_t key, page;
    char *seen, *known;
};

// Two that are in use at once must rarely share a place, as each would then always be slow.
constexpr int SHORTCUT_BITS = 12;
Shortcut shortcuts[1 << SHORTCUT_BITS];
std::vector<Shortcut *> shortcuts_in_use;

void drop_shortcuts() {
    for (Shortcut *shortcut : shortcuts_in_use)
        *shortcut = {};
    shortcuts_in_use.clear();
}

// The accesses that one place makes to one page, in one way.
struct PageUse {
    Buffer *buffer;
    int64_t page;
    Traits traits;

    auto rank() const {
        return std::tuple(buffer->address, page, traits.place, traits.mode, traits.is_cached,
                          traits.use);
    }
    bool operator<(const PageUse &other) const { return rank() < other.rank(); }
};
// A flag for each byte: those that are still to be checked, and then all the others.
struct Seen {
    char lately[PAGE] = {}, earlier[PAGE] = {};
    bool is_listed = false;
};
std::map<PageUse, Seen> seen_by_page;
std::vector<std::pair<const PageUse, Seen> *> unchecked;
std::vector<std::pair<Buffer *, Rectangle>> stored_at_once;
uint64_t unseen_change = 0;

// The latest late store, with the flags that its bytes had before its hook made them known.
struct {
    uint64_t address = 0;
    std::string flags;
    uint64_t number = 0; // among scalar stores
} late_store;

uint64_t key_of(Caller caller, Mode mode) {
    return reinterpret_cast<uint64_t>(caller) * 2 + (mode != Mode::READ);
}

Shortcut &shortcut_for(uint64_t key, uint64_t page) {
    return shortcuts[(key * 31 + page) * 0x9e3779b97f4a7c15 >> (64 - SHORTCUT_BITS)];
}

// Opens the pages of these bytes. If `must_be_known`, it stops at one that is not, and says so.
bool open_pages_of(Buffer &buffer, int64_t offset, int64_t size, bool must_be_known) {
    for (int64_t start = offset; start < offset + size; start += PAGE - start % PAGE) {
        const Flag *const flags = open_page(buffer, start / PAGE) + start % PAGE;
        const int64_t count = std::min(offset + size - start, PAGE - start % PAGE);
        if (must_be_known && worst_of(flags, count) >= UNKNOWN)
            return false;
    }
    return true;
}

// Returns the flags of the last page that it touches, or null ones if the access is out of the
// usual.
Shortcut touch_pages(uint64_t address, int64_t size, Traits traits, bool uses_value) {
    if (traits.mode == Mode::WRITE)
        end_any_probe();
    size = std::min<uint64_t>(size, uint64_t{1} << 56); // a negative length was passed to memcpy
    Buffer &buffer = admit(address, size, traits);
    const auto offset = static_cast<int64_t>(address - buffer.address);
    scalar_stores += traits.mode == Mode::WRITE;
    if (traits.mode == Mode::READ) {
        const std::string flags = flags_in_pages(buffer, offset, size);
        if (!are_all(KNOWN, flags.data(), size)) {
            const bool may_wait = traits.use != Use::DATA && !is_on_chip(address);
            use_stand_ins(uses_value ? flags : "", traits.place, may_wait ? address : 0);
            traits.starts_outside = is_outside_views(address);
            if (!is_on_chip(address))
                unit->accesses.note_in_order(buffer, {offset, size}, traits);
            check_scalar(buffer, {offset, size}, traits);
            return {};
        }
    } else if (traits.exchanged && !is_on_chip(address)) {
        unit->accesses.note(buffer, {offset, size}, traits);
        expect_store_at_once(buffer, {offset, size});
        return {};
    }
    Shortcut flags = {};
    for (int64_t start = offset; start < offset + size;) {
        const int64_t page = start / PAGE, end = std::min(offset + size, (page + 1) * PAGE);
        auto &use = *seen_by_page.try_emplace({&buffer, page, traits}).first;
        if (!std::exchange(use.second.is_listed, true))
            unchecked.push_back(&use);
        flags = {0, buffer.address / PAGE + page, use.second.lately, open_page(buffer, page)};
        memset(flags.seen + start % PAGE, true, end - start);
        memset(flags.known + start % PAGE, true, end - start);
        start = end;
    }
    return flags;
}

[[gnu::noinline]] void touch_slowly(uint64_t address, size_t size, Mode mode, Caller caller) {
    if (size == 0)
        return;
    Shortcut found =
        touch_pages(address, size, {mode, place_of(caller), mode == Mode::WRITE}, true);
    if (is_probe) // which must see each one, and so takes no shortcut
        return follow_read(address, size);
    found.key = key_of(caller, mode);
    if (!found.seen)
        return;
    Shortcut &shortcut = shortcut_for(found.key, found.page);
    if (!std::exchange(shortcut, found).seen)
        shortcuts_in_use.push_back(&shortcut);
}

[[gnu::noinline]] void refuse_tokens(Address pointer, size_t size, Caller caller) {
    const auto *bytes = static_cast<const char *>(const_cast<const void *>(pointer));
    for_each_token(bytes, size, [=](int64_t, int64_t, Flag flag) {
        use_stand_ins({&flag, 1}, place_of(caller));
        stop(Stop::UNKNOWN_COPY, place_of(caller));
    });
}

// Hands a token to a load that only carries its value, if that is an unknown float.
[[gnu::noinline]] bool hand_token(uint64_t address, int64_t size, Caller caller) {
    const Place place = place_of(caller);
    Buffer &buffer = is_on_chip(address) ? core->tiles : tensor_near(address, place);
    const TileSource *source = is_on_chip(address) ? source_of_tile(address) : nullptr;
    const auto offset = static_cast<int64_t>(address - buffer.address);
    const bool is_float = source ? source->holds_floats : buffer.holds_floats;
    if (!is_float || is_probe || offset < 0 || offset + size > buffer.size ||
        open_pages_of(buffer, offset, size, true))
        return false;
    Flag flag = worst_of(flags_in_pages(buffer, offset, size));
    const bool is_unwritten = flag == UNKNOWN && buffer.unwritten.has_any(offset, size);
    if (size == 2 && (flag != UNKNOWN || is_unwritten))
        return false;
    if (!is_on_chip(address)) {
        Traits traits = {Mode::READ, place};
        traits.starts_outside = is_outside_views(address);
        flag = std::max(flag, unit->accesses.note_in_order(buffer, {offset, size}, traits, true));
    }
    check_scalar(buffer, {offset, size}, {Mode::READ, place});
    const uint32_t token = size == 2 ? SHORT_TOKEN : LONG_TOKEN | flag;
    show_in_pages(buffer, offset, size, &token);
    return unit->has_tokens = true;
}

template <Mode MODE>
const Shortcut *shortcut_to(uint64_t address, size_t size, Caller caller) {
    const uint64_t key = key_of(caller, MODE), page = address / PAGE, at = address % PAGE;
    const Shortcut &shortcut = shortcut_for(key, page);
    const bool leads_there =
        shortcut.key == key && shortcut.page == page && size <= WIDEST && at + size <= PAGE &&
        (MODE != Mode::READ || memcmp(shortcut.known + at, ALL_SET, size) == 0);
    return leads_there ? &shortcut : nullptr;
}

template <Mode MODE>
void touch_quickly(Address pointer, size_t size, Caller caller) {
    if (!arena.holds(pointer)) {
        if (MODE == Mode::READ && words_in_use.holds(pointer))
            read_words(reinterpret_cast<uint64_t>(pointer), size, caller);
        return;
    }
    const uint64_t address = reinterpret_cast<uint64_t>(pointer), at = address % PAGE;
    const Shortcut *shortcut = shortcut_to<MODE>(address, size, caller);
    if (!shortcut)
        return touch_slowly(address, size, MODE, caller);
    memcpy(shortcut->seen + at, ALL_SET, size);
    if (MODE == Mode::WRITE) {
        memcpy(shortcut->known + at, ALL_SET, size);
        ++scalar_stores;
    }
}

void note_run(const PageUse &made, int64_t start, int64_t length, bool has_stopped) {
    Buffer &buffer = *made.buffer;
    Traits traits = made.traits;
    const bool is_global = !is_on_chip(buffer.address), is_read = traits.mode == Mode::READ;
    traits.is_written = traits.mode != Mode::WRITE; // it goes on only if the bytes are known
    traits.starts_outside = is_read && is_global && is_outside_views(buffer.address + start);
    if (is_global)
        unit->accesses.note(buffer, {start, length}, traits);
    if (is_read)
        return;
    if (is_global && traits.mode == Mode::WRITE && traits.use == Use::DATA)
        before_write(buffer, start, length);
    const auto *stored = reinterpret_cast<const char *>(buffer.address + start);
    if (unit->has_tokens && open_pages_of(buffer, start, length, false)) {
        for_each_token(stored, length, [&](int64_t at, int64_t size, Flag flag) {
            set_flags_in_pages(buffer, start + at, size, flag);
            if (is_global)
                use_traces({&flag, 1}, traits.place, buffer.address);
        });
    }
    write_back(buffer, start, length);
    if (has_stopped) // a store's hook may have run, but not the store
        buffer.forget(start, length);
}

// Of one buffer, or with null of all.
void flush(const Buffer *only, bool has_stopped) {
    check_scalars();
    for (const auto &[buffer, bytes] : std::exchange(stored_at_once, {}))
        write_back(*buffer, bytes.start, bytes.length);
    for (auto each = seen_by_page.begin(); each != seen_by_page.end();) {
        const PageUse &made = each->first;
        if (only && made.buffer != only) {
            ++each;
            continue;
        }
        for_each_run(each->second.earlier, PAGE, [&](int64_t start, int64_t length, bool is_set) {
            if (is_set)
                note_run(made, made.page * PAGE + start, length, has_stopped);
        });
        each = seen_by_page.erase(each);
    }
    for (const auto &[place, late] : unit->late_stores) {
        if (only && late.buffer != only)
            continue;
        open_pages_of(*late.buffer, late.offset, late.size, false);
        if (have_changed(*late.buffer, late.offset, late.size)) {
            set_flags_in_pages(*late.buffer, late.offset, late.size);
            note_run({late.buffer, 0, {Mode::WRITE, place, true}}, late.offset, late.size, false);
        }
    }
    if (const uint64_t changed = close_pages(only); changed && !is_on_chip(changed))
        unseen_change = changed;
    drop_shortcuts();
}

} // namespace

void check_scalar(Buffer &buffer, const Rectangle &bytes, const Traits &traits) {
    const Rectangle in_space = {bytes.start % SPACE_BYTES, bytes.length};
    if (is_on_chip(buffer.address))
        core->inside->touch_on_chip(bytes.start / SPACE_BYTES, in_space, traits);
    else
        core->inside->touch_global(buffer, bytes, traits, unit->accesses);
}

void check_scalars() {
    for (auto *use : unchecked) {
        const PageUse &made = use->first;
        Seen &seen = use->second;
        for_each_run(seen.lately, PAGE, [&](int64_t start, int64_t length, bool is_set) {
            if (!is_set)
                return;
            check_scalar(*made.buffer, {made.page * PAGE + start, length}, made.traits);
            memset(seen.lately + start, false, length);
            memset(seen.earlier + start, true, length);
        });
        seen.is_listed = false;
    }
    unchecked.clear();
    drop_shortcuts();
}

void touch(uint64_t address, int64_t size, Traits traits, bool uses_value) {
    touch_pages(address, size, traits, uses_value);
}

Buffer &admit(uint64_t address, int64_t size, Traits traits) {
    Buffer &buffer = is_on_chip(address) ? core->tiles : tensor_near(address, traits.place);
    const auto offset = static_cast<int64_t>(address - buffer.address);
    const bool has_room = offset >= 0 && offset + size <= (buffer.size + ROOM - 1) / ROOM * ROOM;
    if (!has_room || !open_pages_of(buffer, offset, size, traits.mode != Mode::WRITE)) {
        if (has_room && open_pages_of(buffer, offset, size, false))
            use_traces(flags_in_pages(buffer, offset, size), traits.place);
        check_scalar(buffer, {offset, size}, traits);
        if (is_on_chip(address))
            stop_at_unknown_tile(address, traits.place);
        const bool is_inside = offset >= 0 && offset + size <= buffer.size;
        if (!is_inside)
            unit->accesses.note(buffer, {offset, size}, traits);
        else if (Flag trace = unit->accesses.note_in_order(buffer, {offset, size}, traits, true))
            use_traces({&trace, 1}, traits.place);
        stop(is_inside ? Stop::UNKNOWN_TENSOR : Stop::FAR_OUTSIDE, traits.place, "", address);
    }
    return buffer;
}

void before_load(Address address, size_t size, Caller caller) {
    if (__builtin_expect(unit && unit->has_tokens, false))
        return touch_quickly<Mode::READ>(address, size, caller),
               refuse_tokens(address, size, caller);
    touch_quickly<Mode::READ>(address, size, caller);
}

void before_carrying_load(Address pointer, size_t size, Caller caller) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    if (!arena.holds(pointer) || shortcut_to<Mode::READ>(address, size, caller) ||
        !hand_token(address, size, caller))
        touch_quickly<Mode::READ>(pointer, size, caller);
}

// A copy carries its values, so those that are floats need not be known.
void before_copy(Address pointer, size_t size, Caller caller) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    Buffer *const tensor = arena.holds(pointer) ? tensor_at(address) : nullptr;
    const int64_t offset = tensor ? address - tensor->address : 0,
                  width = tensor ? tensor->width : 1;
    if (!tensor || !tensor->holds_floats || (width != 2 && width != 4) || (offset | size) % width ||
        size > static_cast<uint64_t>(tensor->size - offset) ||
        open_pages_of(*tensor, offset, size, true))
        return touch_quickly<Mode::READ>(pointer, size, caller);
    for (uint64_t at = address; at < address + size; at += width)
        before_carrying_load(reinterpret_cast<Address>(at), width, caller);
}

float widen(uint16_t bits, Type from) {
    if (bits == SHORT_TOKEN && unit && unit->has_tokens)
        return float_of(LONG_TOKEN | UNKNOWN);
    return from == Type::F16 ? HalfFormat::decode(bits) : BrainFormat::decode(bits);
}

uint16_t narrow(float value, Type to) {
    const Flag flag = unit && unit->has_tokens ? flag_in(value) : KNOWN;
    if (flag > UNKNOWN) {
        use_traces({&flag, 1}, place_of(__builtin_return_address(0)));
        stop(Stop::UNKNOWN_COPY, place_of(__builtin_return_address(0)));
    }
    if (flag == UNKNOWN)
        return SHORT_TOKEN;
    return to == Type::F16 ? HalfFormat::encode(value) : BrainFormat::encode(value);
}

void before_store(Address address, size_t size, Caller caller) {
    touch_quickly<Mode::WRITE>(address, size, caller);
}

// `x = f(x)` announces its store first, which must not make what it then loads seem known.
void before_late_store(Address pointer, size_t size, Caller caller) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    if (!arena.holds(pointer) || size == 0)
        return;
    Buffer &buffer = admit(address, size, {Mode::WRITE, place_of(caller), true});
    const auto offset = static_cast<int64_t>(address - buffer.address);
    late_store = {address, flags_in_pages(buffer, offset, size)};
    unit->late_stores[place_of(caller)] = {&buffer, offset, static_cast<int64_t>(size)};
    before_store(pointer, size, caller);
    late_store.number = scalar_stores;
}

void before_load_for_call(Address pointer, size_t size, Caller caller) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    if (late_store.number == scalar_stores &&
        address - late_store.address < late_store.flags.size()) {
        const std::string_view flags =
            std::string_view(late_store.flags).substr(address - late_store.address, size);
        use_stand_ins(flags, place_of(caller));
        if (worst_of(flags) >= UNKNOWN)
            stop(is_on_chip(address) ? Stop::UNKNOWN_TILE : Stop::UNKNOWN_TENSOR, place_of(caller),
                 "", is_on_chip(address) ? 0 : address);
    }
    before_load(pointer, size, caller);
}

void hide_tensors() {
    if (is_probe) // the unit itself will come this way
        return;
    hide_pages();
    drop_shortcuts();
}

uint64_t peek(Address address, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, const_cast<const void *>(address), size);
    return bits;
}

void poke(volatile void *address, size_t size, uint64_t bits) {
    memcpy(const_cast<void *>(address), &bits, size);
}

void expect_store_at_once(Buffer &buffer, const Rectangle &bytes) {
    set_flags_in_pages(buffer, bytes.start, bytes.length);
    stored_at_once.emplace_back(&buffer, bytes);
}

Buffer &without_open_pages(Buffer &buffer) {
    if (has_open_pages(buffer))
        flush(&buffer, false);
    return buffer;
}

uint64_t flush_scalars(bool has_stopped) {
    flush(nullptr, has_stopped);
    late_store = {};
    return std::exchange(unseen_change, 0);
}

void resume_scalars() {
    for (const auto &[place, late] : unit->late_stores)
        open_pages_of(*late.buffer, late.offset, late.size, false);
}

} // namespace tmr

// build/carrying.py puts these in the place of ThreadSanitizer's.
extern "C" [[gnu::flatten]] void __tsan_carry2(void *at) {
    tmr::before_carrying_load(at, 2, __builtin_return_address(0));
}

extern "C" [[gnu::flatten]] void __tsan_carry4(void *at) {
    tmr::before_carrying_load(at, 4, __builtin_return_address(0));
}
