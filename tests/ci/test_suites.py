import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ci.support import RACY, program, write
from tmr_orchestrations import UsageError, check_all, find_targets
from tmr_orchestrations.examples.gallery.stale_read import scenario

NEIGHBOURLY = """
from helper import act
from tmr_orchestrations import Scenario

async def orchestration(rt):
    act()

scenario = Scenario(orchestration, tuple)
"""
SCENES = """
from simpler_setup import SceneTestCase, scene_test

@scene_test(level=2, runtime="tensormap_and_ringbuffer")
class TestA(SceneTestCase):
    CASES = [{"name": "small"}, {"name": "large", "manual": True}]

@scene_test(level=2, runtime="tensormap_and_ringbuffer")
class TestB(SceneTestCase):
    CASES = []
"""


def rows(ran):
    return [(c["target"], c["case"], c["status"]) for c in ran.json["checks"]]


def test_a_folder_gives_its_targets_and_nothing_else():
    targets = {
        "a/broken.toml": "tensors = [",
        "a/deps.json": "",
        "a/graph.json": '{"tasks": [{"task_id": 0, "args": []}]}',
        "a/racy.py": RACY,
        "b/program.jsonl": program(),
        "b/test_scenes.py": SCENES,
    }
    others = {
        "built/kernel_config.py": "",
        "built/inner.py": RACY,
        "known.toml": "version = 1\n[[suppress]]",
        "pyproject.toml": 'source = "a.cpp"',
        "result.json": '{"ok": true, "tasks": 2}',
        "run.jsonl": '{"event": "task.submit", "call": {"op": "task"}}',
        "test_it.py": "import tmr_orchestrations\ndef test():\n    s = Scenario(f, g)",
        ".hidden/racy.py": RACY,
        "venv/pyvenv.cfg": "",
        "venv/lib/racy.py": RACY,
    }
    for name, text in (targets | others).items():
        write(name, text)
    assert find_targets(".") == [*targets, "built"]
    assert find_targets(".", ["a/*.json", "b*"]) == ["a/racy.py"]
    assert find_targets("built") == ["built"]
    with pytest.raises(UsageError, match="venv holds no manifest"):
        find_targets("venv")


def test_each_target_has_its_own_modules_and_its_own_crash(tmr, capfd):
    helpers = {
        "a": "import os\ndef act(): os._exit(0)",
        "b": "class Mine(Exception): pass\ndef act(): raise Mine('of b')",
        "c": "def act(): print('noise')",
    }
    for folder, text in helpers.items():
        write(f"{folder}/helper.py", text)
        write(f"{folder}/it.py", NEIGHBOURLY)
    ran = tmr("check", ".", "--jobs", 2, "--json")
    counts = {"passed": 0, "failed": 1, "incomplete": 1, "not_checked": 1}  # c submits no task
    assert (ran.status, ran.json["counts"]) == (2, counts)
    died, raised, _ = (checked["error"] for checked in ran.json["checks"])
    assert died["message"] == "Python ended before the check did (status 0)"
    assert raised == {"code": None, "name": "Mine", "message": "Mine: of b"}
    assert capfd.readouterr() == ("", "noise\n")


def test_a_stopped_command_stops_its_checks():
    stuck = "import os, signal\ndef act():\n    print(os.getpid(), flush=True)\n    signal.pause()"
    write("helper.py", stuck)
    write("it.py", NEIGHBOURLY.replace("from helper import act", "from helper import act; act()"))
    command = [sys.executable, "-m", "tmr_orchestrations", "check", "."]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        child = int(process.stderr.readline())
        process.terminate()
        assert process.stderr.read() == "tmr: interrupted\n"
    assert process.returncode == 128 + signal.SIGTERM
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


@pytest.mark.usefixtures("one_process")
class TestInOneProcess:
    def test_the_worst_check_gives_the_status(self, tmr):
        clean, racy = write("a.jsonl", program(tasks=1)), write("b.jsonl", program())
        Path("empty").mkdir()
        lists = ["vector_example"], [racy], ["missing.toml", racy], ["empty"]
        assert [tmr("check", *others, clean).status for others in lists] == [0, 1, 2, 2]
        out = tmr("check", "missing.toml", racy, clean, f"./{clean}").out
        assert "== b.jsonl\n\nerror[" in out
        assert "in 1: paths that other inputs would take" in out
        assert out.endswith("\n3 checks: 1 passed, 1 failed, 1 not checked\n")

    def test_every_scenario_and_case_of_a_file(self, tmr):
        write("two.py", RACY + "other = Scenario(orchestration, lambda: [np.zeros(4), True])")
        assert rows(tmr("check", "two.py", "--all-cases", "--json")) == [
            ("two.py:scenario", "buggy", "failed"),
            ("two.py:scenario", "fixed", "passed"),
            ("two.py:other", None, "passed"),
        ]
        assert [row[2] for row in rows(tmr("check", ".", "--json"))] == ["failed", "passed"]

    def test_every_scene_and_case_of_a_file(self, monkeypatch):
        def refuse(target, **_):
            raise UsageError(target)

        monkeypatch.setattr("tmr_orchestrations.commands.suite.check", refuse)
        checks = check_all(write("s.py", SCENES), all_cases=True).checks
        assert [c.title for c in checks] == [
            "s.py:TestA (small)",
            "s.py:TestA (large)",
            "s.py:TestB",
        ]

    def test_the_json_of_one_target_is_each_checks_own(self, tmr):
        alone = tmr("check", write("a.jsonl", program()), "--json", "--jobs", 2).json
        (among,) = tmr("check", ".", "--json").json["checks"]
        assert among == {"target": "a.jsonl", "case": None, "status": "failed"} | alone

    def test_one_suppression_file_serves_all(self, tmr):
        for name in "ab":
            write(f"{name}.jsonl", program(name))
        assert tmr("check", ".", "--write-suppressions", "known.toml").status == 1
        assert tmr("check", ".", "--suppress", "known.toml").status == 0
        write("b.jsonl", program("c"))
        out = tmr("check", ".", "--suppress", "known.toml").out
        assert ("b and b matches nothing" in out, "a and a matches" in out) == (True, False)

    def test_a_file_with_no_scenario_is_never_a_pass(self, tmr):
        write("maker.py", "import tmr_orchestrations\ndef make(): return Scenario(f, g)")
        assert "nothing to check: maker.py was left out" in tmr("check", ".").err
        assert "holds no Scenario" in tmr("check", "maker.py", "vector_example").out

    @pytest.mark.parametrize(
        ("words", "cause"),
        [("", "name a target"), ("a b --log x", "one run"), ("a b --heap big", "takes sizes")],
    )
    def test_bad_usage_is_refused_once(self, tmr, words, cause):
        ran = tmr("check", *words.split())
        assert (ran.status, ran.out, ran.err.count(cause)) == (2, "", 1)


def test_a_scenario_object_is_checked_here():
    told = []
    suite = check_all(scenario, all_cases=True, progress=lambda *counts: told.append(counts))
    assert [(c.case, c.ok) for c in suite.checks] == [("buggy", False), ("fixed", True)]
    assert told == [(1, 2), (2, 2)]
