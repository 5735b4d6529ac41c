// A buffer's bytes, each with a flag that says whether anybody computed it.
//
// Those of a tensor lie in the mapping that the emulator owns, as memory/mapping.py describes.
#pragma once

#include <stdint.h>
#include <string>
#include <string_view>

#include "unwritten.h"

namespace tmr {

// The greater of two flags says less of a value, so a result takes the greatest of its operands'.
//
// Between KNOWN and UNCHOSEN lie the *stand-ins*: a zero that a manifest gave by default, or a
// value that the user said to assume. Above UNKNOWN lie the *traces*, each of which follows what
// one line read of memory that nobody had written. The emulator is told where any of those is used.
using Flag = char;
static_assert(static_cast<Flag>(-1) > 0, "compile with -funsigned-char");
constexpr Flag KNOWN = 1, UNKNOWN = 127, LAST_TRACE = 255;
constexpr Flag UNCHOSEN = 126; // a default zero in a model that is too large to compute

inline Flag worst_of(const Flag *flags, int64_t count) {
    Flag worst = KNOWN;
    for (int64_t at = 0; at < count; ++at)
        worst = flags[at] > worst ? flags[at] : worst;
    return worst;
}
inline Flag worst_of(std::string_view flags) { return worst_of(flags.data(), flags.size()); }

enum State : char { AS_IT_BEGAN, ALL_UNKNOWN, ALL_KNOWN, MIXED };
constexpr int64_t SMALLEST_PAGE = 1024;

struct Pages {
    char *bytes;
    Flag *flags; // valid only in a page that is MIXED
    State *states;
    int64_t size, page_size;
};

// Methods take a run of bytes by its offset. Any part of it that is beside the buffer is unknown.
class Buffer {
public:
    // It begins as `pattern`, repeated, with `flag`.
    Buffer(uint64_t at, int64_t bytes, int64_t element_bytes, Pages pages,
           const std::string &pattern = {}, Flag flag = UNKNOWN);

    const uint64_t address; // at which a kernel knows it
    const int64_t size, width;
    uint64_t made_after = 0; // so many tasks had been submitted
    uint64_t origin = 0;     // the same for all outputs that one line makes. An argument has 0.
    bool holds_floats = false;
    enum Role { PLAIN, WINDOW, CONTEXT } role = PLAIN;
    uint64_t chip = 0;   // of a window
    Unwritten unwritten; // as far as this process knows. The emulator's own writes are all KNOWN.

    void start_again();

    void read(int64_t offset, int64_t length, char *bytes, Flag *flags) const;
    void write(int64_t offset, int64_t length, const char *bytes, const Flag *flags);
    void write(int64_t offset, int64_t length, const char *bytes, Flag flag);
    void forget(int64_t offset, int64_t length);
    // It may say no of bytes that are all unknown.
    bool knows_nothing(int64_t offset, int64_t length) const;
    bool is_unchosen(int64_t offset, int64_t length) const;

    bool owns(const char *byte) const { return pages_.bytes <= byte && byte < pages_.bytes + size; }
    // The bytes themselves, if all their pages are wholly known. Or else null.
    char *known_bytes(int64_t offset, int64_t length) const;
    // The same, for a caller that will set every one of them to a known value.
    char *bytes_to_fill(int64_t offset, int64_t length);

    // Gives `trace` to those of these flags, which are a copy, whose bytes nobody has written.
    void trace_unwritten(int64_t offset, int64_t length, Flag *flags, Flag trace) const;

    // From now on `fill_unknown` puts `element`, repeated, in the place of unknown bytes.
    void assume(std::string element, Flag flag);
    bool has_assumption() const { return !assumed_.empty(); }
    void fill_unknown(int64_t offset, int64_t length);
    // The same for a copy of its bytes.
    void fill_unknown(int64_t offset, int64_t length, char *bytes, Flag *flags) const;

private:
    template <typename Action>
    void in_each_page(int64_t offset, int64_t length, Action action) const;
    std::string_view states_of(int64_t offset, int64_t length) const;
    Flag flag_of(State uniform) const;
    void spell_out(int64_t page);

    Pages pages_;
    std::string pattern_, assumed_; // the first is as long as the smallest page
    Flag first_flag_, assumed_flag_ = UNKNOWN;
};

// Calls `action(start, length, is_set)` for each run of like flags, which must be 0 or 1.
template <typename Action>
void for_each_run(const char *flags, int64_t count, Action action) {
    for (int64_t start = 0; start < count;) {
        const void *change = __builtin_memchr(flags + start, !flags[start], count - start);
        const int64_t end = change ? static_cast<const char *>(change) - flags : count;
        action(start, end - start, flags[start] != 0);
        start = end;
    }
}

inline bool are_all(Flag flag, const Flag *flags, int64_t count) {
    return count == 0 || (flags[0] == flag && !__builtin_memcmp(flags, flags + 1, count - 1));
}

// A place in the emulator's mapping, whose file is open as `mapping`.
struct Placement {
    uint64_t extent_start, capacity, offset, size, page_size;
};
inline int mapping = -1;
Pages shared_pages(const Placement &placement);
Pages private_pages(int64_t size);

Buffer &add_tensor(Buffer buffer);
// The tensor that has this address, if any has.
Buffer *tensor_at(uint64_t address);

} // namespace tmr
