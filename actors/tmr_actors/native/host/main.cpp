// The child process: `host SOCKET LIBRARY ENTRY CONFIG` loads a user's orchestration and runs it.
#include <cxxabi.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <vector>

#include "calls.h"
#include "channel.h"
#include "failures.h"
#include "pointers.h"
#include "pto_orchestration_api.h"

namespace {

using tmr::receive_word;
using Entry = void (*)(const ChipTaskArgs &);
using Configure = PTO2OrchestrationConfig (*)(const ChipTaskArgs &);

void prepare_process() {
    prctl(PR_SET_PDEATHSIG, SIGKILL); // an emulator that is killed cannot stop us itself
    const rlimit no_core_file = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core_file);
    setvbuf(stdout, nullptr, _IONBF, 0);
}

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

std::string explain_load_error(const std::string &error) {
    const std::string marker = "undefined symbol: ";
    const size_t found = error.rfind(marker);
    if (found == std::string::npos)
        return error;
    const char *symbol = error.c_str() + found + marker.size();
    const char *readable = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
    return std::string("it uses ") + (readable ? readable : symbol) + ", which it does not define";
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
    prepare_process();
    tmr::open_channel(atoi(words[1]));
    tmr::catch_failures(library_path);

    tmr::arena = {receive_word(), receive_word()};
    tmr::start_calls({receive_word(), receive_word(), receive_word(), receive_word()});
    static ChipTaskArgs args;
    receive_arguments(args);

    void *library = dlopen(library_path, RTLD_NOW);
    if (!library)
        tmr::end_with(tmr::Ending::UNLOADABLE, explain_load_error(dlerror()).c_str());
    const auto entry = reinterpret_cast<Entry>(dlsym(library, entry_name));
    if (!entry) {
        const std::string cause =
            "it has no extern \"C\" function named " + std::string(entry_name);
        tmr::end_with(tmr::Ending::UNLOADABLE, cause.c_str());
    }
    if (const auto configure = reinterpret_cast<Configure>(dlsym(library, config_name)))
        check_count(configure, args);
    if (!rt_is_fatal())
        entry(args);
    tmr::settle_pointers();
    tmr::end_with(tmr::Ending::RETURN, "");
}
