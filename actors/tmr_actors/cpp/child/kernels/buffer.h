// A buffer's bytes, each with a flag that says whether anybody computed it.
//
// Those of a tensor lie in the mapping that the emulator owns, as memory/mapping.py describes.
#pragma once

#include <stdint.h>
#include <string>

namespace tmr {

// Any other value marks a *stand-in*: a zero that a manifest gave by default, or a value that the
// user said to assume. The emulator numbers them, and is told where each is used.
using Flag = char;
constexpr Flag UNKNOWN = 0, KNOWN = 1;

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
    bool starts_unwritten = false;

    void start_again();

    void read(int64_t offset, int64_t length, char *bytes, Flag *flags) const;
    void write(int64_t offset, int64_t length, const char *bytes, const Flag *flags);
    void forget(int64_t offset, int64_t length);
    bool is_known(int64_t offset, int64_t length) const;
    // It may say no of bytes that are all unknown.
    bool knows_nothing(int64_t offset, int64_t length) const;

    // From now on `fill_unknown` puts `element`, repeated, in the place of unknown bytes.
    void assume(std::string element, Flag flag);
    bool has_assumption() const { return !assumed_.empty(); }
    void fill_unknown(int64_t offset, int64_t length);
    // The same for a copy of its bytes.
    void fill_unknown(int64_t offset, int64_t length, char *bytes, Flag *flags) const;

private:
    template <typename Action>
    void in_each_page(int64_t offset, int64_t length, Action action) const;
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
