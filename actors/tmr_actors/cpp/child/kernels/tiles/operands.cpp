#include "operands.h"

#include "kernels/unit.h"

namespace tmr {
namespace {

using pto::TileType;

bool is_plain_vector(const Local &tile) {
    return space_of(tile) == TileType::Vec && !is_boxed(tile);
}

Rectangle bytes_of_part(const Local &tile, int64_t row, int64_t column, int64_t rows,
                        int64_t columns) {
    const Form &form = *tile.form;
    const auto start = static_cast<int64_t>(tile.start == UNASSIGNED ? 0 : tile.start);
    if (rows <= 0 || columns <= 0)
        return {start, 0};
    if (!is_plain_vector(tile))
        return {start, bytes_in(form)};
    if (is_by_columns(tile))
        std::swap(row, column), std::swap(rows, columns);
    const int64_t pitch = bytes_in(form.type, is_by_columns(tile) ? form.rows : form.columns);
    const int64_t corner = start + row * pitch + bytes_in(form.type, column);
    return Rectangle{corner, bytes_in(form.type, columns), rows, pitch}.normalised();
}

// The part of `tile` that is as large as `other`, from the corner that the call gives.
Rectangle window_in(const Local &tile, const Local &other, const Instruction &call) {
    return bytes_of_part(tile, call.number(0), call.number(1), other.valid_rows,
                         other.valid_columns);
}

} // namespace

Pipe pipe_that_stores(const Local &tile) {
    return space_of(tile) == TileType::Acc ? ON_FIX : ON_MTE3;
}

Pipe pipe_of(Opcode opcode, Pipe listed, const Instruction &call) {
    if (opcode == Opcode::TCI && call.scratches.size)
        return ON_V;
    if (listed != ON_MOVE)
        return listed;
    if (!call.results.size)
        return pipe_that_stores(call.source());
    const TileType to = space_of(call.result());
    const TileType from = call.sources.size ? space_of(call.source()) : to;
    if (from == TileType::Acc || to == TileType::Scaling)
        return ON_FIX;
    if (to == TileType::Mat)
        return from == TileType::Vec ? ON_MTE3 : ON_MTE2;
    return to == TileType::Vec ? ON_V : ON_MTE1;
}

Rectangle bytes_of(const Local &tile) {
    return bytes_of_part(tile, 0, 0, tile.valid_rows, tile.valid_columns);
}

void check_operands(Opcode opcode, const Instruction &call) {
    Inside &inside = *core->inside;
    const bool pads = Opcode::TFILLPAD <= opcode && opcode <= Opcode::TFILLPAD_EXPAND;
    for (const Local *tile : call.sources) {
        const bool is_window = opcode == Opcode::TEXTRACT && call.results.size == 1;
        inside.touch_tile(
            *tile, is_window ? window_in(*tile, call.result(), call) : bytes_of(*tile), false);
    }
    for (const Local *tile : call.scales)
        inside.touch_tile(*tile, bytes_of(*tile), false);
    for (const Local *tile : call.results) {
        const Rectangle bytes =
            pads ? bytes_of_part(*tile, 0, 0, tile->form->rows, tile->form->columns)
            : opcode == Opcode::TINSERT ? window_in(*tile, call.source(), call)
                                        : bytes_of(*tile);
        inside.touch_tile(*tile, bytes, true);
    }
    for (const Local *tile : call.scratches)
        inside.touch_tile(*tile, bytes_of(*tile), true);
}

} // namespace tmr
