// The kernels' process: `host SOCKET` runs units on the emulator's memory, as it is asked to.
// kernels/process.py writes the requests.
#include <algorithm>
#include <deque>
#include <dlfcn.h>
#include <stdlib.h>

#include "box.h"
#include "channel.h"
#include "failures.h"
#include "probes.h"
#include "unit.h"

namespace {

using tmr::Buffer;
using tmr::Library;
using tmr::receive_word;

std::deque<Library> libraries;

std::string receive_bytes() {
    std::string bytes(receive_word(), 0);
    tmr::receive(bytes.data(), bytes.size());
    return bytes;
}

Buffer &receive_buffer() { return *tmr::tensor_at(receive_word()); }

tmr::Box receive_box() {
    tmr::Global view = {};
    view.address = receive_word();
    view.width = receive_word();
    tmr::receive(view.shape, sizeof view.shape);
    tmr::receive(view.strides, sizeof view.strides);
    return tmr::Box::whole(view);
}

void add() {
    const uint64_t address = receive_word(), size = receive_word(), width = receive_word();
    const uint64_t made_after = receive_word();
    tmr::Placement placement;
    tmr::receive(&placement, sizeof placement);
    const uint64_t origin = receive_word();
    const bool holds_floats = receive_word(), starts_unwritten = receive_word();
    const auto role = static_cast<Buffer::Role>(receive_word());
    const uint64_t chip = receive_word();
    const auto flag = static_cast<tmr::Flag>(receive_word());
    const tmr::Pages pages = tmr::shared_pages(placement);
    Buffer &buffer = tmr::add_tensor(Buffer(address, size, width, pages, receive_bytes(), flag));
    buffer.made_after = made_after;
    buffer.origin = origin;
    buffer.holds_floats = holds_floats;
    buffer.role = role;
    buffer.chip = chip;
    if (role != Buffer::PLAIN)
        tmr::windows.push_back(&buffer);
    buffer.unwritten = tmr::Unwritten(starts_unwritten ? size : 0);
    if (origin)
        buffer.start_again();
}

void assume() {
    Buffer &buffer = receive_buffer();
    const auto flag = static_cast<tmr::Flag>(receive_word());
    buffer.assume(receive_bytes(), flag);
}

void forget() {
    Buffer &buffer = receive_buffer();
    const tmr::Box box = receive_box();
    box.forget_in(buffer);
    if (buffer.unwritten)
        box.for_each_row(buffer, [&](int64_t at) { buffer.unwritten.remove(at, box.length); });
}

// At the end of a run, so that a result which nobody wrote is told from one that nobody knows.
void trace_unwritten() {
    Buffer &buffer = receive_buffer();
    char bytes[tmr::SMALLEST_PAGE] = {}, flags[sizeof bytes];
    for (int64_t at = 0; buffer.unwritten && at < buffer.size; at += sizeof bytes) {
        buffer.read(at, sizeof bytes, bytes, flags);
        buffer.trace_unwritten(at, sizeof bytes, flags, tmr::LAST_TRACE);
        buffer.write(at, sizeof bytes, bytes, flags);
    }
}

void land() { tmr::land(receive_word()); }

void answer(std::string_view bytes) { tmr::Message(tmr::Tag::DATA, 1).bytes(bytes).send(); }

void catch_up() { answer(""); }

// Answers with why the library cannot be used, or with no bytes.
void load() {
    Library &library = libraries.emplace_back(Library{receive_bytes()});
    tmr::user_library = library.path.c_str();
    std::string problem;
    if (void *loaded = dlopen(library.path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
        library.entry = reinterpret_cast<void (*)(int64_t *)>(dlsym(loaded, "kernel_entry"));
        library.find_statics();
        library.gates.find_in(loaded);
        problem = library.entry ? "" : "it has no extern \"C\" function named kernel_entry";
    } else {
        problem = tmr::explain_load_error();
    }
    answer(problem);
}

void run() {
    tmr::switch_to_core(receive_word());
    tmr::Launch &launch = tmr::core->launch;
    launch.library = &libraries[receive_word()];
    for (int32_t *number : {&launch.block[0], &launch.block[1], &launch.lane})
        *number = static_cast<int32_t>(receive_word());
    launch.is_on_cube = receive_word();
    launch.is_simulated = receive_word();
    launch.may_poll = receive_word();
    launch.delays_writes = receive_word();
    launch.chip = receive_word();
    launch.order = receive_word();

    const uint64_t tensor_count = receive_word(), scalar_count = receive_word();
    launch.tensor_count = tensor_count;
    launch.word_count = tensor_count + scalar_count;
    tmr::receive(launch.tensors, tensor_count * sizeof(tmr::Descriptor));
    std::fill_n(launch.words, tmr::WORDS, 0);
    launch.arguments.clear();
    for (uint64_t place = 0; place < tensor_count; ++place) {
        launch.words[place] = reinterpret_cast<int64_t>(&launch.tensors[place]);
        if (Buffer *buffer = tmr::tensor_at(launch.tensors[place].address))
            launch.arguments.push_back(buffer);
    }
    tmr::receive(launch.words + tensor_count, scalar_count * sizeof *launch.words);
    launch.words[tmr::BLOCK_WORD] = reinterpret_cast<int64_t>(launch.block);
    launch.words[tmr::LANE_WORD] = reinterpret_cast<int64_t>(&launch.lane);
    tmr::start_unit();
}

void resume() {
    tmr::switch_to_core(receive_word());
    tmr::resume_unit(static_cast<tmr::Verdict>(receive_word()));
}

std::vector<tmr::Trial> receive_trials() {
    std::vector<tmr::Trial> trials(receive_word());
    for (tmr::Trial &trial : trials) {
        trial.later_bits = receive_word();
        trial.cells.resize(receive_word());
        tmr::receive(trial.cells.data(), trial.cells.size() * sizeof trial.cells[0]);
    }
    return trials;
}

// These two are for a unit that has paused at a poll.
void probe() {
    tmr::switch_to_core(receive_word());
    const uint64_t patience = receive_word();
    answer(tmr::probe(receive_trials(), patience));
}

void look_ahead() {
    tmr::switch_to_core(receive_word());
    const uint64_t patience = receive_word();
    tmr::look_ahead(receive_trials(), patience);
}

void mark() { tmr::take_as_signal(receive_word()); }

} // namespace

int main(int count, char **words) {
    if (count != 2)
        return 2;
    tmr::restart_with_usual_layout(words);
    tmr::open_channel(atoi(words[1]));
    tmr::catch_failures();
    tmr::set_arena({receive_word(), receive_word()});
    tmr::mapping = static_cast<int>(receive_word());
    tmr::is_a5 = receive_word();
    // In the order of Request, in kernels/process.py.
    void (*const answers[])() = {add, assume, forget, land, catch_up,        load,
                                 run, resume, probe,  mark, trace_unwritten, look_ahead};
    while (true)
        answers[receive_word()]();
}
