#include "buffer.h"

#include <algorithm>
#include <map>
#include <set>
#include <string.h>
#include <sys/mman.h>

#include "failures.h"

namespace tmr {
namespace {

// Memory is reserved in large pieces, since a process may have only so many mappings.
constexpr uint64_t RESERVATION = 1 << 30;
constexpr size_t SHORTEST_PATTERN = 512;

std::map<uint64_t, Buffer> buffers;

void reserve(uint64_t address) {
    static std::set<uint64_t> reserved;
    void *wanted = reinterpret_cast<void *>(address / RESERVATION * RESERVATION);
    const int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    if (!reserved.insert(address / RESERVATION).second)
        return;
    if (mmap(wanted, RESERVATION, PROT_READ | PROT_WRITE, unbacked, -1, 0) != wanted)
        end_with(Ending::CRASH, "this machine cannot reserve addresses for tensors' data");
    madvise(wanted, RESERVATION, MADV_NOHUGEPAGE); // tensors are far apart, and most are small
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

void Buffer::reset(std::string pattern) {
    pages_.clear();
    pattern_ = std::move(pattern);
    while (!pattern_.empty() && pattern_.size() < SHORTEST_PATTERN)
        pattern_ += pattern_;
}

void Buffer::read(int64_t offset, int64_t length, char *bytes, char *known) const {
    memset(known, false, length);
    in_each_page(offset, length, [&](int64_t number, int64_t start, int64_t count) {
        const Page &page = page_at(number);
        if (page.known) {
            memcpy(bytes + start - offset, reinterpret_cast<char *>(address + start), count);
            memcpy(known + start - offset, &page.known[start % PAGE], count);
        } else if (has_pattern(page)) {
            repeat_pattern(start, count, bytes + start - offset);
            memset(known + start - offset, true, count);
        }
    });
}

void Buffer::write(int64_t offset, int64_t length, const char *bytes, const char *known) {
    if (!memchr(known, true, length))
        return forget(offset, length);
    in_each_page(offset, length, [&](int64_t number, int64_t start, int64_t count) {
        memcpy(open_page(number) + start % PAGE, known + start - offset, count);
        memcpy(reinterpret_cast<char *>(address + start), bytes + start - offset, count);
    });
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
    if (!page.known) {
        const int64_t start = number * PAGE, count = std::min(PAGE, size - start);
        reserve(address + start);
        page.known = std::make_unique<char[]>(PAGE);
        if (has_pattern(page)) {
            repeat_pattern(start, count, reinterpret_cast<char *>(address + start));
            memset(page.known.get(), true, count);
        }
    }
    return page.known.get();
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
