#include "scalar_pages.h"

#include <algorithm>
#include <map>
#include <string.h>
#include <sys/mman.h>
#include <utility>
#include <vector>

#include "failures.h"
#include "gates.h"

namespace tmr {
namespace {

// Addresses are reserved in large pieces, since a process may have only so many mappings.
constexpr uint64_t RESERVATION = 1 << 26;

struct OpenPage {
    const Buffer *buffer;
    char bytes[PAGE]; // as memory has them
    Flag flags[PAGE];
};

std::map<uint64_t, OpenPage> open_pages; // by address
std::map<char *, bool> is_in_reach;      // of each reservation
std::vector<char *> in_reach;

// The byte at `address`, whose page the process may now touch.
char *reach(uint64_t address) {
    char *const start = reinterpret_cast<char *>(address / RESERVATION * RESERVATION);
    const auto [reservation, is_new] = is_in_reach.try_emplace(start, false);
    if (is_new) {
        const int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        if (mmap(start, RESERVATION, PROT_NONE, unbacked, -1, 0) != start)
            end_with(Ending::CRASH, "this machine cannot reserve addresses for tensors' data");
        madvise(start, RESERVATION, MADV_NOHUGEPAGE); // tensors are far apart, and most are small
    }
    if (!std::exchange(reservation->second, true)) {
        if (mprotect(start, RESERVATION, PROT_READ | PROT_WRITE) != 0)
            end_with(Ending::CRASH, "this machine cannot spare memory for tensors' data");
        in_reach.push_back(start);
        if (gates)
            gates->shut();
    }
    return reinterpret_cast<char *>(address);
}

// `action` is given each page, the part's offset in that, its length, and the part's own address.
template <typename Action>
void in_open_pages(Buffer &buffer, int64_t offset, int64_t length, Action action) {
    const uint64_t end = buffer.address + offset + length;
    for (uint64_t at = buffer.address + offset; at < end; at += PAGE - at % PAGE) {
        const int64_t count = std::min<uint64_t>(end - at, PAGE - at % PAGE);
        action(open_pages.at(at - at % PAGE), at % PAGE, count, reach(at));
    }
}

} // namespace

Flag *open_page(Buffer &buffer, int64_t number) {
    char *const bytes = reach(buffer.address + number * PAGE);
    const auto [found, is_new] = open_pages.try_emplace(buffer.address + number * PAGE);
    OpenPage &page = found->second;
    if (is_new) {
        page.buffer = &buffer;
        buffer.read(number * PAGE, PAGE, page.bytes, page.flags);
        buffer.fill_unknown(number * PAGE, PAGE, page.bytes, page.flags);
        memcpy(bytes, page.bytes, PAGE);
    }
    return page.flags;
}

bool has_open_pages(const Buffer &buffer) {
    const auto next = open_pages.lower_bound(buffer.address);
    return next != open_pages.end() && next->second.buffer == &buffer;
}

std::string flags_in_pages(Buffer &buffer, int64_t offset, int64_t length) {
    std::string flags;
    in_open_pages(buffer, offset, length, [&](OpenPage &page, int64_t at, int64_t count, char *) {
        flags.append(page.flags + at, count);
    });
    return flags;
}

void set_flags_in_pages(Buffer &buffer, int64_t offset, int64_t length, Flag flag) {
    in_open_pages(buffer, offset, length, [=](OpenPage &page, int64_t at, int64_t count, char *) {
        memset(page.flags + at, flag, count);
    });
}

void show_in_pages(Buffer &buffer, int64_t offset, int64_t length, const void *bytes) {
    in_open_pages(buffer, offset, length,
                  [&](OpenPage &page, int64_t at, int64_t count, char *now) {
                      memcpy(now, bytes, count);
                      memcpy(page.bytes + at, bytes, count);
                      bytes = static_cast<const char *>(bytes) + count;
                  });
}

bool have_changed(Buffer &buffer, int64_t offset, int64_t length) {
    bool differs = false;
    in_open_pages(buffer, offset, length,
                  [&](OpenPage &page, int64_t at, int64_t count, char *now) {
                      differs |= memcmp(page.bytes + at, now, count) != 0;
                  });
    return differs;
}

void write_back(Buffer &buffer, int64_t offset, int64_t length) {
    in_open_pages(buffer, offset, length,
                  [&](OpenPage &page, int64_t at, int64_t count, char *now) {
                      memcpy(page.bytes + at, now, count);
                      const uint64_t start = reinterpret_cast<uint64_t>(now) - buffer.address;
                      buffer.write(start, count, now, page.flags + at);
                  });
}

uint64_t close_pages(const Buffer *buffer) {
    uint64_t changed = 0;
    auto each = open_pages.lower_bound(buffer ? buffer->address : 0);
    for (; each != open_pages.end() && (!buffer || each->second.buffer == buffer);
         each = open_pages.erase(each)) {
        const char *const was = each->second.bytes, *const now = reach(each->first);
        if (!changed && memcmp(was, now, PAGE) != 0)
            changed = reinterpret_cast<uint64_t>(std::mismatch(was, was + PAGE, now).second);
    }
    return changed;
}

void hide_pages() {
    for (char *const start : std::exchange(in_reach, {})) {
        mprotect(start, RESERVATION, PROT_NONE);
        is_in_reach[start] = false;
    }
}

} // namespace tmr
