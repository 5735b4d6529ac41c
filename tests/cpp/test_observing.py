"""What a C++ kernel touches is seen exactly, and scalar code really runs."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cpp.launching import (
    arrays,
    checked,
    kernel_line,
    scalars,
    target,
    task,
    touched,
    with_kernels,
)
from tests.cpp.support import SAMPLES, manifest, orchestration
from tests.support import Log
from tmr_actors import run
from tmr_orchestrations import Scenario, check, explore, size, why
from tmr_runtime import FatalError, export

THREE = {2, 3, 4}
SEEN = {  # what each case reads of x, and writes of y
    "memcpy": ({4, 5, 6}, THREE),
    "std_copy": ({4, 5, 6}, THREE),
    "std_fill": (set(), THREE),
    "fill_bytes": (set(), THREE),
    "struct_copy": ({4, 5, 6}, THREE),
    "feeds_a_tile": ({4}, set(range(8))),
    "increment": ({0}, {3}),
}


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize("case", SEEN)
def test_scalar_code_is_seen_with_its_line(tmp_path, case):
    result, log = checked(tmp_path, task(case, 3))
    assert (touched(log, "x", "read"), touched(log, "y", "write")) == SEEN[case]
    assert result.verdict == "no races under device; 1 task observed, 0 declared"
    (event,) = log.all("task.observe")
    assert kernel_line(case) in {touch["line"] for touch in event["seen"]["touches"]}


@pytest.mark.parametrize(
    ("launch", "mode", "elements"),
    [
        (task("index_through_tile"), "write", {43}),
        (task("scatter", 3), "write", {4, 5, 6, 7}),
        (task("gather", 30), "read", set(range(8))),
        (task("put"), "write", set(range(8))),
        (task("count"), "atomic", {0}),
        (task("by_lane", mixed=True), "write", {0, 16, 32}),
    ],
)
def test_indices_and_lanes_pick_the_elements(tmp_path, launch, mode, elements):
    result, log = checked(tmp_path, launch)
    assert (touched(log, "y", mode), result.tasks_checked) == (
        elements,
        {"observed": 1, "declared": 0},
    )


@st.composite
def transfers(draw):
    """A family of like transfers, since neighbours are what gets merged."""
    by_columns, is_store = draw(st.booleans()), draw(st.booleans())
    outer = draw(st.lists(st.sampled_from([1, 1, 1, 2, 3]), min_size=3, max_size=3))
    runs, length, pitch = (
        draw(st.integers(1, 4)),
        draw(st.integers(1, 6)),
        draw(st.integers(-9, 24)),
    )
    strides = draw(st.lists(st.integers(0, 90), min_size=3, max_size=3))
    valid = [draw(st.sampled_from([n, n, n, 1, 0])) for n in (np.prod(outer) * runs, length)]
    inner = [(runs, pitch), (length, 1)][:: -1 if by_columns else 1]
    shape, strides = outer + [n for n, _ in inner], strides + [step for _, step in inner]
    first = draw(st.integers(-20, 500))
    apart = draw(st.sampled_from([0, length, -length, 2 * length, pitch, runs * pitch, 7]))
    offsets = [first + turn * apart for turn in range(draw(st.integers(1, 5)))]
    tail = *shape, *strides, *valid[:: -1 if by_columns else 1]
    return [[is_store, by_columns, offset, *tail] for offset in offsets]


def bytes_of(row):
    _, _, offset, *rest = row
    shape, strides, valid = rest[:5], rest[5:10], rest[10:]
    indices = itertools.product(*map(range, shape)) if all(valid) else ()
    return {2 * (offset + np.dot(index, strides)) + byte for index in indices for byte in (0, 1)}


@settings(max_examples=40)
@given(st.lists(transfers(), min_size=1, max_size=5), st.sampled_from(["uint8", "int16", "int64"]))
def test_rectangles_hold_exactly_the_bytes_that_were_moved(sources, families, dtype):
    rows, width, size = [row for rows in families for row in rows], np.dtype(dtype).itemsize, 1200
    body = "CoreTaskArgs task; task.add_input(x); task.add_inout(y); rt_submit_aiv_task(0, task);"
    plan = np.array(rows, np.int32)
    tensors = [
        {"name": "plan", "shape": list(plan.shape), "dtype": "int32", "values": plan.tolist()},
        {"name": "y", "shape": [size // width], "dtype": dtype},
    ]
    kernels, log = [{"id": 0, "source": str(SAMPLES / "rectangles.cpp")}], Log()
    source = orchestration(sources, body, name="once.cpp")
    assert not check(
        manifest(sources, source, tensors=tensors, kernels=kernels), log=log.logger
    ).error
    overruns = log.all("task.observe")[0]["seen"].get("overruns", ())
    for is_store, mode in enumerate(["read", "write"]):
        moved = set().union(*(bytes_of(row) for row in rows if row[0] == is_store))
        assert touched(log, "y", mode) == {byte // width for byte in moved if 0 <= byte < size}
        outside = [byte for byte in moved if not 0 <= byte < size]
        ends = [
            o[end] for o in overruns if o["mode"] == mode for end in ("first_byte", "last_byte")
        ]
        assert [f(ends, default=None) for f in (min, max)] == [
            f(outside, default=None) for f in (min, max)
        ]


def test_scalar_code_and_plain_transfers_compute_real_results():
    x, y = arrays()
    tasks = task("tile_copy", 4), task("increment", 1), task("count", blocks=3)
    result = run(with_kernels(), x, y, *scalars(*tasks))
    assert (result.findings, y[:9].tolist()) == ([], [11, 7, 7, 8, 9, 10, 11, 12, 0])


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16])
def test_short_floats_round_as_numpy_does(dtype):
    edges = [
        0,
        -0.0,
        1 + 2**-11,
        1 + 3 * 2**-11,
        1 + 2**-8,
        65519,
        65520,
        6e-8,
        2**-25,
        6.1e-5,
        np.inf,
    ]
    rng = np.random.default_rng(0)
    x = np.array([*edges, *rng.normal(size=53) * 10.0 ** rng.integers(-9, 6, 53)], np.float32)
    y = np.zeros(64, np.int32)
    run(with_kernels(), x.view(np.int32), y, *task("short_floats", int(dtype is np.float16)))
    with np.errstate(over="ignore"):
        assert y.tolist() == x.astype(dtype).astype(np.float32).view(np.int32).tolist()


def test_cpp_and_numpy_kernels_work_on_one_memory():
    def double(x, y, fresh, *_):
        y *= 2

    x, y = arrays()
    tasks = task("store_one"), task("nothing", kernel=1, uses="rwo"), task("increment")
    run(with_kernels(double), x, y, *scalars(*tasks))
    assert y[0] == 11


def test_arrays_that_share_memory_are_refused():
    x, _ = arrays()
    with pytest.raises(FatalError, match="share memory"):
        run(with_kernels(), x, x[8:], *task("store_one"))


def verify(x, y, *_):
    assert y[0] == 6


def make_args(tasks):
    return *arrays(), *scalars(*tasks)


def scenario(*tasks):
    return Scenario(with_kernels(), make_args, cases={"only": {"tasks": tasks}}, verify=verify)


def test_computed_results_are_verified_and_confirm_a_witness():
    result = check(scenario(task("store_one", unordered=True), task("increment", unordered=True)))
    assert [finding.confirmed for finding in result.findings] == [True, True]
    assert explore(scenario(task("store_one"), task("increment")), runs=4, jobs=2).verified


def test_results_that_nobody_computed_do_neither():
    result = explore(
        scenario(task("tile_sum", unordered=True), task("tile_sum", 4, unordered=True)), runs=3
    )
    assert (result.verified, result.failures, result.findings[0].confirmed) == (None, [], None)
    assert [(gap.cause, "y" in gap.why) for gap in result.incomplete] == [("not_verified", True)]
    x, y = arrays()
    run(with_kernels(), x, y, *task("tile_sum"))
    assert (y[:8].all(), y[8:].any()) == (True, False)


BUSY = (
    task("by_block", 1, blocks=3, unordered=True),
    task("tile_copy", 60, unordered=True),
    task("write_x", 3),
    task("scalar_fresh"),
    task("wait", kernel=0),
    task("nothing", kernel=1),
)


def told(result):
    return sorted(
        (f.kind, f.summary, f.first.line, f.second.line, f.basis, f.count) for f in result.findings
    )


def test_findings_are_the_same_under_every_schedule(tmp_path):
    path = target(tmp_path, *BUSY)
    usual = check(path)
    assert len(usual.findings) >= 5
    for schedule in 1, 2, 3, "live", usual.findings[0].witness or 4:
        assert told(check(path, schedule=schedule)) == told(usual)


def test_a_log_is_checked_again_without_the_sources(tmp_path):
    first = check(target(tmp_path, *BUSY), log=tmp_path / "log")
    for format in "perfetto", "deps", "swimlane", "html", "program":
        export(tmp_path / "log", format, tmp_path / format)
    again = check(tmp_path / "program")
    assert (told(again), again.stats, again.verdict) == (told(first), first.stats, first.verdict)
    assert set(again.not_checked) < set(first.not_checked)
    declared = check(target(tmp_path, *BUSY), declared=True)
    assert told(check(tmp_path / "program", declared=True)) == told(declared) != told(first)


def test_virtual_time_follows_the_bytes_that_were_touched(tmp_path):
    path = target(tmp_path, task("tile_copy"))
    assert [check(path, declared=d).stats.critical_path for d in (False, True)] == [1000, 1006]


def test_the_other_commands_go_by_what_was_observed(tmp_path):
    path = target(tmp_path, task("tile_sum", unordered=True), task("tile_sum", 8, unordered=True))
    assert (why(path, "r1t0", "r1t1").race, size(path).confirmed) == (None, True)
    assert why(path, "r1t0", "r1t1", declared=True).race.basis == "declared"


def test_each_source_is_reported_as_it_is_built(tmp_path):
    shown = []
    check(target(tmp_path, task("store_one")), building=lambda *counts: shown.append(counts))
    assert shown == [(1, 1)]
