// What one pipe has read, or written, of one memory.
#pragma once

#include <map>

#include "faults.h"

namespace tmr {

// The first run that both have, which is empty if they have none. Both are normalised.
inline Rectangle shared_by(const Rectangle &a, const Rectangle &b) {
    if (a.end() <= b.start || b.end() <= a.start)
        return {0, 0};
    if (a.rows > b.rows)
        return shared_by(b, a);
    for (int64_t start = a.start; start < a.end(); start += std::max(a.pitch, a.length)) {
        const int64_t past_first = start - b.start - b.length;
        const int64_t row = past_first < 0 ? 0 : b.rows == 1 ? 1 : past_first / b.pitch + 1;
        const int64_t other = b.start + row * b.pitch, first = std::max(start, other);
        if (row < b.rows && other < start + a.length)
            return {first, std::min(start + a.length, other + b.length) - first};
    }
    return {0, 0};
}

// A pipe's steps finish in order as far as any flag can tell, so only the latest to touch the same
// bytes is kept.
class History {
public:
    void add(const Deed &deed) {
        const Rectangle &bytes = deed.bytes;
        steps_[{bytes.start, bytes.length, bytes.rows, bytes.pitch}] = deed.step;
        longest_ = std::max(longest_, bytes.end() - bytes.start);
        latest_ = std::max(latest_, deed.step.count);
    }

    // The latest of its steps after the first `done` to touch any of these bytes, if there is one.
    std::optional<std::pair<Step, Rectangle>> after(uint64_t done, const Rectangle &bytes) const {
        std::optional<std::pair<Step, Rectangle>> found;
        if (latest_ > done) {
            search(bytes, [&](const Step &step, const Rectangle &own) {
                if (step.count > done && shared_by(own, bytes).length)
                    found = {step, own}, done = step.count;
                return false;
            });
        }
        return found;
    }

    bool has_any(const Rectangle &bytes) const {
        return search(bytes, [&](const Step &, const Rectangle &own) {
            return shared_by(own, bytes).length > 0;
        });
    }

private:
    template <typename Test>
    bool search(const Rectangle &near, Test is_wanted) const {
        for (auto each = steps_.lower_bound({near.start - longest_ + 1, 0, 0, 0});
             each != steps_.end() && std::get<0>(each->first) < near.end(); ++each) {
            const auto &[start, length, rows, pitch] = each->first;
            if (is_wanted(each->second, Rectangle{start, length, rows, pitch}))
                return true;
        }
        return false;
    }

    std::map<std::tuple<int64_t, int64_t, int64_t, int64_t>, Step> steps_;
    int64_t longest_ = 0;
    uint64_t latest_ = 0;
};

} // namespace tmr
