// Sorts a call's operands, and carries it out by its row of the table.

#include <stdarg.h>

#include "elementwise.h"
#include "instruction.h"
#include "kernels/inside/calls.h"
#include "kernels/scalars.h"
#include "kernels/tokens.h"
#include "kernels/unit.h"
#include "masks.h"
#include "moves.h"
#include "operands.h"
#include "products.h"
#include "reductions.h"
#include "sorts.h"
#include "transfers.h"

namespace tmr {
namespace {

void give_unknown(Instruction &call) {
    Flag flag = UNKNOWN;
    for (int which = 0; which < call.sources.size; ++which)
        flag = std::max(flag, call.read(which).flag);
    for (int which = 0; which < call.results.size; ++which) {
        const Local &result = call.result(which);
        call.write({type_of(result), result.valid_rows, result.valid_columns, flag}, which);
    }
}

struct Row {
    const char *name;
    Pipe pipe;
    std::string_view roles;
    void (*carry_out)(Instruction &);
};

constexpr Row TABLE[] = {
#define TMR_INSTRUCTION(name, pipe, roles, function) {#name, ON_##pipe, roles, function},
#include "tmr/table.h"
#undef TMR_INSTRUCTION
};

struct Operand {
    Kind kind;
    const void *address;
    Input scalar;
};

// The letters of the form that has so many tiles and globals, or none.
std::string_view form_with(std::string_view roles, size_t count) {
    for (size_t start = 0, end; start < roles.size(); start = end + 1) {
        end = std::min(roles.find('|', start), roles.size());
        if (end - start == count)
            return roles.substr(start, count);
    }
    return {};
}

void take_operands(Instruction &call, Few<Operand> &operands, const char *kinds, va_list values) {
    for (; *kinds; ++kinds) {
        const auto kind = static_cast<Kind>(*kinds);
        if (kind == TILE || kind == GLOBAL) {
            const void *const address = va_arg(values, const void *);
            if (kind == TILE &&
                space_of(*static_cast<const Local *>(address)) == pto::TileType::Scaling)
                call.scales.add(static_cast<const Local *>(address));
            else
                operands.add({kind, address, {}});
        } else if (kind == COUNTS) {
            call.counts = va_arg(values, pto::MrgSortExecutedNumList *);
        } else if (kind == REAL) {
            const auto real = static_cast<float>(va_arg(values, double));
            const Flag flag = unit->has_tokens ? flag_in(real) : KNOWN;
            operands.add({kind, nullptr, {nullptr, Type::F32, {bits_of(real), flag}}});
        } else if (const int64_t whole = va_arg(values, int64_t); kind == WHOLE) {
            call.numbers.add(whole);
            operands.add({kind, nullptr, {nullptr, Type::I64, {static_cast<uint64_t>(whole)}}});
        } else {
            call.options[kind] = static_cast<int>(whole);
            call.given_options |= 1 << kind;
        }
    }
}

void sort_operands(Instruction &call, const Few<Operand> &operands, std::string_view roles) {
    const auto is_in_memory = [](const Operand &operand) { return operand.address != nullptr; };
    roles = form_with(roles, std::count_if(operands.begin(), operands.end(), is_in_memory));
    call.require(!roles.empty());
    const char *role = roles.data();
    for (const Operand &operand : operands) {
        if (!operand.address) {
            call.inputs.add(operand.scalar);
            continue;
        }
        const auto *tile = static_cast<const Local *>(operand.address);
        call.require((operand.kind == GLOBAL) == (*role == 'g' || *role == 'G'));
        if (operand.kind == GLOBAL)
            call.globals.add(static_cast<const Global *>(operand.address));
        if (*role == 't')
            call.scratches.add(tile);
        if (*role == 'w' || *role == 'u')
            call.results.add(tile);
        if (*role == 'r' || *role == 'u') {
            call.sources.add(tile);
            call.inputs.add({tile, type_of(*tile), {}});
        }
        ++role;
    }
}

void carry_out(Opcode opcode, Instruction &call) {
    without_open_pages(core->tiles);
    free_scratch();
    check_operands(opcode, call);
    TABLE[static_cast<int>(opcode)].carry_out(call);
    call.spoil_scratch();
    resume_scalars();
}

// A call on a pipe that is held. Its operands are copied, as the kernel goes on meanwhile.
struct KeptCall {
    Instruction call;
    std::list<Local> tiles;
    std::list<Global> globals;

    explicit KeptCall(const Instruction &given) : call(given) {
        for (Few<const Local *> *group :
             {&call.results, &call.sources, &call.scratches, &call.scales}) {
            for (const Local *&tile : *group)
                tile = &tiles.emplace_back(*tile);
        }
        for (Input &input : call.inputs)
            input.tile = input.tile ? &tiles.emplace_back(*input.tile) : nullptr;
        for (const Global *&global : call.globals)
            global = &globals.emplace_back(*global);
    }
};

void run(Opcode opcode, Site site, const Operand &first, const char *kinds, va_list values) {
    end_any_probe();
    const Row &row = TABLE[static_cast<int>(opcode)];
    Instruction call;
    call.place = place_of(site);
    Few<Operand> operands;
    operands.add(first);
    take_operands(call, operands, kinds, values);
    sort_operands(call, operands, row.roles);
    check_scalars();
    Inside &inside = *core->inside;
    Step step = {row.name, call.place, pipe_of(opcode, row.pipe, call)};
    if (step.pipe == ON_ALL) { // it has many flags of its own
        drain_pipes(row.name, call.place);
        inside.begin({row.name, call.place});
        carry_out(opcode, call);
        inside.order.drain();
    } else if (inside.order.is_held(step.pipe)) {
        call.counts = nullptr; // which may be gone by then
        inside.order.hold(inside.faults.log(step),
                          [opcode, kept = std::make_shared<KeptCall>(call)](const Step &begun) {
                              core->inside->present = begun;
                              carry_out(opcode, kept->call);
                          });
    } else {
        inside.begin(step);
        carry_out(opcode, call);
    }
}

} // namespace

void run_instruction(Opcode opcode, Site site, const Local &first, const char *kinds, ...) {
    va_list values;
    va_start(values, kinds);
    run(opcode, site, {TILE, &first, {}}, kinds, values);
    va_end(values);
}

void run_instruction(Opcode opcode, Site site, const Global &first, const char *kinds, ...) {
    va_list values;
    va_start(values, kinds);
    run(opcode, site, {GLOBAL, &first, {}}, kinds, values);
    va_end(values);
}

} // namespace tmr
