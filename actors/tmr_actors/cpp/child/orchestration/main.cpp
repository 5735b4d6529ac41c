// The child process: `host SOCKET LIBRARY ENTRY CONFIG` loads a user's orchestration and runs it.
#include <dlfcn.h>
#include <stdlib.h>
#include <string>
#include <vector>

#include "calls.h"
#include "channel.h"
#include "failures.h"
#include "gates.h"
#include "pointers.h"
#include "pto_orchestration_api.h"

namespace {

using tmr::receive_word;
using Entry = void (*)(const ChipTaskArgs &);
using Configure = PTO2OrchestrationConfig (*)(const ChipTaskArgs &);

ChipTensor receive_tensor() {
    ChipTensor tensor;
    tensor.buffer = {receive_word(), receive_word()};
    tensor.dtype = static_cast<DataType>(receive_word());
    tensor.is_contiguous = receive_word();
    tensor.ndims = static_cast<uint32_t>(receive_word());
    for (uint32_t axis = 0; axis < tensor.ndims; ++axis) {
        tensor.shapes[axis] = static_cast<uint32_t>(receive_word());
        tensor.strides[axis] = static_cast<uint32_t>(receive_word());
    }
    return tensor;
}

void receive_arguments(ChipTaskArgs &args) {
    static std::vector<ChipTensor> tensors(receive_word());
    for (ChipTensor &tensor : tensors)
        args.add_inout(tensor = receive_tensor());
    for (uint64_t count = receive_word(); count--;)
        args.add_scalar(receive_word());
}

[[noreturn]] void refuse_for_lack_of(const std::string &function) {
    const std::string cause = "it has no extern \"C\" function named " + function;
    tmr::end_with(tmr::Ending::UNLOADABLE, cause.c_str());
}

void check_count(Configure configure, const ChipTaskArgs &args) {
    const int given = args.tensor_count() + args.scalar_count();
    if (const int expected = configure(args).expected_arg_count; given < expected) {
        tmr::report_fatal({0, ""}, PTO2_ERROR_INVALID_ARGS,
                          "the orchestration expects %d tensors and scalars in all, and has %d",
                          expected, given);
    }
}

} // namespace

int main(int count, char **words) {
    if (count != 5)
        return 2;
    const char *library_path = words[2], *entry_name = words[3], *config_name = words[4];
    tmr::restart_with_usual_layout(words);
    tmr::open_channel(atoi(words[1]));
    tmr::user_library = library_path;
    tmr::catch_failures();
    tmr::before_crash_report = tmr::settle_pointers;

    tmr::set_arena({receive_word(), receive_word()});
    tmr::chip = {receive_word(), receive_word(), receive_word(), receive_word(),
                 receive_word() != 0};
    static ChipTaskArgs args;
    receive_arguments(args);

    void *library = dlopen(library_path, RTLD_NOW);
    if (!library)
        tmr::end_with(tmr::Ending::UNLOADABLE, tmr::explain_load_error().c_str());
    static tmr::Gates gates;
    gates.find_in(library);
    tmr::gates = &gates;
    const auto entry = reinterpret_cast<Entry>(dlsym(library, entry_name));
    if (!entry)
        refuse_for_lack_of(entry_name);
    if (const auto configure = reinterpret_cast<Configure>(dlsym(library, config_name)))
        check_count(configure, args);
    else if (strcmp(config_name, "aicpu_orchestration_config") != 0) // only that one is optional
        refuse_for_lack_of(config_name);
    if (!rt_is_fatal())
        entry(args);
    tmr::settle_pointers();
    tmr::end_with(tmr::Ending::RETURN, "");
}
