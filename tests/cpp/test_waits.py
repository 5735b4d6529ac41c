"""C++ kernels that wait: signals, hand-written spins, barriers and pipes."""

import functools
import json

import pytest

from tests.cpp import launching
from tests.cpp.launching import LAUNCHES, NO_SOURCE, arrays, scalars
from tests.cpp.support import SAMPLES, cases_of, line_of
from tmr_actors import CppOrchestration, run
from tmr_orchestrations import check, explore
from tmr_runtime import Config, FatalError, export
from tmr_runtime.record.token import Token

WAITS = SAMPLES / "waits.cpp"
SCHEDULES = [None, 0, 3]

task = functools.partial(launching.task, cases=cases_of(WAITS), uses="www", unordered=True)


@functools.cache
def built(*others):
    return CppOrchestration(LAUNCHES, kernels=[WAITS, *others])


def outcome(*tasks, schedule=None, clusters=24, others=()):
    """The result, and then x and y."""
    data, config = arrays(), Config.profile("device", clusters=clusters)
    return run(built(*others), *data, *scalars(*tasks), schedule=schedule, config=config), *data


def kinds_under_each_schedule(*tasks):
    found = {
        frozenset((f.kind, f.tensor) for f in outcome(*tasks, schedule=schedule)[0].findings)
        for schedule in SCHEDULES
    }
    assert len(found) == 1
    return found.pop()


def deadlock(*tasks, **options):
    with pytest.raises(FatalError) as raised:
        outcome(*tasks, **options)
    assert raised.value.code == 100
    return raised.value.message


@pytest.mark.parametrize("sender", ["notify", "store"])
@pytest.mark.parametrize("waiter", ["wait", "test", "spin", "spin_until_equal"])
def test_each_kind_of_wait_orders_what_came_before_the_send(sender, waiter):
    for tasks in [task(waiter, 1), task(sender)], [task(sender), task(waiter, 1)]:
        result, _, _ = outcome(*tasks)
        assert (result.findings, "2 tasks observed" in result.verdict) == ([], True)


@pytest.mark.parametrize("name", ["mix-lane-handoff", "wait-on-dependent"])
def test_the_corpus_under_many_seeds(corpus, name):
    bug = json.loads((corpus / "cpp/expected.json").read_text())[name]["buggy"]
    fixed = explore(corpus / f"cpp/{name}/fixed.toml", runs=50)
    assert (fixed.ok, fixed.runs, fixed.findings) == (True, 50, [])
    buggy = explore(corpus / f"cpp/{name}/buggy.toml", runs=50)
    assert [f.kind for f in buggy.findings] == [wanted["kind"] for wanted in bug["findings"]]
    failures = [(failure.error.code, failure.count) for failure in buggy.failures]
    assert failures == ([(100, 52)] if bug["error"] else [])  # with the check and its witness


def test_with_either_compiler(each_compiler):
    assert outcome(task("store"), task("spin", 1))[0].findings == []


@pytest.mark.parametrize(("sender", "waiter"), [("notify_early", "wait"), ("store_early", "spin")])
def test_a_write_after_the_notify_races(sender, waiter):
    assert kinds_under_each_schedule(task(sender), task(waiter, 1)) == {("raw", "x")}


def test_and_the_fix_names_its_line():
    (finding,) = outcome(task("notify_early"), task("wait", 1))[0].findings
    assert finding.fix.startswith(f"move the write of x[0] at {line_of(WAITS, 'too_late')}")


@pytest.mark.parametrize("waiter", ["wait", "spin"])
def test_a_wait_that_another_notify_could_end_orders_nothing(waiter):
    assert kinds_under_each_schedule(task("notify"), task("set_five"), task(waiter, 1)) == {
        ("raw", "x"),
        ("waw", "y"),  # the cell itself: a set and an addition do not commute
    }


def test_a_volatile_load_that_is_no_wait_orders_nothing():
    assert kinds_under_each_schedule(task("notify"), task("peek")) == {("raw", "x")}
    assert kinds_under_each_schedule(task("store"), task("peek")) == {("raw", "y")}


def test_nor_does_a_loop_that_either_of_two_cells_can_end():
    (finding,) = outcome(task("spin_on_either"), task("notify", 16))[0].findings[-1:]
    assert (finding.tensor, "cannot be told" in finding.why) == ("x", True)


@pytest.mark.parametrize(("is_early", "found"), [(0, set()), (1, {("raw", "x")})])
def test_each_turn_of_a_loop_of_waits_needs_only_its_own_notify(is_early, found):
    assert kinds_under_each_schedule(task("rows_sent", is_early), task("rows_taken")) == found


@pytest.mark.parametrize("barrier", ["barrier", "counter", "slots"])
def test_a_barrier_orders_each_round_and_each_unit_keeps_its_own_state(barrier):
    assert kinds_under_each_schedule(task(barrier, blocks=4, sync_start=True)) == set()
    result, x, y = outcome(task(barrier, blocks=4))
    assert (x[12:16].tolist(), y[32:36].tolist()) == ([4, 1, 2, 3], [33, 41, 49, 57])
    assert [finding.kind for finding in result.findings] == ["needs_sync_start"]


@pytest.mark.parametrize("barrier", ["barrier", "counter", "slots"])
def test_and_one_that_is_left_out_is_missed(barrier):
    found = kinds_under_each_schedule(task(barrier, 2, blocks=4, sync_start=True))
    assert found == {("block_conflict", "x")}


@pytest.mark.parametrize("barrier", ["barrier", "counter", "slots"])
def test_barriers_with_nothing_between_them(barrier):
    meeting = task("back_to_back", cases_of(WAITS)[barrier], blocks=4, sync_start=True)
    assert kinds_under_each_schedule(meeting) == set()


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_lock_works_but_gives_no_order(schedule):
    result, x, _ = outcome(task("lock", blocks=3, sync_start=True), schedule=schedule)
    assert (x[0], result.findings[0].kind) == (4, "block_conflict")


def test_a_counter_that_is_not_added_to_atomically_is_found():
    try:
        findings = outcome(task("not_atomic", blocks=2, sync_start=True))[0].findings
    except FatalError as lost_update:
        findings = lost_update.findings
    assert ("block_conflict", "y") in {(finding.kind, finding.tensor) for finding in findings}


@pytest.mark.parametrize("barrier", ["barrier", "counter"])
def test_four_blocks_on_two_cores_are_code_100(barrier):
    assert "no core is free" in deadlock(task(barrier, blocks=4), clusters=1)


@pytest.mark.parametrize("waiter", ["wait", "spin"])
def test_a_wait_for_a_task_that_follows_it_is_code_100(waiter):
    message = deadlock(task(waiter, 1, unordered=False), task("notify", unordered=False))
    assert f"waits at {line_of(WAITS, waiter)} for y[0] " in message
    assert "pass the signal with add_no_dep" in message


def test_a_pipe_gives_each_lane_its_half_through_the_slots():
    assert kinds_under_each_schedule(task("pipe", 4, mixed=True)) == set()
    _, _, y = outcome(task("pipe", 4, mixed=True))
    assert y[32:40].tolist() == [1, 17, 33, 49, 9, 25, 41, 57]


def test_two_blocks_must_not_share_slots():
    found = outcome(task("pipe", 4, mixed=True, blocks=2))[0].findings
    assert [finding.kind for finding in found] == ["block_conflict"]


@pytest.mark.parametrize(("apart", "kinds"), [(16, []), (0, ["block_conflict"])])
def test_nor_must_two_pipes(apart, kinds):
    found = outcome(task("two_pipes", apart, mixed=True))[0].findings
    assert [finding.kind for finding in found] == kinds


@pytest.mark.parametrize(("pops", "marker"), [(1, "push"), (5, "pop")])
def test_a_pipe_blocks_when_it_is_full_or_empty(pops, marker):
    assert f"waits at {line_of(WAITS, marker)} for " in deadlock(task("pipe", pops, mixed=True))


def test_the_cube_waits_for_both_lanes_unless_the_pipe_is_unsplit():
    assert kinds_under_each_schedule(task("pipe_back", 2, mixed=True)) == set()
    assert "aiv1 has ended without sending it" in deadlock(task("pipe_back", 1, mixed=True))
    assert kinds_under_each_schedule(task("unsplit", 1, mixed=True)) == set()


@pytest.mark.parametrize("waiter", ["wait", "spin"])
@pytest.mark.parametrize(
    "sender", [task("lost", uses="rwr"), task("lost", kernel=NO_SOURCE, uses="rwr")]
)
def test_a_waiter_falls_back_with_its_sender(tmp_path, waiter, sender):
    result = check(launching.target(tmp_path, task(waiter, 1, uses="rrw"), sender, source=WAITS))
    assert (result.error, result.tasks_checked["declared"]) == (None, 2)
    assert [finding for finding in result.findings if finding.tensor == "y"] == []
    assert f"at {line_of(WAITS, waiter)}: it waits for " in "".join(result.not_checked)


def test_a_wait_for_a_value_that_has_gone_by_is_told_to_ask_for_at_least_that():
    message = deadlock(
        task("set_five", unordered=False), task("wait_until_equal", 1, unordered=False)
    )
    assert "fix      wait for y[0] >= 1 at" in message


@pytest.mark.parametrize("waiter", ["wait", "spin"])
def test_an_async_kernel_can_signal_a_cpp_one(waiter):
    async def send(x, y, fresh, *_, block):
        x[0] = 70
        block.notify(y, 0)

    tasks = task(waiter, 1), task("notify", kernel=1, uses="wwo")
    for order, schedule in (tasks, None), (tasks[::-1], str(Token("order"))):
        result, x, _ = outcome(*order, others=(send,), schedule=schedule)
        assert (result.findings, x[0]) == ([], 70)


@pytest.mark.parametrize(
    "tasks",
    [
        [task("spin", 1), task("store_early")],
        [task("counter", 2, blocks=4)],
        [task("pipe", 4, mixed=True)],
        [task("pipe", 5, mixed=True)],
        [task("spin", 2), task("store")],
    ],
)
def test_an_exported_program_checks_the_same(tmp_path, tasks):
    def gist(result):
        return result.error and result.error.code, [(f.kind, f.tensor) for f in result.findings]

    first = check(launching.target(tmp_path, *tasks, source=WAITS), log=tmp_path / "log")
    export(tmp_path / "log", "program", tmp_path / "program")
    again = check(tmp_path / "program")
    assert (gist(again), again.tasks_checked) == (gist(first), first.tasks_checked)
