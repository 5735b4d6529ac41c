// Calls the kernel with no emulator, so that it can be linked with ThreadSanitizer itself.
#include <stdlib.h>

#include "tensor.h"

extern "C" void kernel_entry(int64_t *words);

int main(int, char **given) {
    static int32_t matrices[3][256 * 256];
    ChipTensor tensors[3] = {};
    int64_t words[] = {0, 0, 0, atoll(given[1]), atoll(given[2])};
    for (int place = 0; place < 3; ++place) {
        tensors[place].buffer.addr = reinterpret_cast<uint64_t>(matrices[place]);
        words[place] = reinterpret_cast<int64_t>(&tensors[place]);
    }
    kernel_entry(words);
}
