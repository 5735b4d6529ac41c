"""What a release offers keeps working. Add to these lists; never take from them."""

import inspect
import re
from pathlib import Path

import pytest

import tmr_actors
import tmr_orchestrations
import tmr_runtime
from tests.support import read_events

NAMES = {
    tmr_runtime: "Arg Block Config ErrorCode FatalError Finding FindingWarning FormatError "
    "KernelError MixedKernels ScopeMode TaskId Tensor TensorCreateInfo export kernel "
    "Edge Exported RingStats Side Sizes Stats TensorMapStats "
    "BuildError CrashError IncompleteError RootCause Advice ManualPlan Gap",
    tmr_actors: "Exploration HostOrchestrator Orchestrator Result emulate explore run run_explore "
    "Failure Outcome Submitted CppOrchestration Host System",
    tmr_orchestrations: "Scenario "
    "CheckResult ExploreResult Link RunResult SizeResult UsageError WhyResult "
    "check explore list_examples run size why CppOrchestration "
    "Checked SuiteResult check_all find_targets project_defaults "
    "AdviceResult CompareResult Figures advise compare",
}
PARAMETERS = {
    tmr_actors.emulate: "orchestration args config schedule check suppress log time_limit",
    tmr_actors.explore: "orchestration args config runs seed verify suppress executor time_limit",
    tmr_runtime.Config: "track_readers manual_scope overlap runtime clusters task_window heap "
    "dep_pool tensormap_pool",
    tmr_runtime.TensorCreateInfo: "shape dtype initial_value manual_dep name",
    tmr_runtime.Arg: "block_num sync_start",
    tmr_runtime.MixedKernels: "aic aiv0 aiv1",
    tmr_runtime.kernel: "name cost footprint atomic",
    tmr_runtime.export: "log_path format out_path",
    tmr_orchestrations.Scenario: "orchestration make_args cases verify reference rtol atol config",
    tmr_actors.CppOrchestration: "source entry config_entry kernels declared include define assume "
    "max_calls time_limit",
    tmr_orchestrations.run: "target case profile options",
    tmr_orchestrations.check: "target case profile write_suppressions report sarif junit options",
    tmr_orchestrations.check_all: "targets case profile all_cases exclude jobs executor shard "
    "overrides sarif junit "
    "write_suppressions progress options",
    tmr_orchestrations.find_targets: "target exclude",
    tmr_orchestrations.project_defaults: "folder target",
    tmr_orchestrations.explore: "target case profile runs jobs seed progress options",
    tmr_orchestrations.size: "target case profile options",
    tmr_orchestrations.compare: "target other against case profile options",
    tmr_orchestrations.advise: "target case profile manual options",
    tmr_orchestrations.why: "target a b case profile options",
}
MEMBERS = {
    tmr_runtime.Arg: "add_input add_inout add_output add_no_dep add_scalar add_dep add_dep_wait "
    "set_dependencies set_predicate set_block_num set_require_sync_start set_allow_early_resolve "
    "reset",
    tmr_runtime.Block: "index count lane barrier notify wait push pop",
    tmr_runtime.Tensor: "shape dtype strides offset owner_task_id manual_dep view reshape "
    "transpose permute as_strided with_manual_dep",
    tmr_runtime.Finding: "kind severity summary tensor first second count cause why fix "
    "likely_tiles witness confirmed seen with_source basis",
    tmr_actors.Orchestrator: "scope submit_aic_task submit_aiv_task submit_task submit_dummy_task "
    "alloc_tensors get_tensor_data set_tensor_data available_cluster_count available_aiv_count "
    "report_fatal log",
    tmr_actors.Result: "findings silenced verdict edges assert_clean",
    tmr_actors.Exploration: "ok runs findings silenced verdict outcomes failures assert_clean",
}
SHARED_FLAGS = (
    "case profile runtime clusters task-window heap dep-pool tensormap-pool schedule suppress "
    "strict log json assume max-calls time-limit chip declared platform"
)
RUN = "ok profile tasks verified mismatch error findings schedule unkept_holds stats"
CHECK = f"{RUN} silenced unused_suppressions verdict not_checked failures assumptions tasks_checked"
CHECK += " root_causes"
COMMANDS = {
    "run": ("", RUN),
    "check": (
        "all all-cases exclude jobs sarif junit write-suppressions report shard time-budget watch",
        CHECK,
    ),
    "explore": ("runs jobs seed all", f"{CHECK} runs outcomes"),
    "size": ("", f"{RUN} minimum no_stall set_by any_heap_from confirmed lifetimes"),
    "advise": ("manual all", f"{RUN} advice plan withheld warning"),
    "compare": (
        "against all",
        "ok a b edges_added edges_removed by_hazard by_kernels findings_added findings_removed "
        "rejected",
    ),
    "why": ("", "ok profile error first second ordered chain race"),
}


@pytest.mark.parametrize("package", NAMES)
def test_each_package_exports_exactly_its_names_and_the_reference_has_them(package):
    reference = (Path(__file__).parents[2] / "docs/reference.md").read_text()
    assert sorted(package.__all__) == sorted(NAMES[package].split())
    for name in package.__all__:
        assert getattr(package, name)
        assert re.search(rf"`(await )?{name}\b", reference), name


@pytest.mark.parametrize("function", PARAMETERS)
def test_parameters(function):
    promised = PARAMETERS[function].split()
    assert [name for name in inspect.signature(function).parameters if name in promised] == promised


@pytest.mark.parametrize("kind", MEMBERS)
def test_members(kind):
    assert set(MEMBERS[kind].split()) <= set(dir(kind))


@pytest.mark.parametrize("command", COMMANDS)
def test_flags_and_json_fields(tmr, command):
    flags, fields = COMMANDS[command]
    offered = re.findall(r"--([\w-]+)", tmr(command, "--help").out)
    assert set(f"{SHARED_FLAGS} {flags}".split()) <= set(offered)
    more = {"why": ["r1t0", "h0"], "compare": ["--against", "device"]}.get(command, [])
    assert set(fields.split()) <= tmr(command, "stale_read", *more, "--json").json.keys()


def test_log_events_keep_their_fields(tmr, tmp_path):
    stored = Path(__file__).parent / "version1"
    tmr("check", stored / "program.jsonl", "--log", tmp_path / "log")
    then, now = (
        {(event["event"], field) for event in read_events(log) for field in event}
        for log in (stored / "log.jsonl", tmp_path / "log")
    )
    assert then <= now
