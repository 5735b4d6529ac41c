"""The checker on what the actors recorded. Its rules have their own tests, with no event loop."""

from hypothesis import given
from hypothesis import strategies as st

from tests.playing import play
from tests.programs import WILD, random_rows
from tests.support import analyse, arg, manual, scope, task, tensor
from tmr_actors.analyses.why import explain_order

X = tensor("x")


def on_x(name, kind):
    return task(name, arg(kind, "x"))


@given(st.integers())
def test_findings_are_those_of_the_rules_alone_under_any_schedule(seed):
    rows = random_rows(seed, **WILD)
    for schedule in None, seed, "live":
        assert play(rows, schedule=schedule).findings == analyse(rows).findings


def test_back_pressure_orders_nothing():
    filler = [scope(task(f"f{n}")) for n in range(9)]
    played = play(X, manual(on_x("A", "inout")), *filler, manual(on_x("B", "inout")), task_window=4)
    assert played.races == {("A", "B")}


def test_a_failed_run_still_reports_what_it_saw():
    played = play(X, manual(*(on_x(name, "inout") for name in "ABCD")), task_window=4)
    assert (played.code, len(played.races)) == (1, 3)
    assert "before the run failed" in played.report.verdict


def test_why_sees_through_a_join():
    checked = analyse(X, *(on_x(f"R{n}", "input") for n in range(50)), on_x("W", "inout"))
    ((reason, step),) = explain_order(checked.recording, "R0", "W").chain
    assert (reason, step.name) == ("tensormap: write after read on x[0:8]", "W")
