"""A recorded graph is one task to the outside, and its inner tasks are checked."""

import numpy as np
import pytest

from tests.cpp.support import SAMPLES, cases_of, sample
from tests.support import fill, increment, read_events, zeros
from tmr_actors import CppOrchestration, run, run_explore
from tmr_orchestrations import check, size
from tmr_runtime import BuildError, Config, export

SOURCE = SAMPLES / "graphs.cpp"
HOST = Config.profile("device", runtime="host_build_graph")


def graphs(folder, case):
    return sample(folder, "graphs.cpp", case, config={"runtime": "host_build_graph"})


def arguments(case):
    return zeros(dtype=np.int32), zeros(dtype=np.int32), cases_of(SOURCE)[case]


@pytest.mark.usefixtures("each_compiler")
def test_its_boundary_orders_it_even_if_its_body_is_manual():
    cpp = CppOrchestration(SOURCE, kernels=[increment, increment])
    done = run_explore(
        cpp, *arguments("chain"), config=HOST, runs=8, verify=lambda x, y, _: y[0] == 24
    )
    assert (done.ok, done.findings, len(done.outcomes)) == (True, [], 1)


def test_its_inner_tasks_take_no_slots(tmp_path):
    path = graphs(tmp_path, "chain")
    result = check(path, task_window=8)
    assert (result.ok, result.tasks, result.stats.rings[0].peak_slots) == (True, 27, 5)
    assert check(path, task_window=4).error.code == 3
    sizes = size(path)
    assert (sizes.minimum.task_window[0], sizes.confirmed) == (8, True)


def test_a_race_inside_it(tmp_path):
    (finding,) = check(graphs(tmp_path, "inner_race")).findings
    assert (finding.kind, finding.cause, finding.second.kernel) == ("waw", "manual_scope", "second")


def test_a_race_that_its_boundary_hides(tmp_path):
    findings = check(graphs(tmp_path, "false_boundary")).findings
    assert {finding.cause for finding in findings} == {"graph_boundary"}
    assert "with add_inout to both" in findings[0].fix


def test_a_replayed_task_is_called_from_the_submit_that_replays_it(tmp_path):
    check(graphs(tmp_path, "chain"), log=tmp_path / "log")
    calls = [
        event["call"]
        for event in read_events(tmp_path / "log")
        if "kernel" in event and "call" in event
    ]
    recorded, replayed = [c["callers"] for c in calls if c.get("kernels") == {"aiv0": "second"}][:2]
    lines = [int(callers[-1].rpartition(":")[2]) for callers in (recorded, replayed)]
    assert (len(replayed), replayed[0], lines[1] - lines[0]) == (2, recorded[0], 1)


@pytest.mark.usefixtures("each_compiler")
def test_a_replay_renews_views_and_forwarded_scalars_but_not_derived_ones(capfd):
    def add(made, half, derived):
        half += made[:2] + derived

    x, y, case = arguments("replay")
    assert (
        run(CppOrchestration(SOURCE, kernels=[fill, add]), x, y, case, config=HOST).findings == []
    )
    assert (y.tolist(), x.tolist()) == ([31, 31, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 32, 32, 0, 0])
    assert capfd.readouterr().err == "recording\n"


def test_each_configuration_is_a_definition_of_its_own(tmp_path):
    assert check(graphs(tmp_path, "by_config")).tasks == 3 + 4


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("nested", "inside another"),
        ("new_boundary", "not create-infos"),
        ("too_large", "1,024"),
        ("too_many", "16"),
    ],
)
def test_its_limits(tmp_path, case, cause):
    error = check(graphs(tmp_path, case)).error
    assert (error.code, cause in error.message) == (5, True)


def test_the_other_runtime_lacks_them_and_says_which_has_them(tmp_path):
    with pytest.raises(BuildError, match="needs --runtime host_build_graph"):
        check(sample(tmp_path, "graphs.cpp", "chain"))


@pytest.mark.parametrize("case", ["chain", "false_boundary", "replay"])
def test_its_log_replays_without_the_source(tmp_path, case):
    first = check(graphs(tmp_path, case), log=tmp_path / "log")
    for format in "perfetto", "swimlane", "html", "program":
        export(tmp_path / "log", format, tmp_path / format)
    again = check(tmp_path / "program")
    assert again.stats == first.stats
    assert [f.summary for f in again.findings] == [f.summary for f in first.findings]
    assert check(tmp_path / "program", runtime="tensormap_and_ringbuffer").error.code == 5


def test_a_replay_follows_the_tensor_that_a_view_was_taken_from():
    x, y, case = arguments("nested_views")
    run(CppOrchestration(SOURCE, kernels=[increment, increment]), x, y, case, config=HOST)
    assert (x.tolist(), y.any()) == ([0] * 4 + [2] * 4, False)
