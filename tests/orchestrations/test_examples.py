import json

import numpy as np
import pytest

from tests.support import HAS_COMPILER, read_events
from tmr_actors import run, run_explore
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.examples.paged_attention import automatic, kernels, problem
from tmr_orchestrations.scenario import args_of, cases_of, config_of
from tmr_orchestrations.targets.scenarios import find_scenario
from tmr_orchestrations.verification import expected_for
from tmr_runtime import Arg, Config, TaskId

PROFILES = ["default", "device", "manual-v0"]
GALLERY = [name for name, module in EXAMPLES.items() if module.startswith("gallery")]
RUNNABLE = [name for name in EXAMPLES if HAS_COMPILER or not name.endswith("_cpp")]
ATTENTION = [name for name in RUNNABLE if "attention" in name]
SOUND = [
    (name, case)
    for name in RUNNABLE
    for case in cases_of(find_scenario(name))
    if case in ("small", "ragged", "default", "fixed")
]


def emulated(name, case, **options):
    scenario = find_scenario(name)
    args = args_of(scenario, case)
    return run(scenario.orchestration, *args, **options), args


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(("name", "case"), SOUND)
def test_every_sound_example_verifies_and_checks_clean(tmr, name, case, profile):
    answer = tmr("explore", name, "--case", case, "--profile", profile, "--runs", 2, "--json").json
    assert (answer["ok"], answer["verified"], len(answer["outcomes"])) == (True, True, 1)
    assert {finding["kind"] for finding in answer["findings"]} <= {"needs_declared_deps"}


@pytest.mark.parametrize(("case", "tasks"), [("small", 13), ("ragged", 68), ("medium", 4128)])
def test_paged_attention_has_the_devices_task_count(tmr, case, tasks):
    answer = tmr("run", "paged_attention", "--case", case, "--json").json
    assert (answer["verified"], answer["tasks"], answer["findings"]) == (True, tasks, None)


@pytest.mark.parametrize("name", ATTENTION)
def test_many_heads_rows_and_blocks(name):
    scenario = find_scenario(name)
    for shape in {"contexts": [3, 9] * 9, "heads": 130}, {"contexts": [4 * 70 + 1, 5], "heads": 2}:
        args = problem.make_args(head_dim=8, block_size=4, max_length=512, **shape)
        expected = expected_for(scenario, args)
        assert run(scenario.orchestration, *args).findings == []
        assert np.allclose(args[5], expected[5], atol=4e-3)


def test_breaking_a_kernel_fails_verification(tmr, monkeypatch):
    def forgets_to_rescale(mij, lij, oij, mi, li, oi, out, first, last):
        kernels.update(mij if first else mi.copy(), lij, oij, mi, li, oi, out, first, last)

    monkeypatch.setattr(automatic, "update", forgets_to_rescale)
    ran = tmr("run", "paged_attention")
    assert ran.status == 1
    assert "elements are wrong; the worst is out[0, " in ran.out


@pytest.mark.parametrize(
    "options", [["--case", "ragged", "--task-window", 8], ["--case", "medium", "--heap", "64KiB"]]
)
def test_small_rings_stall_and_still_verify(tmr, tmp_path, options):
    assert tmr("run", "paged_attention", *options, "--log", tmp_path / "log", "--json").json[
        "verified"
    ]
    assert any(event["event"] == "ring.stall" for event in read_events(tmp_path / "log"))


def test_ragged_verifies_under_50_seeds_and_live(tmr):
    answer = tmr(
        "explore",
        "paged_attention",
        "--case",
        "ragged",
        "--runs",
        50,
        "--schedule",
        "live",
        "--json",
    ).json
    assert (answer["ok"], answer["verified"], answer["outcomes"][0]["count"]) == (True, True, 50)


@pytest.mark.parametrize("profile", PROFILES)
def test_manual_paged_attention_equals_the_automatic_one_bit_for_bit(profile):
    _, auto = emulated("paged_attention", "ragged")
    _, manual = emulated(
        "paged_attention_manual_scope", "ragged", config=Config.profile(profile), schedule=1
    )
    assert auto[5].tobytes() == manual[5].tobytes()


def test_removing_any_explicit_dependency_is_reported_unless_harmless(monkeypatch):
    whole, _ = emulated("paged_attention_manual_scope", "ragged")
    add_dep, kinds = Arg.add_dep, []
    for doomed in range(len(whole.edges)):
        numbers = iter(range(len(whole.edges)))

        def all_but_one(args, *ids, doomed=doomed, numbers=numbers):
            return add_dep(args, *(task for task in ids if next(numbers) != doomed))

        monkeypatch.setattr(Arg, "add_dep", all_but_one)
        result, _ = emulated("paged_attention_manual_scope", "ragged")
        assert len(result.edges) == len(whole.edges) - 1
        kinds.append({finding.kind for finding in result.findings})
    # The last row's pin on its alloc is harmless: the ring never allocates again.
    assert kinds[-1] == set()
    assert (len(kinds), kinds.count({"unpinned_use"})) == (64, 3)
    assert sum(bool(found & {"raw", "waw"}) for found in kinds) == 60


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("loop_carried_war", "war"),
        ("stale_read", "raw"),
        ("lost_write", "waw"),
        ("missing_dep", "raw"),
        ("scope_escape", "scope_escape"),
        ("lane_handover", "block_conflict"),
    ],
)
def test_each_bug_is_found_and_its_witness_gives_the_wrong_value(tmr, name, kind):
    target = name, "--case", "buggy", "--profile", "device", "--json"
    ran = tmr("check", *target)
    (finding,) = ran.json["findings"]
    assert (ran.status, finding["kind"], finding["confirmed"]) == (1, kind, True)
    assert tmr("run", *target, "--schedule", finding["witness"]).json["verified"] is False


@pytest.mark.parametrize(
    ("name", "code", "fix"),
    [
        ("ring_deadlock", 2, "smaller scopes"),
        ("wide_barrier", 100, "no more blocks than there are cores"),
        ("circular_wait", 100, "remove the dependency"),
    ],
)
def test_the_gallerys_deadlocks_are_explained(tmr, name, code, fix):
    error = tmr("check", name, "--case", "buggy", "--json").json["error"]
    assert (error["code"], fix in error["message"]) == (code, True)


@pytest.mark.parametrize("clusters", [24, 36])
@pytest.mark.parametrize("runtime", ["tensormap_and_ringbuffer", "host_build_graph"])
def test_the_loop_carried_buffer_is_right_only_with_reader_tracking(runtime, clusters):
    scenario = find_scenario("loop_carried_war")
    args = args_of(scenario, "buggy")
    expected = expected_for(scenario, args)

    def check(*got):
        return all(np.allclose(*pair) for pair in zip(got, expected, strict=True))

    for tracking in True, False:
        config = Config(runtime=runtime, clusters=clusters, track_readers=tracking)
        done = run_explore(scenario.orchestration, *args, config=config, runs=25, verify=check)
        assert (not done.failures, len(done.outcomes) == 1) == (tracking, tracking)


def test_the_examples_give_the_devices_graphs(corpus):
    compared = 0
    for path in corpus.glob("device/*/deps.json"):
        name, _, case = path.parent.name.partition("-")
        if name not in EXAMPLES:
            continue
        theirs, case = json.loads(path.read_text()), case or "default"
        sizes = config_of(find_scenario(name), case)
        config = Config.profile(
            "device", task_window=sizes.task_window, heap=sizes.heap, dep_pool=sizes.dep_pool
        )
        result, _ = emulated(name, case, config=config)
        ours = {
            TaskId(ring, n).raw for ring, s in enumerate(result.stats.rings) for n in range(s.tasks)
        }
        edges = {(int(edge["pred"]), int(edge["succ"])) for edge in theirs["edges"]}
        assert ours == {int(task["task_id"]) for task in theirs["tasks"]} | {
            pred for pred, _ in edges
        }
        assert {(edge.pred.raw, edge.succ.raw) for edge in result.edges} == edges
        assert result.findings == []
        compared += 1
    assert compared == 8
