#include "landing.h"

#include <algorithm>
#include <map>
#include <string.h>
#include <utility>
#include <vector>

namespace tmr {
namespace {

struct Kept {
    Buffer *tensor;
    int64_t offset, length;
    std::string contents = {}; // its bytes and then its flags, or nothing if all are unknown

    static Kept from(Buffer &tensor, int64_t offset, int64_t length) {
        Kept kept = {&tensor, offset, length};
        if (!tensor.knows_nothing(offset, length)) {
            kept.contents.resize(2 * length);
            tensor.read(offset, length, &kept.contents[0], &kept.contents[length]);
        }
        return kept;
    }

    bool is_unknown() const {
        return contents.empty() || are_all(UNKNOWN, &contents[length], length);
    }

    void take_where_unknown(const Kept &newer) {
        for (int64_t at = 0; !newer.contents.empty() && at < length; ++at) {
            if (contents[length + at] == UNKNOWN) {
                contents[at] = newer.contents[at];
                contents[length + at] = newer.contents[length + at];
            }
        }
    }

    void put_back() const {
        if (contents.empty())
            tensor->forget(offset, length);
        else
            tensor->write(offset, length, &contents[0], &contents[length]);
    }
};

bool delays_writes = false;
std::vector<Kept> overwritten;
std::map<uint64_t, std::vector<Kept>> unlanded;
uint64_t parts_kept = 0;

} // namespace

void begin_part(bool is_delayed) { delays_writes = is_delayed; }

void before_write(Buffer &tensor, int64_t offset, int64_t length) {
    const int64_t start = std::max<int64_t>(offset, 0),
                  end = std::min(offset + length, tensor.size);
    if (!delays_writes || start >= end)
        return;
    if (Kept old = Kept::from(tensor, start, end - start); !old.is_unknown())
        overwritten.push_back(std::move(old));
}

uint64_t end_part() {
    if (overwritten.empty())
        return 0;
    for (auto write = overwritten.rbegin(); write != overwritten.rend(); ++write) {
        Kept written = Kept::from(*write->tensor, write->offset, write->length);
        if (memchr(&write->contents[write->length], UNKNOWN, write->length))
            write->take_where_unknown(written);
        std::exchange(*write, std::move(written)).put_back();
    }
    unlanded[++parts_kept] = std::exchange(overwritten, {});
    return parts_kept;
}

void land(uint64_t number) {
    for (const Kept &write : unlanded[number])
        write.put_back();
    unlanded.erase(number);
}

} // namespace tmr
