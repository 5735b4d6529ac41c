// The instructions that sort. A *record* has 8 bytes: a value, padded to 4, and then its index.
#pragma once

#include "reductions.h"

namespace tmr {

constexpr int64_t RECORD_BYTES = 8, SORTED_TOGETHER = 32, MERGED_TOGETHER = 4;

// So many records of each valid row of a tile.
inline Window records_in(const Local &tile, int64_t count) {
    Window window = flat_window_of(tile, Type::U64).part(0, 0, tile.valid_rows, count);
    window.down = {{0, tile.form->columns * width_of(type_of(tile)) / RECORD_BYTES}};
    return window;
}

inline Window records_in(const Local &tile) {
    return records_in(tile, tile.valid_columns * width_of(type_of(tile)) / RECORD_BYTES);
}

inline float value_in(uint64_t record, Type type) {
    return type == Type::F32 ? float_of(record) : widen(record, type);
}

inline void sort_groups(Instruction &call) {
    const Block values = call.read();
    const Window to =
        records_in(call.result(), values.columns).part(0, 0, values.rows, values.columns);
    if (values.is_blank())
        return call.write(to, {Type::U64, to.rows, to.columns, values.flag});
    const int64_t own_rows = call.source(1).valid_rows == 1 ? 1 : values.rows;
    const Block indices = call.read(1, own_rows, values.columns).tiled(values.rows, values.columns);
    Block records = Block::fresh(Type::U64, values.rows, values.columns);
    Flag *const flags = scratch<Flag>(records.size());
    for (int64_t row = 0; row < values.rows; ++row) {
        for (int64_t first = 0; first < values.columns; first += SORTED_TOGETHER) {
            const int64_t count = std::min(SORTED_TOGETHER, values.columns - first);
            uint64_t *const group = records.row<uint64_t>(row) + first;
            Flag flag = KNOWN;
            for (int64_t done = 0; done < count; ++done) {
                const Cell value = values.at(row, first + done),
                           index = indices.at(row, first + done);
                const float own = value_in(value.bits, values.type);
                int64_t at = done;
                for (; at > 0; group[at] = group[at - 1], --at) {
                    const float above = value_in(group[at - 1], values.type);
                    if (!(own > above || (own == above && index.bits < group[at - 1] >> 32)))
                        break;
                }
                group[at] = value.bits | index.bits << 32;
                flag = std::max({flag, value.flag, index.flag});
            }
            memset(flags + row * values.columns + first, flag, count);
        }
    }
    call.write(to, records.with_flags(flags));
}

// Each list is one row. `taken` gets how many records come from each.
inline Block merged(const Few<Block> &lists, Type type, int64_t most, bool stops_at_an_end,
                    int64_t (&taken)[4]) {
    Flag flag = KNOWN;
    int64_t all = 0;
    for (const Block &list : lists)
        flag = std::max(flag, list.flag), all += list.columns;
    if (flag >= UNKNOWN)
        return {Type::U64, 1, std::min(most, all), flag};
    Block records = Block::fresh(Type::U64, 1, std::min(most, all));
    records.flag = flag;
    const auto next_of = [&](int list) { return lists[list].at(0, taken[list]).bits; };
    for (int64_t done = 0; done < records.columns;) {
        int best = -1;
        for (int list = 0; list < lists.size; ++list) {
            if (taken[list] < lists[list].columns &&
                (best < 0 || value_in(next_of(list), type) > value_in(next_of(best), type)))
                best = list;
        }
        records.put(done++, next_of(best));
        if (++taken[best] == lists[best].columns && stops_at_an_end)
            records.columns = done;
    }
    return records;
}

inline void merge_lists(Instruction &call) {
    Few<Block> lists;
    for (const Local *source : call.sources)
        lists.add(records_in(*source).read());
    int64_t taken[4] = {};
    const bool stops = call.options[CONSTANT];
    const Block records =
        merged(lists, type_of(call.result()), records_in(call.result()).columns, stops, taken);
    if (stops && records.flag >= UNKNOWN) { // nobody knows the counts, which scalar code reads
        use_traces({&records.flag, 1}, call.place);
        stop(Stop::UNKNOWN_TILE, call.place);
    }
    if (call.counts) {
        const auto count = [&](int list) { return static_cast<uint16_t>(taken[list]); };
        *call.counts = {count(0), count(1), count(2), count(3)};
    }
    call.write(records_in(call.result()).part(0, 0, 1, records.columns), records);
}

inline void merge_runs(Instruction &call) {
    if (call.sources.size > 1)
        return merge_lists(call);
    const Type type = type_of(call.source());
    const int64_t run = call.number(0) * width_of(type) / RECORD_BYTES,
                  group = MERGED_TOGETHER * run;
    call.require(run > 0);
    const Block all = records_in(call.source()).read().copied();
    for (int64_t first = 0; first + group <= all.columns; first += group) {
        Few<Block> lists;
        for (int64_t list = 0; list < MERGED_TOGETHER; ++list)
            lists.add(all.part(0, first + list * run, 1, run));
        int64_t taken[4] = {};
        call.write(records_in(call.result()).part(0, first, 1, group),
                   merged(lists, type, group, false, taken));
    }
}

} // namespace tmr
