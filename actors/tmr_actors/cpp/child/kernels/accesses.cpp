#include "accesses.h"

#include <algorithm>
#include <dlfcn.h>
#include <map>
#include <string.h>
#include <utility>
#include <vector>

namespace tmr {

// Once they run out, the last is shared.
static Flag trace_for(Place place, const Buffer &buffer) {
    static std::map<std::pair<Place, uint64_t>, Flag> traces;
    const auto next = static_cast<Flag>(std::min<size_t>(UNKNOWN + 1 + traces.size(), LAST_TRACE));
    const uint64_t origin = buffer.origin ? buffer.origin : buffer.address;
    return traces.try_emplace({place, origin}, next).first->second;
}

void Accesses::note_inside(Buffer &buffer, const Rectangle &bytes, Traits traits) {
    if (buffer.role == Buffer::CONTEXT && traits.mode == Mode::READ) // nothing is to write it
        return;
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
    for (int64_t row = 0; traits.mode != Mode::READ && buffer.unwritten && row < bytes.rows; ++row)
        buffer.unwritten.remove(bytes.start + row * bytes.pitch, bytes.length);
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

void Accesses::note_again(Buffer &buffer, const Rectangle &given, Traits traits) {
    if (const Rectangle bytes = given.normalised(); bytes.start >= 0 && bytes.end() <= buffer.size)
        note_inside(buffer, bytes, traits);
}

Flag Accesses::note_in_order(Buffer &buffer, const Rectangle &bytes, Traits traits, bool traces) {
    bool meets_unwritten = false;
    for (int64_t row = 0; traits.mode != Mode::WRITE && buffer.unwritten && row < bytes.rows; ++row)
        meets_unwritten |= buffer.unwritten.has_any(bytes.start + row * bytes.pitch, bytes.length);
    traits.is_written = traits.mode != Mode::WRITE;
    if (!meets_unwritten) {
        note(buffer, bytes, traits);
        return 0;
    }
    const Flag trace = traces ? trace_for(traits.place, buffer) : 0;
    std::string values(bytes.length, 0), flags(bytes.length, 0), is_written(bytes.length, 0);
    for (int64_t row = 0; row < bytes.rows; ++row) {
        const int64_t start = bytes.start + row * bytes.pitch;
        buffer.read(start, bytes.length, values.data(), flags.data());
        for (int64_t at = 0; at < bytes.length; ++at)
            is_written[at] = flags[at] == KNOWN || !buffer.unwritten.has(start + at);
        for_each_run(is_written.data(), bytes.length, [&](int64_t at, int64_t length, bool is_set) {
            traits.is_written = is_set;
            traits.trace = is_set || flags[at] != UNKNOWN ? 0 : trace;
            note(buffer, {start + at, length}, traits);
        });
        if (traits.mode == Mode::ATOMIC && trace) { // which that has just counted as written
            for (int64_t at = 0; at < bytes.length; ++at)
                flags[at] = !is_written[at] && flags[at] == UNKNOWN ? trace : flags[at];
            buffer.write(start, bytes.length, values.data(), flags.data());
        }
    }
    return trace;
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
        message.array(8).number(key.buffer->address).number(first.start);
        message.array(5).number(series.count).number(series.step);
        message.number(first.rows).number(first.pitch).number(first.length);
        message.number(static_cast<uint64_t>(how.mode)).number(how.place);
        message.number(static_cast<uint64_t>(how.use));
        message.array(8).flag(how.is_cached).flag(how.is_written).flag(how.starts_outside);
        how.exchanged ? message.number(*how.exchanged) : message.nothing();
        message.number(how.trace).flag(how.is_late);
        message.flag(how.passes_cache && how.mode != Mode::READ).flag(how.is_async);
        message.number(how.cached_in);
    }
    elements_.clear();
}

void Accesses::report_overruns(Message &message) {
    message.array(overruns_.size());
    for (const auto &[key, overrun] : overruns_) {
        message.array(5).number(key.buffer->address);
        message.signed_number(overrun.first_byte).signed_number(overrun.last_byte);
        message.number(static_cast<uint64_t>(key.how.mode)).number(key.how.place);
    }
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
