"""``[tool.tmr]``."""

from pathlib import Path

import pytest

from tests.ci.support import RACY, program, write
from tmr_orchestrations import check_all, project_defaults

pytestmark = pytest.mark.usefixtures("one_process")


def test_paths_start_from_the_file_wherever_the_command_is_run(tmr, monkeypatch):
    lines = "[tool.tmr]", 'targets = ["src"]', 'exclude = ["src/old"]', "all_cases = true"
    text = "\r\n".join([*lines, 'junit = "out/a.xml"'])
    Path("pyproject.toml").write_text(text, "utf-8-sig")
    write("src/old/a.jsonl", program())
    write("src/racy.py", RACY)
    write("src/pyproject.toml", "[tool.other]\nbroken")
    monkeypatch.chdir("src")
    ran = tmr("check", "--json")
    assert [checked["status"] for checked in ran.json["checks"]] == ["failed", "passed"]
    assert Path("../out/a.xml").exists()
    assert check_all(**project_defaults()).to_json() == ran.json
    for words in ["--no-all-cases"], ["--case", "fixed"], ["--log", "a.log"]:
        assert "findings" in tmr("check", "racy.py", "--json", *words).json


def test_a_flag_or_a_variable_overrides_a_key(tmr, monkeypatch):
    write("pyproject.toml", '[tool.tmr]\nprofile = "device"\nheap = "1KiB"\nmax-calls = 5')
    ran = tmr("run", "vector_example", "--json").json
    assert (ran["profile"], ran["error"]["name"]) == ("device", "HEAP_RING_DEADLOCK")
    ran = tmr("run", "vector_example", "--json", "--heap", "4MiB", "--profile", "default").json
    assert (ran["profile"], ran["ok"]) == ("default", True)
    monkeypatch.setenv("PTO2_RING_HEAP", "4MiB")
    assert tmr("run", "vector_example").status == 0


def test_strict_can_be_turned_off(tmr):
    write("pyproject.toml", "[tool.tmr]\nstrict = true")
    words = "check", "stale_read", "--case", "fixed", "--profile", "device"
    assert [tmr(*words).status, tmr(*words, "--no-strict").status] == [1, 0]


def test_a_file_outside_the_checkout_is_not_read():
    write("pyproject.toml", "[tool.tmr]\nstrict = true")
    write("inner/.git", "")
    assert (project_defaults(), project_defaults("inner")) == ({"strict": True}, {})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("strcit = true", ":4: [tool.tmr] strcit: there is no such key: did you mean strict?"),
        ("[tool.tmr.check]", ":4: [tool.tmr] check: there is no such key"),
        ('strict = "no"', ":4: [tool.tmr] strict: Expected `bool`, got `str`"),
        ("jobs = 0", ":4: [tool.tmr] jobs: Expected `int` >= 1"),
        ("task-window = 5", ":4: [tool.tmr] task-window: task_window"),
        ('profile = "devcie"', ":4: [tool.tmr] profile: there is no profile 'devcie': choose"),
        ("jobs = ", ": Invalid value (at line 4"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmr, line, cause):
    write("pyproject.toml", f"[tool.other]\njobs = 0\n[tool.tmr]\n{line}\n")
    ran = tmr("check", "vector_example", "--json")
    assert ran.status == 2
    assert ran.json["error"]["message"].startswith(f"pyproject.toml{cause}")
