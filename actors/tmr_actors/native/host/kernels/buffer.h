// Tensors' bytes, each with a flag that says whether anybody computed it.
//
// The bytes lie at the tensor's own address, since scalar code really loads and stores them. A page
// costs memory only once something in it differs from how it began.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stdint.h>
#include <string>
#include <vector>

namespace tmr {

constexpr int64_t PAGE = 1 << 14;

// A byte's flag. Any other value marks a *stand-in*: a zero that a manifest gave by default, or a
// value that the user said to assume. The emulator numbers them, and is told where each is used.
using Flag = char;
constexpr Flag UNKNOWN = 0, KNOWN = 1;

// Methods take a run of bytes by its offset. Any part of it that is beside the buffer is unknown.
class Buffer {
public:
    Buffer(uint64_t at, int64_t bytes, int64_t element_bytes)
        : address(at), size(bytes), width(element_bytes) {}

    const uint64_t address; // the start of a page
    const int64_t size, width;
    uint64_t made_after = 0; // so many tasks had been submitted
    bool starts_unwritten = false;

    // Makes all of it known: `pattern`, repeated. With no pattern, all of it is unknown.
    void reset(std::string pattern = {}, Flag flag = KNOWN);

    // From now on `fill_unknown` puts `element`, repeated, in the place of unknown bytes.
    void assume(std::string element, Flag flag);
    void fill_unknown(int64_t offset, int64_t length);
    bool has_assumption() const { return !assumed_.empty(); }
    bool knows_nothing() const { return pattern_.empty() && pages_.empty(); }

    void read(int64_t offset, int64_t length, char *bytes, char *known) const;
    void write(int64_t offset, int64_t length, const char *bytes, const char *known);
    void forget(int64_t offset, int64_t length);

    // Puts a page's bytes at their address, and returns its flags, which stay valid until `reset`.
    char *open_page(int64_t number);
    // Keeps a copy of an open page, so that `first_unseen_change` can tell what no hook announced.
    void watch_page(int64_t number);
    void accept_change(int64_t offset, int64_t length);
    // Stops watching. Gives the address of a byte that changed without `write` or `accept_change`.
    std::optional<uint64_t> first_unseen_change();

    int64_t page_count() const { return (size + PAGE - 1) / PAGE; }

private:
    struct Page {
        std::unique_ptr<char[]> known; // null until it is opened
        bool is_forgotten = false;
    };

    template <typename Action>
    void in_each_page(int64_t offset, int64_t length, Action action) const;
    const Page &page_at(int64_t number) const;
    bool has_pattern(const Page &page) const { return !page.is_forgotten && !pattern_.empty(); }
    void repeat_pattern(int64_t offset, int64_t length, char *bytes) const;

    std::string pattern_, assumed_;
    Flag pattern_flag_ = KNOWN, assumed_flag_ = UNKNOWN;
    std::map<int64_t, std::string> watched_; // by page
    std::vector<Page> pages_;                // empty until one of them changes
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

// Makes any touch of a buffer's bytes fault, until one of its methods needs them again.
void hide_buffers();

Buffer &add_buffer(uint64_t address, int64_t size, int64_t width);

// The buffer that has this address, if any has.
Buffer *buffer_at(uint64_t address);

} // namespace tmr
