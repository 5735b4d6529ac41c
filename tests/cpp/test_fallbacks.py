"""No kernel goes on with a value that nobody computed, and none that is broken passes for clean."""

import pytest

from tests.cpp.launching import LAUNCHES, NO_SOURCE, checked, kernel_line, target, task, touched
from tests.cpp.support import ENTRY, line_of
from tmr_orchestrations import check
from tmr_runtime import IncompleteError, KernelError

STOPS = {
    "after arithmetic": ([task("index_after_sum", 4)], "index_after_sum", "a value from a tile"),
    "a tile's result": (
        [task("tile_sum"), task("index_from_y")],
        "index_from_y",
        "reads y[0], which",
    ),
    "no source's": (
        [task("nothing", kernel=NO_SOURCE), task("index_from_y")],
        "index_from_y",
        "y[0]",
    ),
    "a fallback's": ([task("give_up"), task("index_from_y")], "index_from_y", "reads y[0], which"),
    "a wait": ([task("tile_sum"), task("wait")], "wait", "it waits for y[0] >= 1, and nobody"),
    "another chip": ([task("other_chip")], None, "copies between chips"),
}


@pytest.mark.parametrize("name", STOPS)
def test_a_fallback_is_named_with_its_line_and_reason(tmp_path, name):
    tasks, marker, reason = STOPS[name]
    result, _ = checked(tmp_path, *tasks)
    assert (result.status, result.tasks_checked["declared"] > 0) == ("incomplete", True)
    gap = result.not_checked[-1]
    assert gap.startswith("what work really touches in 1 task")
    assert reason in gap
    assert not marker or f" at {kernel_line(marker)}: " in gap


@pytest.mark.parametrize(
    "tasks",
    [
        [task("index_after_sum", 3)],  # which it has set since
        [task("tile_sum", 1), task("index_from_y")],
        [task("tile_sum"), task("store_one"), task("index_from_y")],
        [task("put"), task("index_from_y")],
        [task("nothing", uses="rrr")],
        [task("put"), task("nothing"), task("index_from_y")],
    ],
)
def test_what_is_known_byte_for_byte_needs_no_fallback(tmp_path, tasks):
    assert checked(tmp_path, *tasks)[0].tasks_checked == {"observed": len(tasks), "declared": 0}


def test_a_task_that_falls_back_keeps_its_declared_regions(tmp_path):
    tasks = task("give_up", unordered=True), task("tile_sum", 40, unordered=True)
    assert [(f.kind, f.basis) for f in checked(tmp_path, *tasks)[0].findings] == [
        ("waw", "declared")
    ]


def test_and_answers_for_what_it_was_seen_to_do(tmp_path):
    (finding,) = checked(tmp_path, task("give_up", uses="rrw"))[0].findings
    assert (finding.kind, finding.second.region) == ("undeclared_write", "y[1]")


def test_the_orchestration_reads_what_a_kernel_computed_and_nothing_else(tmp_path):
    def logged(*tasks, **options):
        result, log = checked(tmp_path, *tasks, **options)
        return result.error or next(event["event"] for event in log.events if event.get("user"))

    assert logged(task("tile_copy", 2, logs_y=True)) == "3"
    assert logged(task("tile_sum", logs_y=True), assume={"y": 9}) == "9"
    error = logged(task("tile_sum", logs_y=True))
    assert type(error) is IncompleteError
    assert str(error).startswith(f"{line_of(LAUNCHES, 'get')}: ")
    assert "work (r1t0)" in str(error)


def test_a_known_predicate_decides(tmp_path):
    tasks = task("store_one", 1, if_y=True), task("store_one"), task("store_one", 2, if_y=True)
    result, log = checked(tmp_path, *tasks)
    assert (touched(log, "y", "write"), "assuming" in result.verdict) == ({0, 2}, False)


def test_an_unknown_predicate_runs_the_task_and_loses_its_results(tmp_path):
    result, log = checked(
        tmp_path, task("tile_sum"), task("store_one", 20, if_y=True), task("read_y", 20)
    )
    assert 20 in touched(log, "y", "write")
    assert result.verdict.endswith("2 tasks observed, 1 declared")
    logged = [gap["cause"] for gap in log.all("run.end")[0]["incomplete"]]
    assert logged == [gap.cause for gap in result.incomplete]
    assert logged == ["unknown_value", "guessed_predicate"]


WRITES = "{ **reinterpret_cast<int32_t **>(words[1]) = 1; }"
SOURCES = {
    f"{ENTRY} {{\n TSTORE_FP(words); }}": ("k.cpp:2: ", 0),
    f"#ifndef __CPU_SIM\n#error no\n#endif\n{ENTRY} {WRITES}": ("only with __CPU_SIM", 1),
    f"#ifndef __CPU_SIM\n#error no\n#endif\n{ENTRY} {{}}": ("__CPU_SIM", 0),
    "void other() {}": ('no extern "C" function named kernel_entry', 0),
    f"void absent(); {ENTRY} {{ absent(); }}": ("it uses absent(), which it does not define", 0),
    f"{ENTRY} {{ TADD(words, words); }}": ("TADD", 0),
}


@pytest.mark.parametrize("text", SOURCES, ids=range(len(SOURCES)))
def test_a_kernel_that_cannot_be_built_as_it_is_says_why(tmp_path, text):
    (tmp_path / "k.cpp").write_text(text.replace("TADD", "pto::TADD"))
    result = check(target(tmp_path, task("nothing"), source=tmp_path / "k.cpp"))
    gap, observed = SOURCES[text]
    assert (result.status, result.tasks_checked["observed"]) == ("incomplete", observed)
    assert gap in "\n".join(result.not_checked)


@pytest.mark.parametrize(
    ("macro", "severity"), [("__CPU_SIM", "warning"), ("__DAV_VEC__", "error")]
)
def test_blocks_that_conflict_only_on_a_simulators_branch_are_a_warning(tmp_path, macro, severity):
    (tmp_path / "k.cpp").write_text(f"#ifndef {macro}\n#error no\n#endif\n{ENTRY} {WRITES}")
    result = check(target(tmp_path, task("nothing", blocks=2), source=tmp_path / "k.cpp"))
    assert [(f.kind, f.severity) for f in result.findings] == [("block_conflict", severity)]


def test_a_manifests_macros_and_includes_reach_its_kernels(tmp_path):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/body.h").write_text("BODY")
    (tmp_path / "k.cpp").write_text(f"{ENTRY}\n#include <body.h>")
    keys = {"include": ["common"], "define": [f"BODY={WRITES}"]}
    result = check(target(tmp_path, task("nothing"), source=tmp_path / "k.cpp", **keys))
    assert result.tasks_checked == {"observed": 1, "declared": 0}


@pytest.mark.parametrize(
    ("launch", "marker", "words"),
    [
        (task("crash", 8, blocks=2), "crash", "crashed in block 0 at"),
        (task("endless", 1), "endless", "raise --time-limit"),
        (task("tile_copy", 1 << 50), "load", "near none of its tensors"),
        (task("wild"), None, "crashed"),
    ],
)
def test_a_kernel_that_crashes_or_loops_fails_the_run(tmp_path, launch, marker, words):
    result, _ = checked(tmp_path, task("write_x"), launch, time_limit=1)
    assert (result.ok, type(result.error)) == (False, KernelError)
    assert str(result.error).startswith(f"work (r1t1), submitted at {line_of(LAUNCHES, 'submit')}")
    assert words in str(result.error)
    assert not marker or kernel_line(marker) in str(result.error)
    assert "undeclared_write" in [finding.kind for finding in result.findings]
