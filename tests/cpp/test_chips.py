"""C++ on several chips, from a manifest."""

import json

import pytest

from tests.cpp.support import SAMPLES, cases_of, line_of, manifest
from tmr_actors.analyses.runner import in_new_trio
from tmr_actors.emulator import execute
from tmr_orchestrations import check, explore, run, size, why
from tmr_orchestrations.targets.loading import load
from tmr_orchestrations.targets.options import Options

KERNEL = SAMPLES / "rank_kernel.cpp"
NO_BARRIER, NO_FENCE, NO_WAIT = 1, 2, 3
ROW = {"shape": [16], "dtype": "int32"}
ARGS = [{"input": "x"}, {"inout": "y"}, {"inout": "inbox"}, {"inout": "arrived"}]


def ranks(folder, case, flaw=0, chips=2, launch=(), **keys):
    scalars = [cases_of(KERNEL)[case], "context", "rank", flaw]
    if case == "deferred":
        launch = {"entry": "then_take"}
    usual = {
        "chips": chips,
        "tensors": [ROW | {"name": "x", "values": 3}, ROW | {"name": "y", "values": 0}],
        "windows": [ROW | {"name": "inbox"}, ROW | {"name": "arrived"}],
        "kernels": [{"id": 0, "name": "work", "source": str(KERNEL)}],
        "launches": [{"args": ARGS, "scalars": scalars, **dict(launch)}],
    }
    return manifest(folder, SAMPLES / "ranks.cpp", **usual | keys)


@pytest.mark.parametrize(
    ("case", "value"),
    [(case, 3) for case in ("put", "get", "scalars", "asynchronous", "deferred", "broadcast")]
    + [("reduce", 6)],
)
def test_each_way_of_sending_gives_the_right_values_under_every_schedule(tmp_path, case, value):
    result = explore(target := ranks(tmp_path, case), runs=3)
    assert (result.status, result.findings, len(result.outcomes)) == ("passed", [], 1)
    ((program, settings),) = load(target, Options(None, None), check=False)
    arrays = in_new_trio(execute, program, settings).arrays
    assert [arrays[f"y@{chip}"].tolist() for chip in (0, 1)] == [[value] * 16] * 2


@pytest.mark.parametrize("case", ["put", "get", "asynchronous", "deferred", "broadcast"])
@pytest.mark.parametrize("flaw", [NO_BARRIER, NO_WAIT])
def test_data_that_a_signal_does_not_cover_is_an_error(tmp_path, case, flaw):
    result = check(ranks(tmp_path, case, flaw))
    assert result.status == "failed"
    assert any("inbox" in f.summary for f in result.findings if f.severity == "error")


def test_a_missing_fence_only_warns(tmp_path):
    result = check(ranks(tmp_path, "put", NO_FENCE))
    assert (result.status, [f.kind for f in result.findings]) == ("passed", ["missing_fence"])


def test_a_rank_that_is_never_launched_is_a_hang_with_the_line_of_the_wait(tmp_path):
    error = check(ranks(tmp_path, "put", launch={"chips": [0]})).error
    assert error.code == 100
    assert line_of(KERNEL, "wait") in str(error)


@pytest.mark.parametrize(
    ("case", "count", "entry", "code"),
    [
        ("null_condition", 1, "aicpu_orchestration_entry", 101),
        ("conditions", 64, "aicpu_orchestration_entry", 100),
        ("conditions", 65, "aicpu_orchestration_entry", 102),
        ("conditions", 1, "side_by_side", 102),
        ("conditions", 33, "in_two_blocks", 103),
    ],
)
def test_deferred_completion_has_the_devices_limits(tmp_path, case, count, entry, code):
    assert run(ranks(tmp_path, case, count, 1, {"entry": entry})).error.code == code


@pytest.mark.parametrize(
    ("case", "problem"), [("to_no_rank", "rank 2"), ("past_the_window", "window")]
)
def test_an_address_in_no_window_is_an_error_with_its_line(tmr, tmp_path, case, problem):
    ran = tmr("check", ranks(tmp_path, case))
    assert ran.status == 1
    assert problem in ran.out
    assert line_of(KERNEL, "copy") in ran.out


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"chips": 65}, "from 1 to 64 chips"),
        ({"launch": {"chips": [0, 2]}}, "there is no chip 2"),
        ({"launch": {"args": [{"inout": "outbox"}]}}, "no tensor or window named 'outbox'"),
        ({"launch": {"scalars": ["size"]}}, "one of context, rank, ranks"),
        ({"windows": [ROW | {"name": "x"}]}, "already a tensor or a window named 'x'"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_line(tmr, tmp_path, keys, problem):
    ran = tmr("check", ranks(tmp_path, "put", **keys))
    assert ran.status == 2
    assert problem in ran.err
    assert ran.err.partition("m.toml:")[2][0].isdigit()


def test_each_chip_has_its_share_of_the_result(tmr, tmp_path):
    target = ranks(tmp_path, "put", chips=3)
    whole = tmr("check", target, "--json").json
    assert [(each["chip"], each["tasks"]) for each in whole["chips"]] == [(0, 1), (1, 1), (2, 1)]
    assert (whole["tasks"], tmr("check", target, "--chip", 2, "--json").json["chip"]) == (3, 2)
    assert len(size(target).chips) == 3


def test_why_follows_a_signal_to_another_chip(tmp_path):
    assert "signals order each" in why(ranks(tmp_path, "deferred"), "r0t0", "l1r0t1").summary
    assert why(ranks(tmp_path, "deferred", NO_WAIT), "r0t0", "l1r0t1").race


@pytest.mark.parametrize("flaw", [0, NO_WAIT])
def test_an_exported_program_has_the_same_races(tmr, tmp_path, flaw):
    log, program = tmp_path / "log.jsonl", tmp_path / "program.jsonl"
    first = check(ranks(tmp_path, "deferred", flaw), log=log)
    assert tmr("export", log, "--format", "program", "-o", program).status == 0
    assert [f.summary for f in check(program).findings] == [f.summary for f in first.findings]
    assert bool(first.findings) == bool(flaw)


def test_the_devices_files_have_the_tasks_of_every_chip(tmr, tmp_path):
    log, deps = tmp_path / "log.jsonl", tmp_path / "deps.json"
    check(ranks(tmp_path, "deferred"), log=log)
    for kind, to in ("deps", deps), ("swimlane", tmp_path / "lanes"):
        assert tmr("export", log, "--format", kind, "-o", to).status == 0
    assert len({task["task_id"] for task in json.loads(deps.read_text())["tasks"]}) == 4
    assert check(deps).tasks == 4
