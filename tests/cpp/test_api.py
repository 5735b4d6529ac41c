"""The C++ API makes the same calls, on the same actors, as the Python one."""

import re

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cpp.interpreted import essence, in_cpp
from tests.cpp.support import SAMPLES, line_of, manifest, orchestration
from tests.programs import WILD, arrays, as_orchestration, random_rows
from tests.support import Log, increment, pairs, zeros
from tmr_actors import CppOrchestration, run, run_explore
from tmr_orchestrations import Scenario, check, explore, size, why
from tmr_runtime import BuildError, Config, FatalError

SURFACE = SAMPLES / "surface.cpp"


def ints():
    return np.arange(1, 9, dtype=np.int32), zeros(dtype=np.int32)


@pytest.mark.usefixtures("each_compiler")
def test_the_whole_surface(tmp_path):
    log = Log()
    result = check(
        manifest(tmp_path, SURFACE, scalars=[0.5], assume={"x": 1}), clusters=3, log=log.logger
    )
    assert (result.error, result.findings, result.tasks) == (None, [], 11)
    mix, late, *_ = (event["call"] for event in log.all("task.submit"))
    assert mix["kernels"] == {"aic": "first", "aiv0": "second"}
    assert list(mix["scalars"]) == [1.5, -2, True, 2, 0.25, 7, 8, -1]
    assert (mix["block_num"], mix["sync_start"], mix["early_resolve"]) == (2, True, True)
    assert [a["kind"] for a in mix["args"]] == ["input", "no_dep", "inout"]
    assert late["args"][0]["tensor"] == "y"
    assert [event["task"] for event in log.all("task.skip")] == ["r1t1"]
    assert [edge["retains"] for edge in log.all("task.edge", pred="r1t0")] == [True, False, True]
    assert log.all("done", log_level="warning")[0]["site"] == line_of(SURFACE, "log")


def test_too_few_arguments_are_refused_before_the_entry_runs(tmp_path):
    error = check(manifest(tmp_path, SURFACE)).error
    assert error.code == 5
    assert "expects 3 tensors and scalars in all, and has 2" in str(error)


@settings(max_examples=40)
@given(st.integers(), st.sampled_from(["default", "device", "manual-v0"]), st.booleans())
def test_a_random_program_is_the_same_from_cpp_as_from_python(sources, seed, profile, timed):
    rows = random_rows(seed, hybrid=profile == "manual-v0", **WILD)
    options = {
        "config": Config.profile(profile, task_window=64),
        "schedule": None if timed else seed,
    }
    python = run(as_orchestration(rows), *(expected := arrays()), **options)
    with in_cpp(rows, sources / "program") as cpp:
        result = run(cpp, *(data := arrays()), log=(log := Log()).logger, **options)
    assert result.edges == python.edges
    assert list(map(essence, result.findings)) == list(map(essence, python.findings))
    assert (result.stats, np.array(data).tolist()) == (python.stats, np.array(expected).tolist())
    assert [int(event["event"]) for event in log.events if event.get("user")] == python.value


@pytest.mark.usefixtures("each_compiler")
def test_paged_attention_is_the_python_one_call_for_call(tmr):
    cpp, python = (
        tmr("check", name, "--case", "ragged", "--profile", "device", "--json").json
        for name in ("paged_attention_cpp", "paged_attention")
    )
    assert (cpp["ok"], cpp["verified"]) == (True, True)
    assert cpp == python


def test_it_really_stalls_and_really_deadlocks():
    tight = check("paged_attention_cpp", case="ragged", task_window=8)
    assert (tight.verified, tight.profile, tight.stats.rings[2].stalls > 0) == (
        True,
        "device",
        True,
    )
    stuck = check("paged_attention_cpp", task_window=4).error
    assert (stuck.code, re.fullmatch(r"orchestration.cpp:\d+", stuck.site) is not None) == (1, True)
    assert size("paged_attention_cpp").minimum == size("paged_attention", profile="device").minimum
    assert why("paged_attention_cpp", "r2t0", "r2t1").chain[0].reason == "creator of sij"


RACY = """
PTO2_SCOPE(PTO2ScopeMode::MANUAL) {
    CoreTaskArgs task; task.add_inout(y);
    rt_submit_aiv_task(0, task);
    rt_submit_aiv_task(0, task);
}"""


def test_witnesses_exploring_and_verification_work(tmp_path):
    cpp = CppOrchestration(orchestration(tmp_path, RACY), kernels={0: increment})
    done = run_explore(cpp, *ints(), runs=12, verify=lambda x, y: y[0] == 2)
    assert (done.findings[0].confirmed, len(done.outcomes), len(done.failures)) == (True, 2, 1)
    assert done.findings[0].seen.startswith("y[0] is 2 in submit order, 1 under")
    scenario = Scenario(cpp, ints)
    assert explore(scenario, runs=4, jobs=2) == explore(scenario, runs=4)


def test_scalars_reach_a_kernel_in_their_cpp_type_or_their_annotated_one(tmp_path):
    body = """CoreTaskArgs task;
    task.add_scalar(-3, 0.1, 2.5f, args.scalar(0), args.scalar(0), args.scalar(1), args.scalar(1));
    rt_submit_aiv_task(0, task);"""
    got = []

    def note(a, b: float, c, raw, gain: float, count: np.int32, other: "np.int8"):
        got.extend([a, b, c, raw, gain, count, other])

    run(CppOrchestration(orchestration(tmp_path, body), kernels=[note]), *ints(), 1.0, -2)
    assert got == [-3, 0.1, 2.5, 0x3F800000, 1.0, -2, -2]


def test_elements_are_copied_bit_for_bit(tmp_path):
    body = """set_tensor_data<uint32_t>(x, 1, at, 0x7fa00001);
    set_tensor_data(y, 1, at, get_tensor_data<uint32_t>(x, 1, at) >> 16);"""
    x, y = zeros(), zeros(dtype=ml_dtypes.bfloat16)
    run(CppOrchestration(orchestration(tmp_path, body)), x, y)
    assert (x.view(np.uint32)[0], y.view(np.uint16)[0]) == (0x7FA00001, 0x7FA0)


@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.zeros(2), "no float64"), ("text", "only arrays and numbers"), (1 << 64, "64 bits")],
)
def test_an_argument_that_the_device_could_not_take_is_named(value, cause):
    with pytest.raises(FatalError, match=cause):
        run(CppOrchestration(SURFACE), *ints(), value)


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize("call", ["get_tensor_data(y, 1, at", "set_tensor_data(y, 1, at, 5"])
def test_an_accessors_deps_wait_and_do_not_compile_under_host_build_graph(tmp_path, call):
    body = f"""PTO2TaskId writer;
    PTO2_SCOPE(PTO2ScopeMode::MANUAL) {{
        CoreTaskArgs task; task.add_inout(y); writer = rt_submit_aiv_task(0, task).task_id();
    }}
    {call}, &writer, 1);"""
    cpp = CppOrchestration(orchestration(tmp_path, body), kernels={0: increment})
    assert run(cpp, *ints()).findings == []
    with pytest.raises(BuildError, match=r"(?s)orch.cpp:8.*host_build_graph cannot wait for deps"):
        run(cpp, *ints(), config=Config(runtime="host_build_graph"))


def test_a_source_that_asks_for_the_spelling_of_the_count_finds_just_one(tmp_path):
    overloads = "\n".join(
        f"template <class S> auto count(S &s) -> decltype(s.{name}(2)) {{ s.{name}(2); }}"
        for name in ("set_block_num", "set_core_num")
    )
    body = "CoreTaskArgs task; count(task.launch_spec); rt_submit_aiv_task(0, task);"
    run(
        CppOrchestration(orchestration(tmp_path, body, overloads)),
        *ints(),
        log=(log := Log()).logger,
    )
    assert len(log.all("task.start")) == 2


def test_a_program_with_no_bodies_has_the_same_edges(tmp_path):
    source = orchestration(tmp_path, RACY.replace("PTO2ScopeMode::MANUAL", ""))
    assert pairs(run(CppOrchestration(source), *ints())) == {("r1t0", "r1t1")}
