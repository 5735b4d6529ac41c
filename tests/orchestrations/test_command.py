import importlib.metadata
import json
import os
import pty
import shlex
import subprocess
import sys
import typing
from pathlib import Path

import pytest

from tests.support import HEADER, accessor, arg, manual, task, tensor, write_rows
from tmr_orchestrations.cli.app import Format
from tmr_orchestrations.cli.options import Profile, Runtime
from tmr_runtime.base import config
from tmr_runtime.exports.export import _EXPORTERS

TMR = sys.executable, "-m", "tmr_orchestrations"
SCENARIOS = """
import numpy as np
from tmr_orchestrations import Scenario
from tmr_runtime import Arg, Config, ScopeMode

def add(x, amount):
    print("noise")
    x += 1 / amount

async def twice(rt, x, amount):
    async with rt.scope(ScopeMode.MANUAL):
        for _ in range(2):
            await rt.submit_aiv_task(add, Arg().add_inout(x).add_scalar(amount))
    if amount < 0:
        raise KeyError("mine")

def is_two(x, amount):
    assert x[0] == 2

cases = {
    "one": {"amount": 1, "config": Config(clusters=2)},
    "zero": {"amount": 0},
    "negative": {"amount": -1},
    "typo": {"amuont": 1},
}
racy = Scenario(
    twice, lambda amount: (np.zeros(2), amount), cases=cases, verify=lambda *a: is_two(*a)
)
other = Scenario(twice, lambda: (np.zeros(2), 1))
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(SCENARIOS)
    return f"{tmp_path / 'mine.py'}"


def test_list(tmr):
    assert "small, ragged, medium, production" in tmr("list").out
    assert tmr("list", "--json").json["examples"]["stale_read"] == ["buggy", "fixed"]


def test_run_prints_statistics_and_says_that_races_were_not_checked(tmr):
    ran = tmr("run", "paged_attention", "--task-window", 8)
    assert (ran.status, ran.err) == (0, "")
    for words in (
        "critical path",
        "core use",
        "on task_window",
        "peak heap",
        "races were not checked",
    ):
        assert words in ran.out
    assert ran.out.splitlines()[-1].startswith("verified: paged_attention")


def test_json_is_all_that_goes_to_standard_output(tmr, mine):
    ran = tmr("check", f"{mine}:racy", "--json")
    assert (ran.status, ran.json["verified"], "noise" in ran.err) == (1, False, True)
    assert ran.json["findings"][0]["second"].items() >= {"task": "r1t1", "kernel": "add"}.items()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("zero", "add (r1t0), submitted at mine.py:13, raised ZeroDivisionError"),
        ("zero", "(at mine.py:8)"),
        ("negative", "KeyError: 'mine' (at mine.py:15)"),
    ],
)
def test_the_users_exceptions_get_a_place_and_no_traceback(tmr, mine, case, message):
    ran = tmr("run", f"{mine}:racy", "--case", case)
    assert (ran.status, message in ran.out, "Traceback" in ran.out + ran.err) == (1, True, False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["paged_atention"], "did you mean paged_attention?"),
        (["paged_attention", "--case", "huge"], "choose from small"),
        (["paged_attention", "--task-window", "6"], "power of two"),
        (["paged_attention", "--heap", "64KB"], "such as 4096, 64KiB"),
        (["paged_attention", "--heap", "1MiB,2MiB"], "one value or four"),
        (["paged_attention", "--schedule", "1:o:zzzz"], "damaged"),
        (["paged_attention", "--suppress", "absent.toml"], "absent.toml: No such file"),
        (["paged_attention", "--log", "absent/log"], "absent/log: No such file"),
        (["absent.py"], "no such file"),
        (["mine.py"], "mine.py:racy, mine.py:other"),
        (["mine.py:absent"], "no Scenario named 'absent'"),
        (["mine.py:racy", "--case", "typo"], "amuont"),
        (["mine.py:racy", "--log", "mine.py"], "would overwrite"),
        (["broken.py"], "NameError: name 'oops' is not defined (at broken.py:2)"),
        (["."], "Is a directory"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(tmr, mine, monkeypatch, words, message):
    monkeypatch.chdir(Path(mine).parent)
    Path("broken.py").write_text("\noops")
    ran = tmr("run", *words)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


def test_options_override_variables_which_override_the_file(tmr, tmp_path, monkeypatch):
    rows = [HEADER | {"config": {"task_window": 4}}, *(task(f"T{n}") for n in range(4))]
    path = write_rows(tmp_path / "p.jsonl", rows)
    assert tmr("run", path).status == 1
    monkeypatch.setenv("PTO2_RING_TASK_WINDOW", "8,4,4,4")
    assert tmr("run", path).status == 0
    assert tmr("run", path, "--task-window", "4,8,8,8").status == 1


def test_warnings_fail_only_under_strict(tmr):
    assert [tmr("check", "loop_carried_war", *strict).status for strict in ([], ["--strict"])] == [
        0,
        1,
    ]


def test_users_text_stays_text(tmr, tmp_path):
    names = ["[bold]x[/bold]", "\x1b[2Jgone", *(f"[red]{n}" for n in range(4))]
    rows = [HEADER, tensor("x"), *manual(*(task(name, arg("inout", "x")) for name in names))]
    for options in [], ["--all"]:
        page = tmr("check", write_rows(tmp_path / "p", rows), *options).out
        assert ("[bold]x[/bold]" in page, "\\x1b[2Jgone" in page, "\x1b" in page) == (
            True,
            True,
            False,
        )


def test_why(tmr, tmp_path):
    rows = [
        HEADER,
        tensor("x"),
        tensor("y"),
        task("A", arg("inout", "x")),
        task("B", arg("input", "x")),
        *manual(task("M", arg("inout", "x"))),
        accessor("get", "g", "y", deps=["B"]),
        task("C", arg("inout", "y")),
    ]
    path = write_rows(tmp_path / "p", rows)
    chain = tmr("why", path, "C", "r0t0", "--json").json["chain"]
    assert [(link["succ"], link["reason"]) for link in chain] == [
        ("B", "tensormap: read after write on x[0:8]"),
        ("g", "the accessor waits for it as a declared dependency"),
        ("C", "program order: the orchestration went on only after it"),
    ]
    assert "looked nothing up" in tmr("why", path, "A", "M").out
    assert "neither writes" in tmr("why", path, "M", "C").out
    assert tmr("why", path, "A", "Z").status == 2


def test_jobs_give_the_same_answer_even_with_lambdas(tmr, mine):
    one, two = (tmr("explore", f"{mine}:racy", "--runs", 8, "--jobs", n, "--json") for n in (1, 2))
    assert (one.status, one.json["runs"]) == (1, 8)
    assert one.json == two.json


needs_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@needs_full
@pytest.mark.parametrize("case", ["small", "ragged"])
def test_a_full_disk_under_the_log(tmr, case):
    ran = tmr("run", "paged_attention", "--case", case, "--log", "/dev/full")
    assert (ran.status, ran.err) == (2, "tmr: /dev/full: No space left on device\n")


def in_a_shell(words):
    return subprocess.run(f"{shlex.join(TMR)} {words}", shell=True, capture_output=True, text=True)


@needs_full
@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("list >/dev/full", 2, "tmr: cannot write the output: No space left on device\n"),
        ("--help >/dev/full", 2, "tmr: cannot write the output: No space left on device\n"),
        ("--version >/dev/full", 2, "tmr: cannot write the output: No space left on device\n"),
        ("check nope 2>/dev/full", 2, ""),
        ("check vector_example <&- >&- 2>&-", 0, ""),
    ],
)
def test_a_standard_stream_that_fails(words, status, said):
    ran = in_a_shell(words)
    assert (ran.returncode, ran.stderr) == (status, said)


@needs_full
def test_an_export_to_a_device(tmr, tmp_path):
    log = tmp_path / "log"
    tmr("run", "vector_example", "--log", log)
    full = tmr("export", log, "--format", "deps", "-o", "/dev/full")
    assert (full.status, full.err) == (2, "tmr: /dev/full: No space left on device\n")
    piped = in_a_shell(f"export {log} --format deps -o /dev/stdout")
    assert json.loads(piped.stdout)["tasks"]
    assert piped.stderr.startswith("wrote /dev/stdout")


@pytest.mark.parametrize("words", [["check", "stale_read"], ["--help"]])
def test_a_closed_pipe_ends_the_command_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([*TMR, *words], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, b"")


def test_size_warns_of_a_lifetime_bug_which_small_rings_would_expose(tmr):
    buggy, fixed = (tmr("size", "scope_escape", "--case", c, "--json") for c in ("buggy", "fixed"))
    assert (buggy.status, [f["kind"] for f in buggy.json["lifetimes"]]) == (0, ["scope_escape"])
    assert (fixed.status, fixed.json["lifetimes"]) == (0, [])
    strict = tmr("size", "scope_escape", "--strict")
    assert (strict.status, "warning: smaller rings reuse memory" in strict.out) == (1, True)


def test_a_terminal_gets_a_progress_bar():
    code = "from tmr_orchestrations.cli import main, terminal; terminal._QUIET_SECONDS = 0; main()"
    screen, terminal = pty.openpty()
    words = "explore", "vector_example", "--runs", "3", "--json"
    ran = subprocess.run(
        [sys.executable, "-c", code, *words],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env={"TERM": "xterm"},
    )
    assert json.loads(ran.stdout)["ok"]
    assert b"schedules" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


def test_help_and_the_plugin_import_nothing_heavy():
    code = (
        "import sys, tmr_orchestrations.cli, tmr_orchestrations.pytest_plugin;"
        "print({'numpy', 'trio', 'structlog', 'tmr_runtime'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout == b"set()\n"


def test_the_small_floats_are_imported_when_first_named():
    code = (
        "import sys, tmr_actors; from tmr_runtime import TensorCreateInfo as Info;"
        "Info([1], 'FLOAT16'); print('ml_dtypes' in sys.modules, Info([1], 'BFLOAT16').dtype)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False bfloat16\n"


def test_an_orchestration_that_exits_is_no_success(tmr, tmp_path):
    (tmp_path / "quits.py").write_text(
        "from tmr_orchestrations import Scenario\n"
        "async def quits(rt):\n    raise SystemExit(0)\n"
        "scenario = Scenario(quits, tuple)"
    )
    ran = tmr("check", tmp_path / "quits.py", "--json")
    assert (ran.status, ran.json["ok"], "quits.py:3" in ran.err) == (1, False, True)


def test_version(tmr):
    assert tmr("--version").out == f"tmr-emulator {importlib.metadata.version('tmr-emulator')}\n"


def test_the_choices_that_help_lists_without_importing_the_rules_are_the_rules_own():
    assert typing.get_args(Profile) == tuple(config.PROFILES)
    assert typing.get_args(Runtime) == tuple(config.VARIANTS)
    assert typing.get_args(Format) == tuple(_EXPORTERS)
