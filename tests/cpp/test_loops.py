"""Hand-written loops on volatile memory: what each waits for, and which are no waits."""

import functools

import pytest

from tests.cpp import launching
from tests.cpp.launching import LAUNCHES, arrays, scalars
from tests.cpp.support import SAMPLES, cases_of, line_of
from tmr_actors import CppOrchestration, run
from tmr_runtime import FatalError
from tmr_runtime.record.token import Token

LOOPS = SAMPLES / "loops.cpp"
IN_ORDER = str(Token("order"))

task = functools.partial(launching.task, cases=cases_of(LOOPS), uses="www", unordered=True)
built = functools.cache(lambda: CppOrchestration(LAUNCHES, kernels=[LOOPS]))


def outcome(*tasks, schedule=IN_ORDER):
    return run(built(), *arrays(), *scalars(*tasks), schedule=schedule)


def both_ways(*tasks):
    """With the waiter last, so that it passes at once, and then first."""
    return outcome(*tasks), outcome(*tasks[::-1])


def deadlock(*tasks):
    with pytest.raises(FatalError, match="code 100") as raised:
        outcome(*tasks)
    return raised.value.message


@pytest.mark.parametrize("schedule", [None, IN_ORDER, 1])
def test_a_handshake_on_one_flag_orders_every_round(schedule):
    assert outcome(task("offer", 3), task("accept", 3), schedule=schedule).findings == []


@pytest.mark.parametrize(
    ("writer", "other", "waiter", "races"),
    [
        (2, task("add", 1), task("until_odd"), True),
        (1, task("add", 2), task("until_odd"), False),
        (1, task("add", 2), task("until_at_least", 3), False),
        (1, task("add", 2), task("until_at_least", 2), True),
        (1, task("add", 1, blocks=99), task("until_equal", 100), False),
    ],
)
def test_a_loop_needs_the_notifies_that_its_own_test_does(writer, other, waiter, races):
    for result in both_ways(task("write_and_add", writer), other, waiter):
        assert [finding.tensor for finding in result.findings] == ["x"] * races


def test_a_loop_for_both_of_two_cells_needs_each():
    for result in both_ways(task("write_and_set", 16), task("add", 1), task("until_both")):
        assert result.findings == []


@pytest.mark.parametrize(("wanted_twice", "races"), [(16, []), (-1, ["x"])])
def test_in_a_series_of_polls_each_cell_has_its_own_test(wanted_twice, races):
    senders = task("write_and_add_to_one", 16), task("add_to_each")
    for result in both_ways(*senders, task("until_each", wanted_twice)):
        assert [finding.tensor for finding in result.findings] == races


def test_a_loop_for_a_value_that_has_gone_by_is_code_100():
    message = deadlock(task("add", 1), task("add", 1), task("until_equal", 1))
    assert "fix      wait for y[0] >= 1 at" in message


@pytest.mark.parametrize("tries", [10, 50_000])
def test_a_loop_that_can_give_up_orders_nothing(tries):
    for result in both_ways(task("write_and_set"), task("until_tired", tries)):
        (finding,) = result.findings
        assert f"{line_of(LOOPS, 'gives_up')} can give up" in finding.why


def test_unless_it_then_traps():
    assert outcome(task("until_tired_then_trap", 500), task("write_and_set")).findings == []


@pytest.mark.parametrize("alone", [task("until_tired", 500), task("sum", 3_000_000)])
def test_a_loop_that_ends_by_itself_is_no_deadlock(alone):
    result = outcome(alone)
    assert (result.findings, "1 task observed" in result.verdict) == ([], True)


def test_one_that_counts_its_turns_and_is_not_seen_to_end_is_a_wait_and_says_so():
    result = outcome(task("write_and_set"), task("until_set_while_counting"))
    assert (result.findings, "gives up in the end" in result.verdict) == ([], True)


@pytest.mark.parametrize("loads", [5, 2000])
def test_a_loop_that_only_sums_a_cell_races_with_its_writer(loads):
    for result in both_ways(task("add", 1), task("sum", loads)):
        assert [finding.tensor for finding in result.findings] == ["y"]


def test_a_loop_that_stores_at_each_turn_lets_its_sender_run_but_orders_nothing():
    assert outcome(task("until_set_while_storing"), task("write_and_set")).findings


@pytest.mark.parametrize(("barrier", "blocks"), [("reversing_barrier", 4), ("testing_barrier", 2)])
def test_other_ways_to_write_a_barrier(barrier, blocks):
    meeting = functools.partial(task, barrier, blocks=blocks, sync_start=True)
    for schedule in None, 0, 1:
        assert outcome(meeting(), schedule=schedule).findings == []
    assert [f.tensor for f in outcome(meeting(2)).findings] == ["x"]


def test_a_plain_store_is_told_to_be_volatile():
    (finding,) = outcome(task("until_at_least", 1), task("write_and_store_plainly")).findings
    assert line_of(LOOPS, "plain_store") in finding.why
    assert "make it volatile" in finding.fix


@pytest.mark.parametrize(
    ("sender", "waiter", "marker"),
    [
        (task("many_flags", 300), task("until_at_least", 1), "many_stores"),
        (task("write_and_set"), task("peek_then_wait", 70), "vacuous"),
    ],
)
def test_a_race_names_the_line_that_is_past_its_limit(sender, waiter, marker):
    findings = outcome(sender, waiter).findings
    assert {f"{line_of(LOOPS, marker)} is past its limit" in f.why for f in findings} == {True}
