// Gathers all that one unit touches, as few rectangles for each line, until it is reported.
#pragma once

#include <map>
#include <optional>
#include <stdint.h>
#include <string>
#include <tuple>

#include "buffer.h"
#include "channel.h"
#include "footprint.h"
#include "hooks.h"
#include "tmr/observer.h"
#include "tmr/site.h"

namespace tmr {

// Places in the user's source are numbered, and each is described to the emulator only once.
using Place = uint32_t;
constexpr Place NOWHERE = ~Place{0};

Place place_of(Site site);
Place place_of(Caller caller);

// Describes those that are new.
void put_places(Message &message);

// As in record/accesses.py.
enum class Use : uint8_t { DATA, SIGNAL, SLOT, ASSUMED, UNFOLLOWED };

// How a set of bytes was touched.
struct Traits {
    Mode mode;
    Place place;
    bool is_cached = false;  // by a scalar store, which goes through the core's cache
    bool is_written = false; // what it read is known to have been written
    Use use = Use::DATA;
    bool starts_outside = false; // a read, whose first byte is in none of the task's views
    std::optional<uint64_t> exchanged = {}; // the value that an atomic exchange stores
    Flag trace = 0;       // of a read of unwritten bytes, whose values are then followed by that
    bool is_late = false; // it was made before a hand-over, but had not landed by then
    bool passes_cache = false; // a tile store, ld_dev or st_dev
    bool is_async = false;     // one side of an asynchronous copy
    uint32_t cached_in = 0;    // of a scalar load: the earlier part, from 1, that cached its line
};

class Accesses {
public:
    // A rectangle of bytes, which may reach outside the buffer.
    void note(Buffer &buffer, const Rectangle &bytes, Traits traits);

    // The same, with `is_written` worked out. If `traces`, it returns the trace that any unwritten
    // bytes are to be given, or else 0.
    Flag note_in_order(Buffer &buffer, const Rectangle &bytes, Traits traits, bool traces = false);

    // For bytes that have been noted before, and any overrun with them.
    void note_again(Buffer &buffer, const Rectangle &bytes, Traits traits);

    // Each puts one array, and forgets it.
    void report(Message &message);
    void report_overruns(Message &message);

private:
    struct Key {
        Buffer *buffer;
        Traits how;

        auto rank() const {
            return std::tuple(how.place, buffer->address, how.mode, how.is_cached, how.is_written,
                              how.use, how.starts_outside, how.exchanged, how.trace, how.is_late,
                              how.passes_cache, how.is_async, how.cached_in);
        }
        bool operator<(const Key &other) const { return rank() < other.rank(); }
    };

    struct Overrun {
        int64_t first_byte, last_byte;
    };

    void note_inside(Buffer &buffer, const Rectangle &bytes, Traits traits);
    void note_outside(Buffer &buffer, int64_t start, int64_t end, Traits traits);

    std::map<Key, Footprint> elements_;
    std::map<Key, Overrun> overruns_;
};

} // namespace tmr
