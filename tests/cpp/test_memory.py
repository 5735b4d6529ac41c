"""Raw pointers, buffers that are wrapped again, and values that nobody computed."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cpp.support import (
    ONE_TASK,
    SAMPLES,
    TENSORS,
    cases_of,
    line_of,
    manifest,
    orchestration,
    sample,
)
from tests.support import Log, increment, nothing, zeros
from tmr_actors import CppOrchestration, run
from tmr_orchestrations import Scenario, check
from tmr_runtime import BuildError, IncompleteError, export
from tmr_runtime.regions.region import strided
from tmr_runtime.tensors.tensor import Buffer

SOURCE = SAMPLES / "memory.cpp"


def checked(folder, case, **options):
    """The result, and the values that the orchestration showed."""
    log = Log()
    result = check(sample(folder, "memory.cpp", case), log=log.logger, **options)
    return result, [int(event["event"]) for event in log.events if event.get("user")]


def arguments(case):
    return np.arange(1, 9, dtype=np.int32), zeros(dtype=np.int32), cases_of(SOURCE)[case]


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize(
    ("case", "races"),
    [
        ("load", [("raw", "y[1]")]),
        ("store", [("waw", "y[1]")]),
        ("update", [("raw", "y[1]"), ("waw", "y[1]")]),
        ("memcpy", [("raw", "y[2:6]")]),
        ("copy", [("raw", "y[2:6]")]),
        ("fill", [("waw", "y[0:2]")]),
        ("struct", [("raw", "y[0:4]")]),
        ("atomic", [("raw", "y[0]")]),
    ],
)
def test_a_raw_pointer_waits_for_nothing(tmp_path, case, races):
    result, _ = checked(tmp_path, case, assume={"y": 1})
    assert [(finding.kind, finding.second.region) for finding in result.findings] == races
    for finding in result.findings:
        assert (finding.cause, finding.second.site) == ("raw_pointer", line_of(SOURCE, case))
        assert "_tensor_data in place of the pointer" in finding.fix


@pytest.mark.parametrize(("case", "shown"), [("beside", [0]), ("after_a_get", [1])])
def test_a_raw_read_that_is_ordered_or_elsewhere_is_no_race(tmp_path, case, shown):
    result, values = checked(tmp_path, case, assume={"y": 1})
    assert (result.ok, result.findings, values) == (True, [], shown)


@pytest.mark.usefixtures("each_compiler")
def test_raw_writes_reach_memory(tmp_path):
    assert checked(tmp_path, "round_trip")[1] == [5, 259]
    run(CppOrchestration(SOURCE, kernels={0: nothing}), *(given := arguments("round_trip")))
    assert given[1].tolist() == [0, 0, 0, 0, 1, 5, 259, 4]


def test_a_raw_read_really_sees_stale_data_and_a_spin_sees_it_change():
    cpp = CppOrchestration(SOURCE, kernels={0: increment})
    for schedule, value in (None, "0"), ("1:o:ejgp", "1"):
        run(cpp, *arguments("load"), schedule=schedule, log=(log := Log()).logger)
        assert len(log.all(value, user=True)) == 1
    assert [finding.kind for finding in run(cpp, *arguments("spin")).findings] == ["raw"]


WRAPPED = {
    "rewrapped": (1, []),
    "retyped": (1, []),
    "unscaled": (0, ["aliased_arrays"]),
    "interior": (0, ["aliased_arrays"]),
    "no_owner": (0, ["no_owner"]),
    "owner_kept": (1, []),
    "own_memory": (1, []),
}


@pytest.mark.parametrize("case", WRAPPED)
def test_a_buffer_is_its_address_to_the_device_and_its_bytes_to_the_checker(tmp_path, case):
    result, _ = checked(tmp_path, case)
    assert (result.stats.edges, [finding.cause for finding in result.findings]) == WRAPPED[case]


@pytest.mark.parametrize("case", [*WRAPPED, "memcpy", "fill", "predicate"])
def test_its_log_replays_without_the_source(tmp_path, case):
    first = check(sample(tmp_path, "memory.cpp", case), assume={"y": 1}, log=tmp_path / "log")
    for format in "perfetto", "swimlane", "html", "program":
        export(tmp_path / "log", format, tmp_path / format)
    again = check(tmp_path / "program")
    assert again.stats == first.stats
    assert [(f.summary, f.why) for f in again.findings] == [
        (f.summary, f.why) for f in first.findings
    ]


def test_a_kernel_sees_a_rewrapped_buffer_in_its_own_type():
    run(CppOrchestration(SOURCE, kernels=[nothing, increment]), *(given := arguments("retyped")))
    assert given[1].tolist() == [0x01010101] * 8


@given(
    st.sampled_from(["u1", "u2", "u8"]),
    st.sampled_from(["u1", "u4"]),
    st.integers(0, 9),
    st.lists(st.tuples(st.integers(1, 3), st.integers(1, 9)), min_size=1, max_size=2),
)
def test_a_rewrapped_view_is_checked_as_all_the_elements_that_hold_it(own, other, offset, axes):
    base = Buffer("base", (999,), np.dtype(own), 999)
    view = strided(2, *zip(*axes, strict=True))

    def elements(region):
        return {region.element(index) for index in np.ndindex(region.shape)}

    width, unit = np.dtype(other).itemsize, base.dtype.itemsize
    touched = {(offset + e * width + b) // unit for e in elements(view) for b in range(width)}
    _, region = base.rewrapped("view", offset, np.dtype(other)).in_base(view)
    assert touched <= elements(region)
    assert touched == elements(region) or width < unit


def test_an_unknown_value_is_never_answered(tmr, tmp_path):
    result, values = checked(tmp_path, "unknown")
    assert (type(result.error), result.tasks, values) == (IncompleteError, 1, [0])
    ran = tmr("check", sample(tmp_path, "memory.cpp", "unknown"))
    assert ran.status == 1
    assert f"does after {line_of(SOURCE, 'unknown')}\n" in ran.out
    assert "the orchestration reads y[0], which nobody computed" in ran.out
    assert "first (r0t0)" in ran.out
    assert "--assume y=VALUE" in ran.out
    assert "\nincomplete: nothing found so far under device before the run stopped" in ran.out


def test_a_race_on_an_unknown_value_is_still_found(tmp_path):
    result, values = checked(tmp_path, "load")
    assert (type(result.error), len(result.findings), values) == (IncompleteError, 1, [])


def test_an_assumed_value_is_used_only_where_it_is_needed_and_the_verdict_says_so(tmr, tmp_path):
    result, values = checked(tmp_path, "unknown", assume=["y=-0x10"])
    assert (result.ok, result.tasks, values) == (True, 2, [0, -16])
    assert result.verdict == "no races under device; assuming y = -16"
    path = sample(tmp_path, "memory.cpp", "unknown", assume={"y": 3})
    assert "assuming y = 3" in tmr("run", path).out
    assert "assuming y = 4" in tmr("check", path, "--assume", "y=4").out
    assert (
        "assuming"
        not in tmr("check", sample(tmp_path, "memory.cpp", "beside"), "--assume", "y=4").out
    )


@pytest.mark.parametrize("value", ["1.5", "3000000000"])
def test_an_assumed_value_must_fit(tmp_path, value):
    with pytest.raises(BuildError, match=f"cannot be assumed to hold {value}"):
        checked(tmp_path, "unknown", assume=[f"y={value}"])


@pytest.mark.parametrize(
    ("case", "shown"),
    [
        ("set_since", [6]),
        ("written_again", []),
        ("skipped", [0]),
        ("passed_on", []),
        ("output", []),
    ],
)
def test_what_is_known(tmp_path, case, shown):
    result, values = checked(tmp_path, case)
    assert (values, result.ok) == (shown, bool(shown))


def test_an_output_is_assumed_by_its_variables_name(tmp_path):
    assert checked(tmp_path, "output", assume={"count": 4})[1] == [4]


@pytest.mark.parametrize(("assume", "starts"), [({}, 2), ({"y": 4}, 2), ({"y": 3}, 1)])
def test_an_unknown_predicate_is_guessed_unless_its_operand_is_assumed(tmp_path, assume, starts):
    log = Log()
    result = check(sample(tmp_path, "memory.cpp", "predicate"), assume=assume, log=log.logger)
    assert [gap.cause for gap in result.incomplete] == ([] if assume else ["guessed_predicate"])
    assert (result.ok, len(log.all("task.start"))) == (bool(assume), starts)


def test_a_kernel_is_not_run_on_unknown_input_and_nothing_is_compared():
    cpp = CppOrchestration(SOURCE, kernels={1: lambda *_: 1 / 0})
    with pytest.raises(IncompleteError, match=r"reads x\[0\]"):
        run(cpp, *arguments("passed_on"))
    result = check(Scenario(cpp, lambda: arguments("rewrapped"), verify=lambda *_: False))
    assert (result.status, result.verified) == ("incomplete", None)
    assert [gap.cause for gap in result.incomplete] == ["not_verified"]
    assert "the results of 2 tasks" in "; ".join(result.not_checked)


def test_weights_and_outputs_cost_no_memory(tmp_path):
    body = """uint32_t huge[] = {1u << 27}, last[] = {(1u << 20) - 1, (1u << 16) - 1};
    TensorCreateInfo info(huge, 1); info.set_initial_value(2.0f);
    TaskOutputTensors made = alloc_tensors(info);
    always_assert(get_tensor_data<float>(made.get_ref(0), 1, last) == 2.0f);
    always_assert(get_tensor_data<float>(x, 2, last) == 0.5f);"""
    weights = {"name": "x", "shape": [1 << 20, 1 << 16], "dtype": "float32", "values": 0.5}
    source = orchestration(tmp_path, body + ONE_TASK)
    path = manifest(tmp_path, source, tensors=[weights, TENSORS[1]])
    tracemalloc.start()
    try:
        assert check(path, heap="1GiB").ok
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()
