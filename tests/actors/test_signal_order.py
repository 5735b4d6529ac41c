"""The checker against brute force over all interleavings of small programs with signals."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.signals import (
    CELLS,
    DATA,
    EXAMPLES,
    assert_none_is_missed,
    cell,
    counting,
    observed,
    programs,
    racing_pairs,
)
from tmr_orchestrations import check
from tmr_runtime.order.ancestors import Ordering
from tmr_runtime.order.signals import Notifies

anything = counting | st.tuples(
    st.sampled_from(["set", "set", "add", "==", "!=", "<"]), cell, st.integers(-1, 2)
)


def as_file(tasks, path):
    names = [*DATA, "cells"]
    rows = [{"op": "program", "version": 1}]
    rows += [
        {"op": "tensor", "name": name, "shape": [CELLS + 1], "dtype": "int32"} for name in names
    ]
    rows += [{"op": "scope_begin", "mode": "manual"}]
    for number, (deps, blocks) in enumerate(tasks):
        row = {"op": "task", "name": f"T{number}", "kernels": {"aiv0": f"k{number}"}}
        row |= {"args": [{"kind": "inout", "tensor": name} for name in names]}
        row |= {"deps": [f"T{n}" for n in deps], "block_num": len(blocks), "sync_start": True}
        parts = [part for unit, own in enumerate(blocks) for part in observed(unit, own)]
        rows.append(row | {"observed": parts})
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def pair_of(finding):
    return finding.first.name, finding.second.name


def finished_runs(tasks, folder):
    path = as_file(tasks, folder.getbasetemp() / "signals.jsonl")
    return [run for seed in (None, 1, 2) if not (run := check(path, schedule=seed)).error]


@settings(max_examples=EXAMPLES)
@given(programs(anything))
def test_no_race_is_missed_and_no_schedule_changes_that(tmp_path_factory, tasks):
    racing, runs = racing_pairs(tasks), finished_runs(tasks, tmp_path_factory)
    for run in runs:
        assert_none_is_missed(racing, set(map(pair_of, run.findings)))
        assert set(map(pair_of, run.findings)) == set(map(pair_of, runs[0].findings))


@settings(max_examples=EXAMPLES)
@given(programs(counting))
def test_with_counters_a_finding_is_real_or_says_that_it_is_in_doubt(tmp_path_factory, tasks):
    racing = racing_pairs(tasks)
    for run in finished_runs(tasks, tmp_path_factory):
        assert_none_is_missed(racing, set(map(pair_of, run.findings)))
        assert all(pair_of(f) in racing or "cannot be told" in f.why for f in run.findings)


def test_a_wait_that_either_of_two_notifies_can_end_says_so(tmp_path):
    first = [("write", "x"), ("add", 0, 1)]
    tasks = [([], [first]), ([], [[("add", 0, 1)]]), ([], [[(">=", 0, 1), ("read", "x")]])]
    (finding,) = check(as_file(tasks, tmp_path / "p")).findings
    assert "cannot be told which notify ends the wait for cells[0] >= 1" in finding.why


def test_two_counters_that_each_have_two_senders_order_every_round(tmp_path):
    def side(tensor, mode, sends, waits, lag):
        steps = [
            [(">=", waits, 2 * (n + lag)), (mode, tensor), ("add", sends, 1)] for n in range(5)
        ]
        return [], [[step for turn in steps for step in turn]]

    tasks = [side(name, "write", 0, 1, 0) for name in DATA]
    tasks += [side(name, "read", 1, 0, 1) for name in DATA]
    assert racing_pairs(tasks) == set()
    result = check(as_file(tasks, tmp_path / "p"))
    assert (result.error, result.findings) == (None, [])


def test_a_flag_that_is_lowered_and_raised_again_orders_every_round(tmp_path):
    writer = [("==", 0, 0), ("write", "x"), ("set", 0, 1)] * 4
    reader = [("==", 0, 1), ("read", "x"), ("set", 0, 0)] * 4
    result = check(as_file([([], [reader]), ([], [writer])], tmp_path / "p"))
    assert (result.error, result.findings) == (None, [])


@pytest.mark.parametrize("in_step", [True, False])
def test_the_work_on_a_stream_grows_with_its_length(tmp_path, monkeypatch, in_step):
    rounds, calls = 100, []
    for owner, name in (Notifies, "can_end"), (Ordering, "unordered"):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, real=real: calls.append(0) or real(*args))
    writer, reader = [], [(">=", 1, 0)] * 3 * rounds * (not in_step)
    for turn in range(rounds):
        writer += [(">=", 1, turn), ("write", "x")] * in_step + [("add", 0, 1)]
        reader += [(">=", 0, turn + 1), ("read", "x"), ("add", 1, 1)]
    result = check(as_file([([], [writer]), ([], [reader])], tmp_path / "p"))
    assert (result.error, result.findings) == (None, [])
    assert len(calls) < 20 * rounds


def test_a_write_that_waits_for_a_later_task_hides_no_race_of_that_task(tmp_path):
    tasks = [([], [[("write", "x")]]), ([0], [[(">=", 0, 1), ("write", "x")]])]
    tasks += [([], [[("read", "x"), ("add", 0, 1)]])]
    (finding,) = check(as_file(tasks, tmp_path / "p")).findings
    assert (finding.first.name, finding.second.name) == ("T0", "T2")
