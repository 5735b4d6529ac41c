#include "accesses.h"

#include <algorithm>
#include <dlfcn.h>
#include <map>
#include <string.h>
#include <utility>
#include <vector>

namespace tmr {

void Accesses::OwnWrites::mark(int64_t start, std::string &flags) {
    const Footprint latest = std::exchange(unsorted_, {});
    for (const Rectangle &each : latest.rectangles()) {
        for (int64_t row = 0; row < each.rows; ++row)
            insert(each.start + row * each.pitch, each.start + row * each.pitch + each.length);
    }
    const int64_t end = start + static_cast<int64_t>(flags.size());
    for (auto run = runs_.upper_bound(start); run != runs_.end() && run->second < end; ++run) {
        const int64_t from = std::max(start, run->second);
        memset(&flags[from - start], true, std::min(end, run->first) - from);
    }
}

void Accesses::OwnWrites::insert(int64_t start, int64_t end) {
    for (auto run = runs_.lower_bound(start); run != runs_.end() && run->second <= end;
         run = runs_.erase(run)) {
        start = std::min(start, run->second);
        end = std::max(end, run->first);
    }
    runs_[end] = start;
}

void Accesses::note_inside(Buffer &buffer, const Rectangle &bytes, Traits traits) {
    Footprint &footprint = elements_[{&buffer, traits}];
    const int64_t width = buffer.width, together = bytes.pitch % width ? 1 : bytes.rows;
    for (int64_t row = 0; row < bytes.rows; row += together) {
        const int64_t start = bytes.start + row * bytes.pitch;
        const int64_t first = start / width, end = (start + bytes.length + width - 1) / width;
        footprint.add({first, end - first, together, bytes.pitch / width});
    }
}

void Accesses::note_outside(Buffer &buffer, int64_t start, int64_t end, Traits traits) {
    const Key key{&buffer, {traits.mode, traits.place}};
    Overrun &overrun = overruns_.try_emplace(key, Overrun{start, end - 1}).first->second;
    overrun = {std::min(overrun.first_byte, start), std::max(overrun.last_byte, end - 1)};
}

void Accesses::note(Buffer &buffer, const Rectangle &given, Traits traits) {
    const Rectangle bytes = given.normalised();
    if (bytes.start >= 0 && bytes.end() <= buffer.size)
        return note_inside(buffer, bytes, traits);
    for (int64_t row = 0; row < bytes.rows; ++row) {
        const int64_t start = bytes.start + row * bytes.pitch, end = start + bytes.length;
        const int64_t first = std::max<int64_t>(start, 0), last = std::min(end, buffer.size);
        if (start < 0)
            note_outside(buffer, start, std::min<int64_t>(end, 0), traits);
        if (first < last)
            note_inside(buffer, {first, last - first}, traits);
        if (end > buffer.size)
            note_outside(buffer, std::max(start, buffer.size), end, traits);
    }
}

void Accesses::note_in_order(Buffer &buffer, const Rectangle &bytes, Traits traits) {
    const auto own = own_writes_.find(&buffer);
    const Rectangle range = bytes.normalised();
    const auto may_be_written = [&] {
        return own != own_writes_.end() ||
               !buffer.knows_nothing(range.start, range.end() - range.start);
    };
    if (traits.mode == Mode::WRITE || !buffer.starts_unwritten || !may_be_written()) {
        note(buffer, bytes, traits);
    } else {
        std::string values(bytes.length, 0), is_written(bytes.length, false);
        for (int64_t row = 0; row < bytes.rows; ++row) {
            const int64_t start = bytes.start + row * bytes.pitch;
            buffer.read(start, bytes.length, values.data(), is_written.data());
            for (Flag &flag : is_written)
                flag = flag == KNOWN;
            if (own != own_writes_.end())
                own->second.mark(start, is_written);
            for_each_run(is_written.data(), bytes.length,
                         [&](int64_t at, int64_t length, bool is_set) {
                             traits.is_written = is_set;
                             note(buffer, {start + at, length}, traits);
                         });
        }
    }
    if (traits.mode == Mode::WRITE && buffer.starts_unwritten)
        own_writes_[&buffer].add(bytes);
}

void Accesses::report(Message &message) {
    std::vector<std::pair<Key, Series>> touches;
    for (auto &[key, footprint] : elements_) {
        for (const Series &series : footprint.as_series())
            touches.emplace_back(key, series);
    }
    message.array(touches.size());
    for (const auto &[key, series] : touches) {
        const Rectangle &first = series.first;
        const Traits &how = key.how;
        message.array(7).number(key.buffer->address).number(first.start);
        message.array(5).number(series.count).number(series.step);
        message.number(first.rows).number(first.pitch).number(first.length);
        message.number(static_cast<uint64_t>(how.mode)).number(how.place);
        message.number(static_cast<uint64_t>(how.use));
        message.array(4).flag(how.is_cached).flag(how.is_written).flag(how.starts_outside);
        how.exchanged ? message.number(*how.exchanged) : message.nothing();
    }
    message.array(overruns_.size());
    for (const auto &[key, overrun] : overruns_) {
        message.array(5).number(key.buffer->address);
        message.signed_number(overrun.first_byte).signed_number(overrun.last_byte);
        message.number(static_cast<uint64_t>(key.how.mode)).number(key.how.place);
    }
    elements_.clear();
    overruns_.clear();
}

namespace {

// A line is its file's name and its number. Scalar code has an address, and the number 0.
using Where = std::pair<const void *, int>;
std::map<Where, Place> places;
std::vector<Where> undescribed;

[[gnu::noinline]] Place number_of(Where where) {
    const auto [known, is_new] = places.try_emplace(where, static_cast<Place>(places.size()));
    if (is_new)
        undescribed.push_back(where);
    return known->second;
}

} // namespace

Place place_of(Site site) { return number_of({site.file, site.line}); }
Place place_of(Caller caller) { return number_of({caller, 0}); }

void put_places(Message &message) {
    message.array(undescribed.size());
    for (const auto &[pointer, line] : std::exchange(undescribed, {})) {
        Dl_info library;
        if (line)
            message.site({line, static_cast<const char *>(pointer)});
        else if (dladdr(pointer, &library)) // one back, since it returns to just past the call
            message.number(static_cast<const char *>(pointer) -
                           static_cast<char *>(library.dli_fbase) - 1);
        else
            message.number(0);
    }
}

} // namespace tmr
