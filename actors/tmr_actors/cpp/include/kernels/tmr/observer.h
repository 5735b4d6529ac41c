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
constexpr uint64_t NOWHERE = uint64_t{7} << 42, VEC_BYTES = 1 << 20;
uint64_t vec_start();

// Among the addresses of other chips' memory, so that a kernel which touches it is stopped.
constexpr uint64_t DMA_WORKSPACE = uint64_t{6} << 42;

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
void copy_slot(const Global &slot, const Local &tile, bool pushes, Site site);
void forget_tile(uint64_t address, int64_t bytes);

// Scalar accesses that pass the core's cache by. They return the bits that are there. The second
// is a store or an atomic update, which `poke` must then carry out.
uint64_t load_uncached(const volatile void *address, size_t size, Site site);
uint64_t touch_uncached(Mode mode, const volatile void *address, size_t size, Site site);
uint64_t peek(const volatile void *address, size_t size);
void poke(volatile void *address, size_t size, uint64_t bits);

// Hand-overs. Each of these lets other units run before it returns.
void notify(const Global &cell, int64_t value, bool is_set, Site site);
void await_cells(const Global &cells, int comparison, int64_t value, Site site);
void meet_at_barrier(int lanes, Site site);

// A TPipe, as one transfer through it sees it.
struct Pipe {
    int flag;
    int64_t slots;
    bool is_unsplit;
    bool pushes;
};

int64_t transfers_so_far(const Pipe &pipe);
// Waits for the next slot, copies the tile to or from `slot` unless that is null, and passes it on.
void transfer(const Pipe &pipe, const Global &slot, const Local &tile, Site site);

// Of the argument that has this address, or else 0.
uint64_t bytes_per_block(uint64_t address);

int32_t lane_number();
uint64_t next_tick();

} // namespace tmr
