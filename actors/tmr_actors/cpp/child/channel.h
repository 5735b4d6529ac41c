// The socket to the emulator. Messages go out as MessagePack, in the forms that messages.py reads.
// What comes back is plain 64-bit words and bytes.
#pragma once

#include <string_view>

#include "tmr/site.h"
#include "tmr/tensor.h"

namespace tmr {

enum class Tag {
    SUBMIT,
    ACCESS,
    POINTER,
    SCOPE_BEGIN,
    SCOPE_END,
    GRAPH_BEGIN,
    LOG,
    FATAL,
    END,
    DATA,
    RAN
};

// One message. It is an array, so `fields` must say how many values will follow the tag.
class Message {
public:
    Message(Tag tag, size_t fields);

    Message &number(uint64_t value);
    Message &signed_number(int64_t value);
    Message &flag(bool value);
    Message &nothing();
    Message &bytes(std::string_view value);
    Message &site(Site value);
    Message &tensor(const ChipTensor &value);
    Message &array(size_t length); // the next `length` values are its items

    template <typename T>
    Message &numbers(const T *values, size_t length) {
        array(length);
        for (size_t place = 0; place < length; ++place)
            number(values[place]);
        return *this;
    }

    // It is written at once, so that a crash loses no call that was made before it.
    void send();
};

void open_channel(int descriptor);
void receive(void *into, size_t size);
uint64_t receive_word();

} // namespace tmr
