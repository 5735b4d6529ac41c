// A core's data cache, which scalar accesses go through, and tile transfers pass by.
#pragma once

#include <map>

#include "faults.h"

namespace tmr {

constexpr int64_t LINE = 64;

// The whole lines that hold these bytes.
inline Rectangle lines_of(int64_t start, int64_t length) {
    const int64_t first = start & -LINE;
    return {first, ((start + length + LINE - 1) & -LINE) - first};
}

// Runs of addresses that do not overlap, each with the deed that last claimed it.
class Claims {
public:
    struct Claim {
        int64_t end;
        Step step;
        Buffer *buffer;
    };
    using Map = std::map<int64_t, Claim>;

    const Map &all() const { return claims_; }

    // The first that meets these addresses, or null.
    const Map::value_type *meeting(const Rectangle &run) const {
        auto found = claims_.upper_bound(run.start);
        if (found != claims_.begin() && std::prev(found)->second.end > run.start)
            --found;
        return found != claims_.end() && found->first < run.end() ? &*found : nullptr;
    }

    void erase(const Rectangle &run) {
        while (const auto *met = meeting(run)) {
            const auto [start, claim] = *met;
            claims_.erase(start);
            if (start < run.start)
                claims_[start] = {run.start, claim.step, claim.buffer};
            if (claim.end > run.end())
                claims_[run.end()] = claim;
        }
    }

    void add(const Rectangle &run, const Step &step, Buffer *buffer) {
        erase(run);
        const auto added = claims_.emplace(run.start, Claim{run.end(), step, buffer}).first;
        if (added == claims_.begin())
            return;
        Claim &before = std::prev(added)->second;
        if (before.end == run.start && before.step.place == step.place && before.buffer == buffer) {
            before.end = run.end();
            claims_.erase(added);
        }
    }

private:
    Map claims_;
};

class Cache {
public:
    explicit Cache(Faults &faults) : faults_(faults) {}

    uint32_t part = 1; // of its unit's run, which pauses for each hand-over

    const Claims &dirty() const { return dirty_; }

    // Calls `action(run, part)` for each run of these bytes whose line an earlier part cached.
    template <typename Action>
    void for_each_old(const Buffer &buffer, const Rectangle &bytes, Action action) const {
        Rectangle left = {at(buffer, bytes.start), bytes.length};
        for (const Claims::Map::value_type *met;
             left.length > 0 && (met = cached_.meeting(left));) {
            const int64_t start = std::max(met->first, left.start);
            const int64_t end = std::min(met->second.end, left.end());
            if (met->second.step.place != part)
                action(Rectangle{start - at(buffer, 0), end - start}, met->second.step.place);
            left = {end, left.end() - end};
        }
    }

    void scalar(Buffer &buffer, const Deed &deed) {
        const Rectangle bytes = {at(buffer, deed.bytes.start), deed.bytes.length};
        const Rectangle lines = lines_of(bytes.start, bytes.length);
        if (const auto *stale = stale_.meeting(lines)) {
            faults_.add({Cause::STALE_LINE, deed_of(*stale, lines), deed});
            stale_.erase(lines);
        }
        for (Rectangle left = lines; left.length > 0;) { // those that are cached stay as old
            const auto *met = cached_.meeting(left);
            const int64_t gap = (met ? met->first : left.end()) - left.start;
            const int64_t next = met ? met->second.end : left.end();
            if (gap > 0)
                cached_.add({left.start, gap}, {"", part}, &buffer);
            left = {next, left.end() - next};
        }
        if (deed.writes)
            dirty_.add(bytes, deed.step, &buffer);
    }

    void transfer(Buffer &buffer, const Deed &deed) {
        const Rectangle &bytes = deed.bytes;
        if (!cached_.meeting(lines_of(at(buffer, bytes.start), bytes.end() - bytes.start)))
            return;
        for (int64_t row = 0; row < bytes.rows; ++row) {
            Rectangle lines = lines_of(at(buffer, bytes.start + row * bytes.pitch), bytes.length);
            if (const auto *dirty = dirty_.meeting(lines)) {
                faults_.add({Cause::DIRTY_LINE, deed_of(*dirty, lines), deed});
                return write_back_all(); // as its fix will, so that one bug is one finding
            }
            for (const Claims::Map::value_type *cached;
                 deed.writes && lines.length > 0 && (cached = cached_.meeting(lines));) {
                const int64_t start = std::max(cached->first, lines.start);
                const int64_t end = std::min(cached->second.end, lines.end());
                stale_.add({start, end - start}, deed.step, &buffer);
                lines = {end, lines.end() - end};
            }
        }
    }

    // Each also drops what it writes back.
    void write_back(uint64_t address) {
        for (Claims *claims : {&cached_, &dirty_, &stale_})
            claims->erase(lines_of(static_cast<int64_t>(address), 1));
    }
    void write_back_all() { cached_ = dirty_ = stale_ = {}; }

private:
    static int64_t at(const Buffer &buffer, int64_t offset) { return buffer.address + offset; }

    static Deed deed_of(const Claims::Map::value_type &write, const Rectangle &within) {
        const auto &[end, step, buffer] = write.second;
        const int64_t start = std::max(write.first, within.start);
        const Rectangle bytes = {start - at(*buffer, 0), std::min(end, within.end()) - start};
        return {step, buffer->address, bytes, true};
    }

    Faults &faults_;
    Claims cached_; // whole lines, with the part that cached each in place of a step's place
    Claims dirty_;  // the very bytes that were stored
    Claims stale_;  // lines that a tile store has changed behind the cache
};

} // namespace tmr
