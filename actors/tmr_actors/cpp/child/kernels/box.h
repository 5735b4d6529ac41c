// The bytes that one transfer moves: runs of one length, in up to five nested loops.
#pragma once

#include <utility>

#include "buffer.h"
#include "footprint.h"
#include "landing.h"
#include "tmr/observer.h"

namespace tmr {

struct Box {
    // With all of a tensor's shape.
    static Box whole(const Global &global) {
        Box box{global.address, global.width};
        const bool has_runs = global.strides[4] == 1;
        for (int axis = 0; axis < 5 - has_runs; ++axis)
            box.add_loop(global.shape[axis], global.strides[axis] * global.width);
        box.length *= has_runs ? global.shape[4] : 1;
        return box;
    }

    uint64_t address;
    int64_t length;
    int loops = 0;
    int64_t counts[5] = {}, strides[5] = {}; // the outermost first

    // The offsets of its lowest byte and of the one past its highest.
    std::pair<int64_t, int64_t> range_in(const Buffer &buffer) const {
        int64_t low = address - buffer.address, high = low + length;
        for (int loop = 0; loop < loops; ++loop)
            (strides[loop] < 0 ? low : high) += (counts[loop] - 1) * strides[loop];
        return {low, high};
    }

    bool is_surely_unknown_in(const Buffer &buffer) const {
        const auto [low, high] = range_in(buffer);
        return buffer.knows_nothing(low, high - low);
    }

    void add_loop(int64_t count, int64_t stride) {
        if (count <= 0)
            length = 0;
        if (count > 1) {
            counts[loops] = count;
            strides[loops++] = stride;
        }
    }

    // Each of these gives offsets in `buffer`, in the order of the loops.
    template <typename Action>
    void for_each_rectangle(const Buffer &buffer, Action action) const {
        if (length > 0)
            walk(0, static_cast<int64_t>(address - buffer.address), action);
    }

    template <typename Action>
    void for_each_row(const Buffer &buffer, Action action) const {
        for_each_rectangle(buffer, [&](const Rectangle &rectangle) {
            for (int64_t row = 0; row < rectangle.rows; ++row)
                action(rectangle.start + row * rectangle.pitch);
        });
    }

    void fill_unknown_in(Buffer &buffer) const {
        if (buffer.has_assumption())
            for_each_row(buffer, [&](int64_t start) { buffer.fill_unknown(start, length); });
    }

    void forget_in(Buffer &buffer) const {
        if (!is_surely_unknown_in(buffer))
            for_each_row(buffer, [&](int64_t start) { buffer.forget(start, length); });
    }

    void before_write_to(Buffer &tensor) const {
        for_each_row(tensor, [&](int64_t start) { before_write(tensor, start, length); });
    }

private:
    template <typename Action>
    void walk(int loop, int64_t start, Action &action) const {
        if (loops == 0)
            return action(Rectangle{start, length});
        if (loop == loops - 1)
            return action(Rectangle{start, length, counts[loop], strides[loop]});
        for (int64_t turn = 0; turn < counts[loop]; ++turn)
            walk(loop + 1, start + turn * strides[loop], action);
    }
};

} // namespace tmr
