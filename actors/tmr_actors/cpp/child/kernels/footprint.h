// A set of places in one buffer, kept as few rectangles. It is exact: merging adds no place.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <vector>

namespace tmr {

// `rows` runs of `length` places, whose starts are `pitch` apart.
struct Rectangle {
    int64_t start, length;
    int64_t rows = 1, pitch = 0;

    int64_t end() const { return start + (rows - 1) * pitch + length; }

    // The same places, with rows that go upwards and have gaps between them.
    Rectangle normalised() const;
};

// `count` copies of a rectangle, whose starts are `step` apart.
struct Series {
    Rectangle first;
    int64_t count = 1, step = 0;
};

class Footprint {
public:
    void add(Rectangle rectangle);
    const std::vector<Rectangle> &rectangles() const { return rectangles_; }
    std::vector<Series> as_series();

private:
    void append(Rectangle rectangle);
    void compact();

    std::vector<Rectangle> rectangles_;
    size_t compact_at_ = 1024;
};

} // namespace tmr
