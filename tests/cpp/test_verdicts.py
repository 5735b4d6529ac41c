"""A check that did not cover its whole program is incomplete, wherever its outcome is shown."""

import json
import resource
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.cpp import folders
from tests.cpp.launching import KERNEL, arrays, scalars, target, task, with_kernels
from tests.cpp.support import ENTRY, TENSORS, manifest, orchestration
from tmr_actors import run
from tmr_actors.cpp.build.compiler import Compiler
from tmr_actors.cpp.build.libraries import build
from tmr_orchestrations import UsageError, advise, check
from tmr_runtime import BuildError, export
from tmr_runtime.base.errors import CAUSES

Y = "(*reinterpret_cast<int32_t **>(words[1]))"
NO_VALUES = [{"name": name, "shape": [64], "dtype": "int32"} for name in "xy"]
UNVERIFIABLE = """\
from tests.cpp.launching import arrays, scalars, task, with_kernels
from tmr_orchestrations import Scenario
scenario = Scenario(with_kernels(), lambda: (*arrays(), *scalars(task("tile_sum"))), verify=print)
"""


def with_kernel(folder, text, *tasks, **keys):
    (folder / "k.cpp").write_text(text)
    return target(folder, *tasks or [task("nothing")], source=folder / "k.cpp", **keys)


def without_values(folder, *tasks):
    keys = {"tensors": NO_VALUES, "kernels": [{"id": 0, "name": "work", "source": str(KERNEL)}]}
    return manifest(folder, KERNEL.with_name("launches.cpp"), scalars=scalars(*tasks), **keys)


def waiting_for_no_source(folder):
    body = "CoreTaskArgs task; rt_submit_task({1, 0, INVALID_KERNEL_ID}, task);"
    wait = f"{ENTRY} {{ pto::SYNCALL<pto::SyncCoreType::Mix>(); }}"
    kernels = [{"id": 0, "source": str(written(folder / "k.cpp", wait))}]
    return manifest(folder, orchestration(folder, body), kernels=kernels)


def written(path, text):
    path.write_text(text)
    return path


UNASSEMBLED = {
    "golden.py": folders.GOLDEN.replace('2, "i4")\n', '1, "i4")\n'),
    "kernels/aiv/fill.cpp": None,
    "kernels/aiv/fill.pto": "",
}
EXAMPLES = {
    "not_compiled": lambda f: with_kernel(f, f"{ENTRY} {{ typo; }}"),
    "not_assembled": lambda f: folders.written(f / "built", folders.SOURCES, UNASSEMBLED),
    "no_body": lambda f: with_kernel(f, f"{ENTRY} {{\n#ifdef OFF\n{Y}[0] = 1;\n#endif\n}}"),
    "simulator_branch": lambda f: with_kernel(
        f, f"#ifndef __CPU_SIM\n#error no\n#endif\n{ENTRY} {{ {Y}[0] = 1; }}"
    ),
    "unknown_value": lambda f: target(f, task("tile_sum"), task("index_from_y")),
    "default_values": lambda f: without_values(f, task("index_from_y")),
    "guessed_predicate": lambda f: target(f, task("tile_sum"), task("nothing", if_y=True)),
    "other_chip": lambda f: target(f, task("other_chip")),
    "undecided_wait": waiting_for_no_source,
    "unseen_access": lambda f: with_kernel(
        f, f'#include <cstdio>\n{ENTRY} {{ snprintf((char *){Y}, 8, "%ld", words[3]); }}'
    ),
    "stopped": lambda f: manifest(f, orchestration(f, "while (get_tensor_data(x, 1, at)) {}")),
    "not_verified": lambda f: written(f / "it.py", UNVERIFIABLE),
    "no_tasks": lambda f: manifest(f, orchestration(f, 'LOG_ERROR("too small");')),
}


@pytest.mark.parametrize("cause", [cause for cause in CAUSES if cause != "out_of_time"])
def test_each_cause_makes_a_check_incomplete_until_it_is_accepted(tmp_path, tmr, cause):
    path, out = EXAMPLES[cause](tmp_path), {n: tmp_path / n for n in ("sarif", "junit", "log")}
    files = [word for name, file in out.items() for word in (f"--{name}", file)]
    ran = tmr("check", path, *files, "--write-suppressions", known := tmp_path / "known.toml")
    assert ran.status == (2 if cause == "not_compiled" else 1)
    assert ran.out.startswith("incomplete")
    assert (ran.out.count(f"incomplete[{cause}]"), "no races" in ran.out) == (1, False)

    (sarif,) = json.loads(out["sarif"].read_text())["runs"]
    assert {(r["ruleId"], r["level"]) for r in sarif["results"]} == {("incomplete_run", "error")}
    (junit,) = ElementTree.parse(out["junit"]).iter("testcase")
    assert junit[0].get("type") == "incomplete_run"
    export(out["log"], "html", tmp_path / "page")
    assert '"tone":"incomplete"' in (tmp_path / "page").read_text()
    export(out["log"], "program", tmp_path / "program")
    kept = [gap.cause for gap in check(tmp_path / "program").incomplete]
    assert (cause in kept) == (cause != "not_verified")  # a program file has no results

    accepted = tmr("check", path, "--suppress", known, "--json")
    assert (accepted.status, accepted.json["status"], accepted.json["incomplete"]) == (
        0,
        "passed",
        [],
    )
    assert cause in [gap["cause"] for gap in accepted.json["accepted"]]


@pytest.mark.parametrize(
    ("keys", "is_accepted"),
    [
        ('kernel = "wo*"', True),
        ('kernel = "other"', False),
        ('line = "kernel.cpp:*"', True),
        ('line = "kernel.cpp:1"', False),
        ('cause = "unknown_value"', True),
        ('cause = "not_compiled"\nkernel = "work"', False),
    ],
)
def test_an_entry_accepts_only_what_it_names(tmp_path, keys, is_accepted):
    text = f'version = 1\n[[suppress]]\nkind = "incomplete"\nreason = "why"\n{keys}'
    result = check(EXAMPLES["unknown_value"](tmp_path), suppress=written(tmp_path / "s", text))
    assert (result.ok, bool(result.unused_suppressions)) == (is_accepted, not is_accepted)


def test_declared_accepts_a_kernel_that_does_not_compile(tmp_path):
    assert check(EXAMPLES["not_compiled"](tmp_path), declared=True).ok


def test_the_rest_is_checked_beside_a_kernel_that_does_not_compile(tmp_path, tmr):
    tasks = [task("nothing", unordered=True)] * 2
    ran = tmr("check", with_kernel(tmp_path, f"{ENTRY} {{ typo; }}", *tasks), "--json")
    assert (ran.status, ran.json["status"], ran.json["findings"][0]["kind"]) == (2, "failed", "waw")


def test_an_assertion_fails_on_a_gap():
    result = run(with_kernels(), *arrays(), *scalars(task("tile_sum"), task("index_from_y")))
    with pytest.raises(AssertionError, match=r"incomplete\[unknown_value\]"):
        result.assert_clean()


def test_a_run_with_no_task_shows_what_was_logged(tmp_path):
    assert "too small" in check(EXAMPLES["no_tasks"](tmp_path)).incomplete[0].why


@pytest.mark.parametrize(
    "body", ["", "if (words[4] == 0) return; Y[0] = 1;", "for (int n = words[4]; n--;) Y[n] = 1;"]
)
def test_a_kernel_that_touches_nothing_is_observed_and_changes_nothing(tmp_path, body):
    text = f"{ENTRY} {{ {body.replace('Y', Y)} }}"
    result = check(with_kernel(tmp_path, text, task("nothing", logs_y=True)))
    assert (result.status, result.tasks_checked["observed"]) == ("passed", 1)


@pytest.mark.parametrize(
    ("tasks", "tensors"),
    [
        ([task("index_through_tile")], ["x"]),
        ([task("scatter")], ["x"]),
        ([task("tile_copy"), task("index_from_y")], ["x"]),
        ([task("nothing", if_y=True)], ["y"]),
        ([task("nothing", logs_y=True)], ["y"]),
        ([task("store_one"), task("index_from_y", if_y=True, logs_y=True)], []),
        ([task("tile_sum")], []),
        ([task("count"), task("wait")], []),
    ],
)
def test_zeros_that_only_stand_in_for_values_decide_nothing(tmp_path, tasks, tensors):
    gaps = check(without_values(tmp_path, *tasks)).incomplete
    assert [(gap.cause, gap.tensor) for gap in gaps] == [("default_values", n) for n in tensors]


def test_an_incomplete_run_gives_no_advice(tmp_path):
    result = advise(without_values(tmp_path, task("increment"), task("read_y")))
    assert (result.ok, result.advice, bool(result.withheld)) == (False, [], True)


def test_an_assumed_value_reaches_a_kernel(tmp_path):
    path = EXAMPLES["unknown_value"](tmp_path)
    assert check(path, assume={"y": 3}).ok
    assert [f.kind for f in check(path, assume={"y": 300}).findings] == ["out_of_bounds"]


def test_one_that_matches_nothing_is_refused(tmp_path):
    with pytest.raises(UsageError, match="z"):
        check(target(tmp_path, task("store_one")), assume={"z": 3})


def test_a_kernel_that_reads_an_argument_that_was_never_given(tmp_path):
    result = check(with_kernel(tmp_path, f"{ENTRY} {{ {Y}[words[6]] = 1; }}"))
    assert (result.status, [f.kind for f in result.findings]) == ("failed", ["missing_argument"])


@pytest.mark.parametrize(("first", "severity"), [(32, "error"), (25, "warning")])
def test_a_read_outside_the_views_is_an_error_unless_it_overhangs(tmp_path, first, severity):
    result = check(target(tmp_path, task("tile_copy", first, half_of_x=True)))
    assert [(f.kind, f.severity) for f in result.findings] == [("undeclared_read", severity)]


def test_the_dma_workspace_is_not_null(tmp_path):
    text = f'#include "intrinsic.h"\n{ENTRY} {{ if (get_dma_workspace(words, 0)) {Y}[64] = 1; }}'
    assert [f.kind for f in check(with_kernel(tmp_path, text)).findings] == ["out_of_bounds"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("task.set_task_timing_slot(16);", "from 0 to 15"),
        ("uint32_t two[] = {2, 4}, row[] = {1, 2}, flat[] = {2}, origin[] = {0, 0};"
         "x.reshape(two, 2).view(row, origin).reshape(flat, 1);", "contiguous"),
    ],
)  # fmt: skip
def test_what_the_device_refuses(tmp_path, body, words):
    source = orchestration(tmp_path, f"CoreTaskArgs task; {body} rt_submit_aiv_task(0, task);")
    assert words in str(check(manifest(tmp_path, source, tensors=TENSORS)).error)


def test_an_unlimited_stack_gives_no_false_races(tmp_path):
    if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
        pytest.skip("the stack's size has a hard limit")
    path = target(tmp_path, *(task("tile_sum", 16 * n, unordered=True) for n in range(3)))
    command = [sys.executable, "-m", "tmr_orchestrations", "check", path]
    shell = ["sh", "-c", 'ulimit -s unlimited; exec "$@"', "sh", *command]
    assert "no races" in subprocess.run(shell, capture_output=True, text=True, check=True).stdout


def test_a_full_disk_is_not_called_a_fault_of_the_kernel(tmp_path, monkeypatch):
    def with_no_room(self, *words, run=Compiler.run, **options):
        if "-S" in words and any(word.endswith("k.cpp") for word in words):
            words = *words[: words.index("-o")], "-o", "/dev/full"
        return run(self, *words, **options)

    monkeypatch.setattr(Compiler, "run", with_no_room)
    with pytest.raises(BuildError, match=r"(?s)could not be built.*No space left"):
        check(with_kernel(tmp_path, f"{ENTRY} {{ {Y}[1] = 1; }}"))


def test_compilers_for_two_machines_share_no_build(tmp_path, monkeypatch):
    real = shutil.which("g++") or shutil.which("clang++")
    script = '#!/bin/sh\ncase "$*" in -dumpmachine) echo $MACHINE;; *) exec {} "$@";; esac'
    written(tmp_path / "cxx", script.format(real))
    monkeypatch.setenv("CXX", str(tmp_path / "cxx"))
    monkeypatch.setenv("TMR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("tmr_actors.cpp.build.libraries.host", lambda *_: tmp_path)
    source, libraries = written(tmp_path / "empty.cpp", ""), set()
    for machine in "one", "other":
        monkeypatch.setenv("MACHINE", machine)
        (tmp_path / "cxx").chmod(0o755)
        (tmp_path / "cxx").touch()  # or else its answers are remembered
        libraries.add(build(source, [], []).library.name.partition("-")[0])
    assert len(libraries) == 2
