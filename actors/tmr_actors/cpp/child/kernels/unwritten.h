// The bytes of a buffer that no kernel has written, with a bit for each.
//
// Flags could say that too. But a model without weights would then have to spell them out for all
// that it stores, and this takes an eighth of the room, and none once every byte has been written.
#pragma once

#include <algorithm>
#include <memory>
#include <stdint.h>
#include <stdlib.h>

namespace tmr {

class Unwritten {
public:
    explicit Unwritten(int64_t size = 0) : size_(size), left_(size) {}

    explicit operator bool() const { return left_ > 0; }

    // These take any part that lies beside the buffer as written.
    bool has(int64_t offset) const {
        return left_ && 0 <= offset && offset < size_ &&
               !(written_ && written_[offset / 64] >> offset % 64 & 1);
    }

    bool has_any(int64_t offset, int64_t length) const {
        bool found = false;
        for_each_word(offset, length, [&](int64_t word, uint64_t mask) {
            found |= !written_ || (mask & ~written_[word]);
        });
        return found;
    }

    void remove(int64_t offset, int64_t length) {
        if (offset <= 0 && offset + length >= size_)
            left_ = 0;
        if (left_ && !written_) // whose pages cost nothing until they are used
            written_.reset(static_cast<uint64_t *>(calloc(size_ / 64 + 1, sizeof(uint64_t))));
        for_each_word(offset, length, [&](int64_t word, uint64_t mask) {
            left_ -= __builtin_popcountll(mask & ~written_[word]);
            written_[word] |= mask;
        });
        if (!left_)
            written_.reset();
    }

private:
    template <typename Action>
    void for_each_word(int64_t offset, int64_t length, Action action) const {
        const int64_t end = left_ ? std::min(offset + length, size_) : 0;
        for (int64_t at = std::max<int64_t>(offset, 0); at < end; at += 64 - at % 64) {
            const int64_t count = std::min(end - at, 64 - at % 64);
            action(at / 64, ~uint64_t{0} >> (64 - count) << at % 64);
        }
    }

    struct Free {
        void operator()(uint64_t *words) const { free(words); }
    };

    int64_t size_, left_;
    std::unique_ptr<uint64_t[], Free> written_;
};

} // namespace tmr
