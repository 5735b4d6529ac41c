#include "channel.h"

#include <algorithm>
#include <errno.h>
#include <unistd.h>
#include <vector>

namespace tmr {
namespace {

enum Format : uint8_t {
    NIL = 0xc0,
    NO = 0xc2,
    YES = 0xc3,
    BIN32 = 0xc6,
    UINT64 = 0xcf,
    INT64 = 0xd3,
    ARRAY32 = 0xdd,
};
constexpr size_t LENGTH_BYTES = 4; // each message starts with the length of the rest

int channel = -1;

// The message that is being built. It has room from the start, so that reporting a crash does not
// need the allocator, and it is never destroyed, so that a call to exit() can be reported too.
std::vector<uint8_t> &outgoing = *new std::vector<uint8_t>(1 << 16);

void put(Format format, uint64_t value = 0, int width = 0) {
    outgoing.push_back(format);
    while (width--)
        outgoing.push_back(static_cast<uint8_t>(value >> 8 * width));
}

// Reads or writes some bytes. If the emulator has gone, so does this process.
template <typename Transfer>
size_t transfer_some(Transfer transfer, void *data, size_t size) {
    while (true) {
        const ssize_t moved = transfer(channel, data, size);
        if (moved > 0)
            return moved;
        if (moved == 0 || errno != EINTR)
            _exit(1);
    }
}

} // namespace

Message::Message(Tag tag, size_t fields) {
    outgoing.assign(LENGTH_BYTES, 0);
    array(1 + fields).number(static_cast<uint64_t>(tag));
}

Message &Message::number(uint64_t value) {
    if (value < 0x80)
        outgoing.push_back(static_cast<uint8_t>(value));
    else
        put(UINT64, value, 8);
    return *this;
}

Message &Message::signed_number(int64_t value) {
    put(INT64, static_cast<uint64_t>(value), 8);
    return *this;
}

Message &Message::flag(bool value) {
    put(value ? YES : NO);
    return *this;
}

Message &Message::nothing() {
    put(NIL);
    return *this;
}

Message &Message::bytes(std::string_view value) {
    put(BIN32, value.size(), 4);
    outgoing.insert(outgoing.end(), value.begin(), value.end());
    return *this;
}

Message &Message::array(size_t length) {
    put(ARRAY32, length, 4);
    return *this;
}

Message &Message::site(Site value) { return array(2).bytes(value.file).number(value.line); }

Message &Message::tensor(const ChipTensor &value) {
    const size_t rank = std::min<size_t>(value.ndims, MAX_TENSOR_DIMS);
    array(8).number(value.buffer.addr).number(value.buffer.size).number(value.owner_task_id.raw);
    number(value.start_offset).number(static_cast<uint64_t>(value.dtype)).flag(value.manual_dep);
    return numbers(value.shapes, rank).numbers(value.strides, rank);
}

void Message::send() {
    const uint32_t length = static_cast<uint32_t>(outgoing.size() - LENGTH_BYTES);
    memcpy(outgoing.data(), &length, LENGTH_BYTES);
    for (size_t done = 0; done < outgoing.size();)
        done += transfer_some(write, outgoing.data() + done, outgoing.size() - done);
}

void open_channel(int descriptor) { channel = descriptor; }

void receive(void *into, size_t size) {
    static char incoming[1 << 16];
    static std::string_view unread;
    for (size_t done = 0; done < size;) {
        if (unread.empty())
            unread = {incoming, transfer_some(read, incoming, sizeof incoming)};
        const size_t taken = unread.copy(static_cast<char *>(into) + done, size - done);
        unread.remove_prefix(taken);
        done += taken;
    }
}

uint64_t receive_word() {
    uint64_t word;
    receive(&word, sizeof word);
    return word;
}

} // namespace tmr
