#include "probes.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "failures.h"

namespace tmr {
namespace {

constexpr uint64_t POLLS_ELSEWHERE = 5000; // in a row, which mean that it has moved on
constexpr uint64_t LOADS_TO_NOTICE = 100;  // a loop that takes longer to end was not waiting

// It is in memory that the copy shares, since that may end at any moment.
struct Trying {
    Probed result;
    uint64_t loads, other_polls, plain_reads, polls_since;
};

Trying *trying = nullptr;
void *probed_cell;
size_t probed_size;
const std::vector<uint64_t> *probed_values;
uint64_t loads_to_reject;

void show_next_value() {
    if (trying->result.rejected == probed_values->size())
        _exit(0);
    memcpy(probed_cell, &(*probed_values)[trying->result.rejected], probed_size);
}

} // namespace

Probed probe(void *cell, size_t size, const std::vector<uint64_t> &values, uint64_t patience,
             void (*resume)()) {
    if (!trying) {
        const int shared = MAP_SHARED | MAP_ANONYMOUS;
        trying =
            static_cast<Trying *>(mmap(0, sizeof *trying, PROT_READ | PROT_WRITE, shared, -1, 0));
    }
    const pid_t copy = trying == MAP_FAILED ? -1 : (*trying = {}, fork());
    if (copy < 0)
        end_with(Ending::CRASH, "this machine cannot fork a process, to examine a loop that polls");
    if (copy == 0) {
        is_probe = true;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(1);
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        probed_cell = cell;
        probed_size = size;
        probed_values = &values;
        loads_to_reject = patience;
        show_next_value();
        resume();
        _exit(0);
    }
    waitpid(copy, nullptr, 0);
    return trying->loads > LOADS_TO_NOTICE ? Probed{} : trying->result;
}

bool is_probed(Address address) { return is_probe && address == probed_cell; }

void count_probed_poll(Address address) {
    if (address != probed_cell) {
        ++trying->other_polls;
        if (++trying->polls_since == POLLS_ELSEWHERE)
            _exit(0);
        return;
    }
    trying->polls_since = 0;
    if (++trying->loads < loads_to_reject)
        return;
    // A read that is not part of every turn shows that it passed, and has come to another wait.
    const bool has_passed = trying->plain_reads && trying->plain_reads < loads_to_reject / 2;
    const bool polls_others = trying->other_polls >= loads_to_reject / 2;
    const Probed before = trying->result;
    *trying = {};
    trying->result = {before.rejected + !has_passed, before.polls_others || polls_others};
    if (has_passed)
        _exit(0);
    show_next_value();
}

void count_probed_read() { ++trying->plain_reads; }

void end_any_probe() {
    if (is_probe)
        _exit(0);
}

} // namespace tmr
