"""Tasks that could not be observed neither pass in silence nor raise false alarms."""

import pytest

from tests.cpp.launching import NO_SOURCE, arrays, scalars, target, task, with_kernels
from tmr_actors import run
from tmr_orchestrations import check
from tmr_runtime import FindingWarning, KernelError, export

DISJOINT = [task("tile_sum", 8 * n, unordered=True) for n in range(4)]


@pytest.mark.parametrize("schedule", [None, 1, 2])
def test_the_tasks_before_a_rejected_submit_are_still_observed(tmp_path, schedule):
    path = target(tmp_path, *DISJOINT, DISJOINT[0], task("nothing", blocks=0))
    result = check(path, schedule=schedule, log=tmp_path / "log")
    assert (result.error.code, result.tasks_checked) == (5, {"observed": 5, "declared": 0})
    assert [(f.kind, f.count, f.basis) for f in result.findings] == [("waw", 1, "observed")]
    export(tmp_path / "log", "program", tmp_path / "program")
    assert check(tmp_path / "program").tasks_checked == result.tasks_checked


def test_the_tasks_that_a_crash_cuts_off_are_not_judged_by_their_arguments(tmp_path):
    result = check(target(tmp_path, DISJOINT[0], task("crash", unordered=True), *DISJOINT[1:]))
    assert (type(result.error), result.findings) == (KernelError, [])
    assert result.tasks_checked["declared"] == 0
    assert "the run ended first" in result.not_checked[-1]


def test_a_crash_does_not_take_the_place_of_an_earlier_rejection(tmp_path):
    path = target(tmp_path, *DISJOINT, task("crash"), task("nothing", blocks=0))
    assert check(path).error.code == 5


def test_what_a_cut_off_task_would_have_written_is_not_called_unwritten(tmp_path):
    reader = task("nothing", kernel=NO_SOURCE, uses="rwr")
    result = check(target(tmp_path, task("crash"), reader))
    assert (type(result.error), result.findings) == (KernelError, [])
    assert result.verdict.endswith("0 tasks observed, 1 declared")
    assert "what work really touches in 1 task: the run ended first" in result.not_checked


def test_a_kernel_with_no_source_is_a_warning_and_fails_a_strict_check(tmp_path):
    path = target(tmp_path, task("store_one", kernel=NO_SOURCE))
    lenient, strict = check(path), check(path, strict=True)
    (warning,) = lenient.warnings
    assert (lenient.ok, strict.ok, "no source" in warning) == (True, False, True)


def test_so_it_fails_a_strict_assertion():
    result = run(with_kernels(), *arrays(), *scalars(task("nothing", kernel=NO_SOURCE)))
    with pytest.warns(FindingWarning, match="kernel1 was not run"):
        result.assert_clean()
    with pytest.raises(AssertionError, match="1 kernel not run"):
        result.assert_clean(strict=True)


def test_a_kernel_that_stops_at_an_unknown_value_is_declared_and_incomplete(tmp_path):
    result = check(target(tmp_path, task("index_after_sum", 4)))
    assert (result.status, result.tasks_checked["declared"]) == ("incomplete", 1)
