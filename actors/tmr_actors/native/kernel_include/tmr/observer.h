// What the tile header tells the program that hosts a kernel, which defines these functions.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tmr/site.h"

namespace tmr {

// A kernel's words: its tensors and scalars, and then pointers to its block and to its lane.
constexpr int BLOCK_WORD = 48, LANE_WORD = 49, WORDS = 50;

enum class Mode : uint8_t { READ, WRITE, ATOMIC };
enum class Order : uint8_t { BY_ROWS, BY_COLUMNS, OTHER };

// A GlobalTensor. Its shape and strides are in elements.
struct Global {
    uint64_t address;
    int64_t width; // of an element, in bytes
    int64_t shape[5];
    int64_t strides[5];
    Order order;
};

// Tiles lie in on-chip memory. Only a unit's Vec memory is modelled, and any other tile is NOWHERE.
constexpr uint64_t VEC_MEMORY = uint64_t{7} << 42, VEC_BYTES = 1 << 20;
constexpr uint64_t NOWHERE = VEC_MEMORY + 2 * VEC_BYTES;

// A Tile.
struct Local {
    uint64_t address;
    int64_t width;
    int64_t rows, columns;
    int64_t valid_rows, valid_columns;
    Order order;
};

// How MSCATTER and MGATHER use their indices.
struct Indexing {
    enum Beyond : uint8_t { UNCHECKED, CLAMP, WRAP, OMIT };

    bool by_rows;
    Beyond beyond;
};

void load_tile(const Local &to, const Global &from, Site site);
void store_tile(const Global &to, const Local &from, Mode mode, Site site);
void copy_global(const Global &to, const Global &from, Mode mode, Site site);
void touch_indexed(const Global &global, const Local &tile, const Local &indices, Indexing how,
                   Mode mode, Site site);
void forget_tile(uint64_t address, int64_t bytes);

// A scalar access that passes the core's cache by. Unless it is a plain write, it returns the bits
// that are there. Unless it is a read, `poke` must follow.
uint64_t touch_uncached(Mode mode, const volatile void *address, size_t size, Site site);
void poke(volatile void *address, size_t size, uint64_t bits);

[[noreturn]] void stop_to_wait(const char *instruction, Site site);

int32_t lane_number();
uint64_t next_tick();

} // namespace tmr
