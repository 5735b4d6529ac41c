// A window: a matrix of elements in a buffer, which may be a tile's or a tensor's.
//
// In every layout an element's offset is that of its row plus that of its column. So one way of
// reading and writing serves them all.
#pragma once

#include "block.h"

namespace tmr {

// An index is split into digits, the fastest first. Each has a step, in elements.
struct Axis {
    struct Digit {
        int64_t count, step; // the last one's count is not used
    };

    Digit digits[5];
    int size = 0;
    int64_t first = 0; // the index at which the window begins

    Axis() = default;
    Axis(std::initializer_list<Digit> given);

    int64_t offset_of(int64_t index) const;
    // No offset of the first `count` lies outside these two.
    std::pair<int64_t, int64_t> bounds(int64_t count) const;
    // How many elements lie side by side from here on, at the least.
    int64_t run_from(int64_t index) const;
};

struct Window {
    Buffer *buffer; // null for a tile that has no place
    int64_t start;  // in bytes
    Type type;
    int64_t rows, columns;
    Axis down, across;

    Window part(int64_t first_row, int64_t first_column, int64_t height, int64_t length) const;
    Window transposed() const { return {buffer, start, type, columns, rows, across, down}; }

    // The offsets of its lowest byte, and of the one past its highest.
    std::pair<int64_t, int64_t> range() const;

    // Its elements where they lie, if they are all known and in plain rows. Or else no data.
    Block known_rows() const;
    // The block may point into the buffer. With a `trace`, bytes that nobody wrote are given that.
    Block read(Flag trace = 0) const;
    // The block has its shape, and a type of its width.
    void write(const Block &block) const;
    void forget() const { write({type, rows, columns}); }
};

} // namespace tmr
