#include "instruction.h"

#include "kernels/unit.h"

namespace tmr {

Block Instruction::read(const Input &input, int64_t rows, int64_t columns, Type scalar_type) const {
    if (input.tile)
        return window_of(*input.tile).part(0, 0, rows, columns).read();
    return converted(Block::filled(input.type, 1, 1, input.cell), scalar_type).tiled(rows, columns);
}

void Instruction::write(const Block &block, int which, int64_t row, int64_t column) {
    write(window_of(result(which)).part(row, column, block.rows, block.columns), block);
}

void Instruction::write(const Window &window, const Block &block, const Buffer *source) {
    spoil_scratch();
    write_tile(window, converted(block, window.type), source);
}

void Instruction::spoil_scratch() {
    for (const Local *tile : scratches)
        window_of(*tile).forget();
    scratches.size = 0;
}

void Instruction::require(bool holds) const {
    if (!holds)
        stop(Stop::UNSUPPORTED, place,
             "a tile instruction in a form that the emulator does not know");
}

} // namespace tmr
