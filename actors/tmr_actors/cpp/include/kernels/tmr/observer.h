// What the tile header tells the program that hosts a kernel, which defines these functions.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tmr/elements.h"
#include "tmr/options.h"
#include "tmr/site.h"

namespace tmr {

// A kernel's words: its tensors and scalars, and then pointers to its block and to its lane.
constexpr int BLOCK_WORD = 48, LANE_WORD = 49, WORDS = 50;

enum class Mode : uint8_t { READ, WRITE, ATOMIC };

// A GlobalTensor. Its shape and strides are in elements.
struct Global {
    uint64_t address;
    int64_t width; // of an element, in bytes
    int64_t shape[5];
    int64_t strides[5];
    pto::Layout layout;
    Type type;
};

// It has no bytes here, so a kernel which touches it is stopped.
constexpr uint64_t DMA_WORKSPACE = uint64_t{6} << 42;

// All that a tile's type says.
struct Form {
    pto::TileType space;
    Type type;
    int64_t rows, columns;
    pto::BLayout order;
    pto::SLayout box;
    int fractal;
    pto::PadValue pad;
    pto::CompactMode compact;
};

constexpr uint64_t UNASSIGNED = ~uint64_t{0};

// A Tile.
struct Local {
    const Form *form;
    uint64_t start; // in its own memory
    int64_t valid_rows, valid_columns;
};

uint64_t address_of(const Local &tile); // for scalar code
uint64_t start_of_part(const Local &tile, int64_t row, int64_t column);

// As pipe_t, with one more for the table of instructions.
enum Pipe { ON_S, ON_V, ON_M, ON_MTE1, ON_MTE2, ON_MTE3, ON_FIX, ON_ALL, ON_MOVE };

enum class Opcode {
#define TMR_INSTRUCTION(name, ...) name,
#include "tmr/table.h"
#undef TMR_INSTRUCTION
};

// How an operand is passed. `kinds` has one of these for each that follows it.
enum Kind : char {
    TILE = 1, // these three by their addresses
    GLOBAL,
    COUNTS,
    REAL,  // as a double
    WHOLE, // this and the rest as an int64_t
    EVENT,
    IGNORED,
    CONSTANT, // a number among the template arguments
    ROUNDING,
    SATURATION,
    COMPARISON,
    PATTERN,
    AXIS,
    RELU,
    ATOMICITY,
    COALESCING,
    SCATTERING,
    BEYOND,
    KINDS
};

void run_instruction(Opcode opcode, Site site, const Local &first, const char *kinds, ...);
void run_instruction(Opcode opcode, Site site, const Global &first, const char *kinds, ...);

enum class Combining { NONE, ATOMIC_SUM, SUM, MAXIMUM, MINIMUM }; // with what is there
void copy_global(const Global &to, const Global &from, const Local &staging, Combining combining,
                 Site site);
void stage_in(const Local &tile, Site site); // a copy's second staging tile
[[noreturn]] void give_up(const char *instruction, Site site);

// An asynchronous copy is known by the number that its start returns.
uint64_t start_copy(const Global &to, const Global &from, Site site);
void await_copy(uint64_t number);

// Conditions that must hold before the unit's task completes.
void defer_to_counter(uint64_t address, uint32_t at_least, bool is_counter, Site site);
void defer_to_copy(const Global &to, const Global &from, bool has_workspace, Site site);
[[noreturn]] void fail_deferral(int code, Site site);

// Order inside the core. Pipes are numbered as in pipe_t.
void use_flag(bool waits, int from, int to, int id, Site site);
int next_event_id(int from, int to);
void await_all_pipes(Site site);
void write_back_cache(const volatile void *address, bool is_entire);
void await_scalar_stores();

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

// One end of a TPipe.
struct PipeEnd {
    int flag, direction;
    int64_t slot_bytes, slots;
    bool is_unsplit, is_on_cube, pushes;
    uint64_t memory;
    int64_t entry_offset;
    int64_t count = 0; // of its transfers
};

// A tile goes through a pipe in three steps. `lane` is what the tile library takes its lane to be.
void await_slot(const PipeEnd &end, Site site);
void copy_slot(const PipeEnd &end, const Local &tile, pto::TileSplitAxis split, int64_t lane,
               bool is_quantised, Site site);
void pass_slot_on(const PipeEnd &end, Site site);

// Of the argument that has this address, or else 0.
uint64_t bytes_per_block(uint64_t address);

int32_t subblock_id();
uint64_t next_tick();

} // namespace tmr
