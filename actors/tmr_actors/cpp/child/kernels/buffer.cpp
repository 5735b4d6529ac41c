#include "buffer.h"

#include <algorithm>
#include <map>
#include <string.h>
#include <sys/mman.h>

#include "failures.h"

namespace tmr {
namespace {

std::map<uint64_t, Buffer> tensors;
std::map<uint64_t, char *> extents; // by their place in the file

char *map_extent(uint64_t capacity, int flags, int file, uint64_t start) {
    const uint64_t length = 2 * capacity + capacity / SMALLEST_PAGE;
    void *const extent = mmap(nullptr, length, PROT_READ | PROT_WRITE, flags, file, start);
    if (extent == MAP_FAILED)
        end_with(Ending::CRASH, "this machine cannot spare addresses for tensors' data");
    return static_cast<char *>(extent);
}

Pages pages_in(char *extent, const Placement &at) {
    char *const states = extent + 2 * at.capacity + at.offset / SMALLEST_PAGE;
    return {extent + at.offset, extent + at.capacity + at.offset, reinterpret_cast<State *>(states),
            static_cast<int64_t>(at.size), static_cast<int64_t>(at.page_size)};
}

} // namespace

Buffer::Buffer(uint64_t at, int64_t bytes, int64_t element_bytes, Pages pages,
               const std::string &pattern, Flag flag)
    : address(at), size(bytes), width(element_bytes), pages_(pages), first_flag_(flag) {
    while (!pattern.empty() && pattern_.size() < SMALLEST_PAGE)
        pattern_ += pattern;
}

// `action` is given a page's state, and the offset and length of the part that lies in that page.
template <typename Action>
void Buffer::in_each_page(int64_t offset, int64_t length, Action action) const {
    const int64_t end = std::min(offset + length, size);
    const int shift = __builtin_ctzll(pages_.page_size);
    for (int64_t start = std::max<int64_t>(offset, 0); start < end;) {
        const int64_t page = start >> shift, stop = std::min(end, (page + 1) << shift);
        action(pages_.states[page], start, stop - start);
        start = stop;
    }
}

Flag Buffer::flag_of(State uniform) const {
    return uniform == AS_IT_BEGAN ? first_flag_ : uniform == ALL_KNOWN ? KNOWN : UNKNOWN;
}

void Buffer::spell_out(int64_t page) {
    const int64_t start = page * pages_.page_size;
    State &state = pages_.states[page];
    if (state == MIXED)
        return;
    if (state == AS_IT_BEGAN && !pattern_.empty()) {
        for (int64_t done = 0; done < pages_.page_size; done += SMALLEST_PAGE)
            pattern_.copy(pages_.bytes + start + done, SMALLEST_PAGE);
    }
    memset(pages_.flags + start, flag_of(state), pages_.page_size);
    state = MIXED;
}

void Buffer::start_again() {
    memset(pages_.states, AS_IT_BEGAN, (pages_.size + pages_.page_size - 1) / pages_.page_size);
}

void Buffer::read(int64_t offset, int64_t length, char *bytes, Flag *flags) const {
    if (offset < 0 || offset + length > size)
        memset(flags, UNKNOWN, length);
    in_each_page(offset, length, [&](State state, int64_t start, int64_t count) {
        char *const to = bytes + (start - offset);
        if (state == MIXED)
            memcpy(flags + (start - offset), pages_.flags + start, count);
        else
            memset(flags + (start - offset), flag_of(state), count);
        if (state == MIXED || state == ALL_KNOWN) {
            memcpy(to, pages_.bytes + start, count);
        } else if (flag_of(state) != UNKNOWN) {
            for (int64_t done = 0; done < count;)
                done += pattern_.copy(to + done, count - done, (start + done) % SMALLEST_PAGE);
        }
    });
}

void Buffer::write(int64_t offset, int64_t length, const char *bytes, const Flag *flags) {
    if (length > 0 && are_all(flags[0], flags, length))
        return write(offset, length, bytes, flags[0]);
    in_each_page(offset, length, [&](State &state, int64_t start, int64_t count) {
        spell_out(&state - pages_.states);
        memcpy(pages_.flags + start, flags + (start - offset), count);
        memcpy(pages_.bytes + start, bytes + (start - offset), count);
    });
}

// `bytes` are not read if the flag says that they have no values.
void Buffer::write(int64_t offset, int64_t length, const char *bytes, Flag flag) {
    if (flag == UNKNOWN)
        return forget(offset, length);
    in_each_page(offset, length, [&](State &state, int64_t start, int64_t count) {
        if (flag == KNOWN && (state == ALL_KNOWN || count == pages_.page_size)) {
            state = ALL_KNOWN;
        } else {
            spell_out(&state - pages_.states);
            memset(pages_.flags + start, flag, count);
        }
        if (flag < UNKNOWN)
            memcpy(pages_.bytes + start, bytes + (start - offset), count);
    });
}

char *Buffer::known_bytes(int64_t offset, int64_t length) const {
    const std::string_view states = states_of(offset, length);
    const bool is_inside = offset >= 0 && offset + length <= size;
    return is_inside && are_all(ALL_KNOWN, states.data(), states.size()) ? pages_.bytes + offset
                                                                         : nullptr;
}

char *Buffer::bytes_to_fill(int64_t offset, int64_t length) {
    if (offset < 0 || offset + length > size)
        return nullptr;
    in_each_page(offset, length, [&](State &state, int64_t start, int64_t count) {
        if (state == ALL_KNOWN || count == pages_.page_size) {
            state = ALL_KNOWN;
        } else {
            spell_out(&state - pages_.states);
            memset(pages_.flags + start, KNOWN, count);
        }
    });
    return pages_.bytes + offset;
}

void Buffer::trace_unwritten(int64_t offset, int64_t length, Flag *flags, Flag trace) const {
    for (int64_t at = unwritten.has_any(offset, length) ? 0 : length; at < length; ++at) {
        if (flags[at] == UNKNOWN && unwritten.has(offset + at))
            flags[at] = trace;
    }
}

void Buffer::forget(int64_t offset, int64_t length) {
    in_each_page(offset, length, [&](State &state, int64_t start, int64_t count) {
        if (state != MIXED && flag_of(state) == UNKNOWN)
            return;
        if (count == pages_.page_size) {
            state = ALL_UNKNOWN;
        } else {
            spell_out(&state - pages_.states);
            memset(pages_.flags + start, UNKNOWN, count);
        }
    });
}

std::string_view Buffer::states_of(int64_t offset, int64_t length) const {
    const int shift = __builtin_ctzll(pages_.page_size);
    const int64_t first = std::max<int64_t>(offset, 0) >> shift;
    const int64_t end = (std::min(offset + length, size) + pages_.page_size - 1) >> shift;
    const char *const states = reinterpret_cast<const char *>(pages_.states + first);
    return {states, static_cast<size_t>(std::max<int64_t>(end - first, 0))};
}

bool Buffer::knows_nothing(int64_t offset, int64_t length) const {
    std::string_view states = states_of(offset, length);
    // A tile of a large matrix spans thousands of pages, and these searches are vectorised.
    if (!states.empty() && are_all(states[0], states.data(), states.size()))
        states = states.substr(0, 1);
    const auto has = [&](State state) { return states.find(state) != states.npos; };
    return !has(MIXED) && !has(ALL_KNOWN) && (first_flag_ == UNKNOWN || !has(AS_IT_BEGAN));
}

bool Buffer::is_unchosen(int64_t offset, int64_t length) const {
    const std::string_view states = states_of(offset, length);
    return first_flag_ == UNCHOSEN && are_all(AS_IT_BEGAN, states.data(), states.size());
}

void Buffer::assume(std::string element, Flag flag) {
    assumed_ = std::move(element);
    assumed_flag_ = flag;
}

void Buffer::fill_unknown(int64_t offset, int64_t length) {
    if (!has_assumption())
        return;
    in_each_page(offset, length, [&](State &state, int64_t start, int64_t count) {
        spell_out(&state - pages_.states);
        fill_unknown(start, count, pages_.bytes + start, pages_.flags + start);
    });
}

void Buffer::fill_unknown(int64_t offset, int64_t length, char *bytes, Flag *flags) const {
    for (int64_t at = 0; has_assumption() && at < std::min(length, size - offset); ++at) {
        if (flags[at] == UNKNOWN) {
            flags[at] = assumed_flag_;
            bytes[at] = assumed_[(offset + at) % assumed_.size()];
        }
    }
}

Pages shared_pages(const Placement &placement) {
    char *&extent = extents[placement.extent_start];
    if (!extent)
        extent = map_extent(placement.capacity, MAP_SHARED, mapping, placement.extent_start);
    return pages_in(extent, placement);
}

Pages private_pages(int64_t size) {
    const auto bytes = static_cast<uint64_t>(size);
    char *const extent = map_extent(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages_in(extent, {0, bytes, 0, bytes, SMALLEST_PAGE});
}

Buffer &add_tensor(Buffer buffer) {
    return tensors.try_emplace(buffer.address, std::move(buffer)).first->second;
}

Buffer *tensor_at(uint64_t address) {
    const auto after = tensors.upper_bound(address);
    if (after == tensors.begin())
        return nullptr;
    Buffer &buffer = std::prev(after)->second;
    const bool holds = address == buffer.address || address < buffer.address + buffer.size;
    return holds ? &buffer : nullptr;
}

} // namespace tmr
