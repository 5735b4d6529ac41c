#include "footprint.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace tmr {
namespace {

// Any two runs are evenly spaced. A stride that came about by chance would slow the checker.
constexpr int64_t FEWEST_IN_A_PATTERN = 3;

bool join_side_by_side(Rectangle &old, const Rectangle &next) {
    const int64_t left = std::min(old.start, next.start);
    const int64_t right = std::max(old.start + old.length, next.start + next.length);
    if (old.rows != next.rows || old.pitch != next.pitch || right - left > old.length + next.length)
        return false;
    old = Rectangle{left, right - left, old.rows, old.pitch}.normalised();
    return true;
}

bool join_below(Rectangle &old, const Rectangle &next) {
    const int64_t apart = next.start - old.start;
    const int64_t pitch = old.rows > 1 ? old.pitch : next.rows > 1 ? next.pitch : apart;
    if (old.length != next.length || apart < 0 || pitch <= old.length)
        return false;
    if ((next.rows > 1 && next.pitch != pitch) || apart % pitch || apart / pitch > old.rows)
        return false;
    old.rows = std::max(old.rows, apart / pitch + next.rows);
    old.pitch = pitch;
    return true;
}

bool is_inside_run(const Rectangle &run, const Rectangle &next) {
    return run.rows == 1 && run.start <= next.start && next.end() <= run.end();
}

auto form_of(const Rectangle &rectangle) {
    return std::tuple(rectangle.length, rectangle.rows, rectangle.pitch);
}

} // namespace

Rectangle Rectangle::normalised() const {
    if (pitch < 0)
        return Rectangle{start + (rows - 1) * pitch, length, rows, -pitch}.normalised();
    return rows == 1 || pitch <= length ? Rectangle{start, end() - start} : *this;
}

void Footprint::add(Rectangle rectangle) {
    append(rectangle.normalised());
    if (rectangles_.size() >= compact_at_) {
        compact();
        compact_at_ = std::max(compact_at_, 2 * rectangles_.size());
    }
}

// Loops touch neighbours one after another, so it is enough to try the latest rectangle.
void Footprint::append(Rectangle next) {
    while (!rectangles_.empty()) {
        Rectangle &old = rectangles_.back();
        if (!is_inside_run(old, next) && !join_side_by_side(old, next) && !join_below(old, next))
            break;
        next = old;
        rectangles_.pop_back();
    }
    rectangles_.push_back(next);
}

void Footprint::compact() {
    std::vector<Rectangle> all = std::exchange(rectangles_, {});
    std::sort(all.begin(), all.end(), [](const Rectangle &one, const Rectangle &other) {
        return std::pair(one.start, form_of(one)) < std::pair(other.start, form_of(other));
    });
    for (const Rectangle &rectangle : all)
        append(rectangle);
}

std::vector<Series> Footprint::as_series() {
    compact();
    std::vector<Series> found;
    for (size_t first = 0; first < rectangles_.size();) {
        const Rectangle &head = rectangles_[first];
        const auto step_to = [&](size_t place) {
            const bool is_alike =
                place < rectangles_.size() && form_of(rectangles_[place]) == form_of(head);
            return is_alike ? rectangles_[place].start - rectangles_[place - 1].start : 0;
        };
        const int64_t step = step_to(first + 1);
        int64_t count = 1;
        while (step > 0 && step_to(first + count) == step)
            ++count;
        if (count >= FEWEST_IN_A_PATTERN) {
            found.push_back({head, count, step});
            first += count;
            continue;
        }
        if (head.rows >= FEWEST_IN_A_PATTERN)
            found.push_back({head});
        for (int64_t row = 0; head.rows < FEWEST_IN_A_PATTERN && row < head.rows; ++row)
            found.push_back({{head.start + row * head.pitch, head.length}});
        ++first;
    }
    return found;
}

} // namespace tmr
