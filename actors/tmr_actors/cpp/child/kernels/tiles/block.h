// A block: a matrix of values that an instruction works on, each with its flag.
//
// Blocks own nothing, since a unit may be stopped at any moment. They point into memory, or into
// scratch space that lasts until the next instruction begins.
#pragma once

#include <algorithm>
#include <string.h>

#include "kernels/buffer.h"
#include "tmr/elements.h"

namespace tmr {

void *scratch_bytes(int64_t count);
void free_scratch();

template <typename T>
T *scratch(int64_t count) {
    return static_cast<T *>(scratch_bytes(count * sizeof(T)));
}

constexpr bool is_float(Type type) { return type < Type::I8; }
constexpr bool is_packed(Type type) { return type == Type::E2M1 || type == Type::E1M2; }

// In a block, a half byte has a whole one to itself.
constexpr int64_t width_of(Type type) {
    if (!is_float(type))
        return 1 << static_cast<int>(type) % 4;
    return type == Type::F32 ? 4 : type <= Type::BF16 ? 2 : 1;
}

constexpr Type unsigned_like(Type type) {
    return static_cast<Type>(static_cast<int>(Type::U8) + __builtin_ctzll(width_of(type)));
}

// Calls `action` with a zero of the unsigned type that has this width.
template <typename Action>
void with_width(int64_t width, Action action) {
    width == 4   ? action(uint32_t{})
    : width == 2 ? action(uint16_t{})
    : width == 1 ? action(uint8_t{})
                 : action(uint64_t{});
}

struct Cell {
    uint64_t bits = 0;
    Flag flag = KNOWN;
};
constexpr Cell UNKNOWN_CELL = {0, UNKNOWN};

struct Block {
    Type type;
    int64_t rows, columns;
    Flag flag = UNKNOWN;   // of every element, or with `flags` the worst
    Flag *flags = nullptr; // row by row
    char *data = nullptr;  // null if no element has a value
    int64_t pitch = 0;     // in elements. With 0, all rows are alike.

    // With room for its values, which are KNOWN until it is told otherwise.
    static Block fresh(Type type, int64_t rows, int64_t columns) {
        char *const data = scratch<char>(rows * columns * width_of(type));
        return {type, rows, columns, KNOWN, nullptr, data, columns};
    }

    // `cell_at(row, column)` gives each element.
    template <typename Source>
    static Block of(Type type, int64_t rows, int64_t columns, Source cell_at) {
        Block block = fresh(type, rows, columns);
        Flag *const flags = scratch<Flag>(block.size());
        for (int64_t row = 0, at = 0; row < rows; ++row) {
            for (int64_t column = 0; column < columns; ++column, ++at) {
                const Cell cell = cell_at(row, column);
                block.put(at, cell.bits);
                flags[at] = cell.flag;
            }
        }
        return block.with_flags(flags);
    }

    static Block filled(Type type, int64_t rows, int64_t columns, Cell cell);

    int64_t size() const { return rows * columns; }
    bool is_blank() const { return !data && !flags; }

    template <typename T>
    T *row(int64_t number) const {
        return reinterpret_cast<T *>(data) + number * pitch;
    }

    Flag flag_at(int64_t row, int64_t column) const {
        return flags ? flags[row * columns + column] : flag;
    }

    Cell at(int64_t row, int64_t column) const {
        if (row < 0 || row >= rows || column < 0 || column >= columns)
            return UNKNOWN_CELL;
        Cell cell = {0, flag_at(row, column)};
        if (data)
            with_width(width_of(type),
                       [&](auto zero) { cell.bits = this->row<decltype(zero)>(row)[column]; });
        return cell;
    }

    void put(int64_t place, uint64_t bits) {
        with_width(width_of(type), [&](auto zero) { row<decltype(zero)>(0)[place] = bits; });
    }

    // The same bits, as another type of their width.
    Block as(Type other) const { return {other, rows, columns, flag, flags, data, pitch}; }
    // The same shape and flags, with room for values if it has any.
    Block like(Type other) const;

    Block with_flags(Flag *each) const;
    // Each element is as unknown as the worst of its own and theirs.
    Block also_flagged_by(const Block &other) const;
    Block worst_in_rows() const; // a column with no values

    Block copied() const;
    Block transposed() const;
    // Any part beyond this block is unknown.
    Block part(int64_t first_row, int64_t first_column, int64_t height, int64_t length) const;
    // Its rows, or its columns, over and over.
    Block tiled(int64_t height, int64_t length) const;
};

} // namespace tmr
