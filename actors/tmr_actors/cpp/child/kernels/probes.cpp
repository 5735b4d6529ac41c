#include "probes.h"

#include <algorithm>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

#include "failures.h"
#include "scalar_pages.h"
#include "unit.h"

namespace tmr {
namespace {

// A turn that takes more than these is no part of a wait.
constexpr size_t MOST_POLLS = 256, MOST_READS = 16;
constexpr uint64_t TURNS_TO_SETTLE = 32; // a state that has not repeated by then is taken never to

// As in kernels/process.py.
enum class LoopEnd : uint64_t { LEFT, CRASHED, ELSEWHERE, STUCK, TURNING };

struct ProbeOutcome {
    LoopEnd end;
    uint64_t turns;
};

struct Read {
    uint64_t address, size, is_poll;
};

// What a copy has found. It is in shared memory, since the copy may end at any moment.
struct Found {
    uint64_t trials_done, turns, reads_in_turn;
    struct Reads {
        uint64_t count;
        Read all[MOST_POLLS];
    } in_loops, on_leaving;
    uint64_t series_length, series[MOST_POLLS];
    ProbeOutcome outcomes[];
};

// All that decides what a unit does next, besides the tensors.
struct State {
    jmp_buf registers;
    uint64_t ticks;
    std::string stack, statics;
};

struct Turn {
    std::vector<Read> reads;
    size_t plain_reads = 0;
    uint64_t digest = 0;
};

Found *found;
const Trial *trial;
uint64_t most_turns;
Turn turn, last_turn;
State last_state;
bool seeks_next_poll = false;
uint64_t next_polled;

// A copy changes only its own pages, and never the memory that it shares.
void *opened(const Shown &cell) {
    Buffer &buffer = *tensor_at(cell.address);
    open_page(buffer, (cell.address - buffer.address) / PAGE);
    return reinterpret_cast<void *>(cell.address);
}

void show(const Shown &cell) { poke(opened(cell), cell.size, cell.bits); }

uint64_t bits_in(const Shown &cell) { return peek(opened(cell), cell.size); }

void gather_reads(Found::Reads &into, const Turn &from) {
    for (const Read &read : from.reads) {
        const auto is_alike = [&](const Read &known) { return known.address == read.address; };
        if (into.count < MOST_POLLS && std::none_of(into.all, into.all + into.count, is_alike))
            into.all[into.count++] = read;
    }
}

[[noreturn]] void end_trial(LoopEnd end) {
    if (found->turns >= 3)
        gather_reads(found->in_loops, last_turn);
    else if (found->turns == 0)
        gather_reads(found->on_leaving, turn);
    found->outcomes[found->trials_done++] = {end, found->turns};
    core->turns.leave(true);
    __builtin_unreachable();
}

bool keep(std::string &kept, std::string_view now) {
    const bool is_same = kept == now;
    if (!is_same)
        kept = now;
    return is_same;
}

// Whether the unit is just as it was at the last call, which proves that it loops for ever.
[[gnu::noinline]] bool has_same_state() {
    static jmp_buf registers;
    _setjmp(registers);
    const Turns &turns = core->turns;
    bool is_same = !memcmp(registers, last_state.registers, sizeof registers);
    memcpy(last_state.registers, registers, sizeof registers);
    is_same &= std::exchange(last_state.ticks, unit->ticks) == unit->ticks;
    is_same &= keep(last_state.stack, turns.stack_above(__builtin_frame_address(0)));
    return is_same & keep(last_state.statics, turns.statics());
}

[[gnu::noinline]] void add_read(const Read &read) {
    turn.plain_reads += !read.is_poll;
    if (turn.reads.size() == MOST_POLLS || turn.plain_reads > MOST_READS)
        end_trial(LoopEnd::LEFT);
    turn.reads.push_back(read);
    turn.digest = turn.digest * 0x9e3779b97f4a7c15 + read.address;
    found->reads_in_turn = turn.reads.size();
}

[[gnu::noinline]] void poll_elsewhere(const Read &read, bool is_same_state) {
    const auto is_alike = [&](const Read &other) { return other.address == read.address; };
    if (is_same_state && !turn.reads.empty() && is_alike(turn.reads.back())) {
        const bool is_all = std::all_of(turn.reads.begin(), turn.reads.end(), is_alike);
        end_trial(is_all ? LoopEnd::ELSEWHERE : LoopEnd::LEFT);
    }
    add_read(read);
}

[[gnu::noinline]] void begin_turn(bool is_same_state) {
    const Shown &cell = trial->cells[0];
    const bool changes = trial->later_bits != cell.bits;
    const uint64_t turns = found->turns, first_steady_turn = changes ? 2 : 0;
    // A read that is not part of every turn shows that it passed, and has come to another wait.
    if (turns > first_steady_turn && turn.digest != last_turn.digest)
        end_trial(LoopEnd::LEFT);
    const uint64_t bits = peek(reinterpret_cast<Address>(cell.address), cell.size);
    if (bits != (turns ? trial->later_bits : cell.bits)) // by its own update
        end_trial(LoopEnd::LEFT);
    if (changes)
        show({cell.address, cell.size, trial->later_bits});
    std::swap(turn, last_turn);
    turn.reads.clear();
    turn.plain_reads = turn.digest = found->reads_in_turn = 0;
    if (++found->turns >= first_steady_turn + 3 && is_same_state)
        end_trial(LoopEnd::STUCK);
    if (found->turns == most_turns)
        end_trial(LoopEnd::TURNING);
}

void become_copy() {
    is_probe = true;
    on_leaving_loop = [] { end_trial(LoopEnd::LEFT); };
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const itimerval a_second_of_work = {{}, {1, 0}};
    setitimer(ITIMER_PROF, &a_second_of_work, nullptr);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
}

void make_trial(const Trial &next, const Turns::Mark &paused) {
    trial = &next;
    found->turns = found->reads_in_turn = 0;
    turn = last_turn = {};
    last_state.stack.clear();
    std::vector<Shown> before = trial->cells;
    for (Shown &cell : before) {
        const uint64_t bits = std::exchange(cell.bits, bits_in(cell));
        show({cell.address, cell.size, bits});
    }
    core->turns.go_back(paused);
    core->turns.enter();
    std::for_each(before.begin(), before.end(), show);
}

void make_trials(const std::vector<Trial> &trials) {
    const Turns::Mark paused = core->turns.mark();
    while (found->trials_done < trials.size())
        make_trial(trials[found->trials_done], paused);
}

// Whether each trial keeps the loop for ever. It is empty if one does anything less plain.
std::vector<bool> plain_ends(const std::vector<Trial> &trials) {
    found->trials_done = 0;
    make_trials(trials);
    std::vector<bool> keeps;
    for (size_t number = 0; number < trials.size(); ++number) {
        const ProbeOutcome outcome = found->outcomes[number];
        if (found->in_loops.count || (outcome.end != LoopEnd::STUCK && outcome.turns))
            return {};
        keeps.push_back(outcome.end == LoopEnd::STUCK);
    }
    return keeps;
}

void follow_series(std::vector<Trial> trials) {
    std::vector<bool> usual;
    while (found->series_length < MOST_POLLS) {
        const Turns::Mark paused = core->turns.mark();
        const std::vector<bool> keeps = plain_ends(trials);
        if (keeps.empty() || (!usual.empty() && keeps != usual))
            return;
        usual = keeps;
        found->series[found->series_length++] = trials[0].cells[0].address;
        found->trials_done = next_polled = 0;
        seeks_next_poll = true;
        make_trial(trials[0], paused);
        seeks_next_poll = false;
        if (!next_polled)
            return;
        for (Trial &each : trials)
            each.cells[0].address = next_polled;
    }
}

// `found`, for as long as it lasts.
struct SharedFindings {
    const size_t size;

    explicit SharedFindings(size_t trials) : size(sizeof(Found) + trials * sizeof(ProbeOutcome)) {
        void *shared = mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (shared == MAP_FAILED)
            end_with(Ending::CRASH, "this machine cannot spare memory, to examine a loop");
        found = static_cast<Found *>(shared);
    }
    ~SharedFindings() { munmap(found, size); }
};

// Returns the status with which the copy ended.
template <typename Work>
int in_copy(Work work) {
    const pid_t copy = fork();
    if (copy < 0)
        end_with(Ending::CRASH, "this machine cannot fork a process, to examine a loop");
    if (copy == 0)
        become_copy(), work(), _exit(0);
    int status = 0;
    waitpid(copy, &status, 0);
    return status;
}

template <typename Item>
void append(std::string &bytes, const Item *items, size_t count) {
    bytes.append(reinterpret_cast<const char *>(items), count * sizeof *items);
}

} // namespace

std::string probe(const std::vector<Trial> &trials, uint64_t patience) {
    const SharedFindings shared(trials.size());
    most_turns = patience;
    while (found->trials_done < trials.size()) {
        const int status = in_copy([&] { make_trials(trials); });
        if (found->trials_done == trials.size())
            break;
        const bool is_overdue = WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
        LoopEnd end = found->reads_in_turn ? LoopEnd::LEFT : LoopEnd::CRASHED;
        if (is_overdue)
            end = found->turns > TURNS_TO_SETTLE ? LoopEnd::TURNING : LoopEnd::LEFT;
        found->outcomes[found->trials_done++] = {end, found->turns};
        if (is_overdue) // the rest count as having left
            break;
    }
    std::string words;
    append(words, found->outcomes, trials.size());
    for (const Found::Reads *reads : {&found->in_loops, &found->on_leaving}) {
        append(words, &reads->count, 1);
        append(words, reads->all, reads->count);
    }
    return words;
}

void look_ahead(const std::vector<Trial> &trials, uint64_t patience) {
    const SharedFindings shared(trials.size());
    most_turns = patience;
    in_copy([&] { follow_series(trials); });
    const uint64_t *const cells = found->series;
    unit->waiting.series = {
        {cells, cells + found->series_length}, trials[0].later_bits, trials[1].later_bits, {}};
}

void follow_poll(uint64_t address, uint64_t size, Place place, bool is_update) {
    const bool is_own = address == trial->cells[0].address;
    if (seeks_next_poll) {
        const bool is_alike = place == unit->pause->place && size == trial->cells[0].size;
        if (is_own || is_update || !is_alike || !turn.reads.empty())
            end_trial(LoopEnd::LEFT);
        next_polled = address;
        return core->turns.leave(false); // each later trial begins here, with this load
    }
    if (is_own ? is_update != unit->waiting.polls_by_update : is_update)
        end_trial(LoopEnd::LEFT);
    const bool is_again = !turn.reads.empty() && turn.reads.back().address == address;
    const bool is_same_state =
        (is_own || is_again) && found->turns < TURNS_TO_SETTLE && has_same_state();
    if (is_own)
        begin_turn(is_same_state);
    else
        poll_elsewhere({address, size, true}, is_same_state);
}

void follow_read(uint64_t address, uint64_t size) { add_read({address, size, false}); }

} // namespace tmr
