#include "buffer.h"

#include <algorithm>
#include <map>
#include <string.h>
#include <sys/mman.h>
#include <utility>

#include "failures.h"
#include "gates.h"

namespace tmr {
namespace {

// Memory is reserved in large pieces, since a process may have only so many mappings.
constexpr uint64_t RESERVATION = 1 << 26;
constexpr size_t SHORTEST_PATTERN = 512;

std::map<uint64_t, Buffer> buffers;

std::map<char *, bool> is_in_reach; // of each reservation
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

} // namespace

// `action` is given a page's number, and the offset and length of the part that lies in it.
template <typename Action>
void Buffer::in_each_page(int64_t offset, int64_t length, Action action) const {
    const int64_t end = std::min(offset + length, size);
    for (int64_t start = std::max<int64_t>(offset, 0); start < end;) {
        const int64_t stop = std::min(end, (start / PAGE + 1) * PAGE);
        action(start / PAGE, start, stop - start);
        start = stop;
    }
}

const Buffer::Page &Buffer::page_at(int64_t number) const {
    static const Page UNTOUCHED;
    return pages_.empty() ? UNTOUCHED : pages_[number];
}

void Buffer::repeat_pattern(int64_t offset, int64_t length, char *bytes) const {
    for (int64_t done = 0; done < length;)
        done += pattern_.copy(bytes + done, length - done, (offset + done) % pattern_.size());
}

void Buffer::reset(std::string pattern, Flag flag) {
    pages_.clear();
    pattern_flag_ = flag;
    pattern_ = std::move(pattern);
    while (!pattern_.empty() && pattern_.size() < SHORTEST_PATTERN)
        pattern_ += pattern_;
}

void Buffer::assume(std::string element, Flag flag) {
    assumed_ = std::move(element);
    assumed_flag_ = flag;
}

void Buffer::fill_unknown(int64_t offset, int64_t length) {
    if (!has_assumption())
        return;
    in_each_page(offset, length, [&](int64_t number, int64_t start, int64_t count) {
        Flag *const flags = open_page(number);
        for (int64_t at = start; at < start + count; ++at) {
            if (flags[at % PAGE] == UNKNOWN) {
                flags[at % PAGE] = assumed_flag_;
                *reinterpret_cast<char *>(address + at) = assumed_[at % assumed_.size()];
                accept_change(at, 1);
            }
        }
    });
}

void Buffer::read(int64_t offset, int64_t length, char *bytes, char *known) const {
    memset(known, false, length);
    in_each_page(offset, length, [&](int64_t number, int64_t start, int64_t count) {
        const Page &page = page_at(number);
        if (page.known) {
            memcpy(bytes + start - offset, reach(address + start), count);
            memcpy(known + start - offset, &page.known[start % PAGE], count);
        } else if (has_pattern(page)) {
            repeat_pattern(start, count, bytes + start - offset);
            memset(known + start - offset, pattern_flag_, count);
        }
    });
}

void Buffer::write(int64_t offset, int64_t length, const char *bytes, const char *known) {
    if (std::all_of(known, known + length, [](Flag flag) { return flag == UNKNOWN; }))
        return forget(offset, length);
    in_each_page(offset, length, [&](int64_t number, int64_t start, int64_t count) {
        memcpy(open_page(number) + start % PAGE, known + start - offset, count);
        memcpy(reinterpret_cast<char *>(address + start), bytes + start - offset, count);
    });
    accept_change(offset, length);
}

void Buffer::forget(int64_t offset, int64_t length) {
    if (knows_nothing())
        return;
    pages_.resize(page_count());
    in_each_page(offset, length, [&](int64_t number, int64_t start, int64_t count) {
        Page &page = pages_[number];
        if (page.known || (has_pattern(page) && count < PAGE))
            memset(open_page(number) + start % PAGE, false, count);
        else
            page.is_forgotten = true;
    });
}

char *Buffer::open_page(int64_t number) {
    pages_.resize(page_count());
    Page &page = pages_[number];
    const int64_t start = number * PAGE, count = std::min(PAGE, size - start);
    char *const bytes = reach(address + start);
    if (!page.known) {
        page.known = std::make_unique<char[]>(PAGE);
        if (has_pattern(page)) {
            repeat_pattern(start, count, bytes);
            memset(page.known.get(), pattern_flag_, count);
        }
    }
    return page.known.get();
}

void Buffer::watch_page(int64_t number) {
    const int64_t start = number * PAGE;
    watched_.try_emplace(number, reach(address + start), std::min(PAGE, size - start));
}

void Buffer::accept_change(int64_t offset, int64_t length) {
    if (watched_.empty())
        return;
    in_each_page(offset, length, [&](int64_t number, int64_t start, int64_t count) {
        if (const auto copy = watched_.find(number); copy != watched_.end())
            memcpy(&copy->second[start % PAGE], reach(address + start), count);
    });
}

std::optional<uint64_t> Buffer::first_unseen_change() {
    for (const auto &[number, copy] : std::exchange(watched_, {})) {
        const char *const bytes = reach(address + number * PAGE);
        if (memcmp(bytes, copy.data(), copy.size()) != 0)
            return reinterpret_cast<uint64_t>(
                std::mismatch(copy.begin(), copy.end(), bytes).second);
    }
    return std::nullopt;
}

void hide_buffers() {
    for (char *const start : std::exchange(in_reach, {})) {
        mprotect(start, RESERVATION, PROT_NONE);
        is_in_reach[start] = false;
    }
}

Buffer &add_buffer(uint64_t address, int64_t size, int64_t width) {
    return buffers.try_emplace(address, address, size, width).first->second;
}

Buffer *buffer_at(uint64_t address) {
    const auto after = buffers.upper_bound(address);
    if (after == buffers.begin())
        return nullptr;
    Buffer &buffer = std::prev(after)->second;
    const bool holds = address == buffer.address || address < buffer.address + buffer.size;
    return holds ? &buffer : nullptr;
}

} // namespace tmr
