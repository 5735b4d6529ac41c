// One call of a tile instruction, with its operands sorted by what it does to them.
#pragma once

#include "conversions.h"
#include "kernels/accesses.h"
#include "tile.h"

namespace tmr {

template <typename T>
struct Few {
    T items[8];
    int size = 0;

    void add(T item) { items[size < 8 ? size++ : 7] = item; }
    const T &operator[](int place) const { return items[place]; }
    T *begin() { return items; }
    T *end() { return items + size; }
    const T *begin() const { return items; }
    const T *end() const { return items + size; }
};

// A source tile, or else a scalar.
struct Input {
    const Local *tile;
    Type type; // of a scalar: F32 or I64
    Cell cell;
};

class Instruction {
public:
    Place place;
    Few<const Local *> results, sources, scratches; // one that is updated is in the first two
    Few<const Local *> scales;                      // Scaling tiles, by which it quantises
    Few<const Global *> globals;
    Few<Input> inputs;    // in the order of the call
    Few<int64_t> numbers; // the scalars that are integers
    pto::MrgSortExecutedNumList *counts = nullptr;
    int options[KINDS] = {};
    uint32_t given_options = 0;

    bool has(Kind option) const { return given_options >> option & 1; }

    // Most options are their first member unless the kernel says otherwise.
    template <typename Enum>
    Enum option(Kind kind) const {
        return static_cast<Enum>(options[kind]);
    }

    int64_t number(int which) const { return which < numbers.size ? numbers[which] : 0; }

    const Local &result(int which = 0) const { return *results[which]; }
    const Local &source(int which = 0) const { return *sources[which]; }

    // So much of an input. A tile is read from its corner, and a scalar is made `scalar_type`.
    Block read(const Input &input, int64_t rows, int64_t columns, Type scalar_type) const;
    Block read(int which, int64_t rows, int64_t columns) const {
        return window_of(source(which)).part(0, 0, rows, columns).read();
    }
    Block read(int which = 0) const { return window_of(source(which)).read(); }

    // Puts a block in a result, in the result's own type. All reads must have been made.
    void write(const Block &block, int which = 0, int64_t row = 0, int64_t column = 0);
    void write(const Window &window, const Block &block, const Buffer *source = nullptr);

    // Stops the unit, for a call whose operands fit no form of the instruction.
    void require(bool holds) const;

    void spoil_scratch();
};

} // namespace tmr
