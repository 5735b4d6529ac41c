"""What users stored with a release opens whole in every later one. Never rewrite these files."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import read_events

STORED = Path(__file__).parent / "version1"
TOKENS = json.loads((STORED / "tokens.json").read_text())


def races(answer, key="findings"):
    return [(f["kind"], f["first"]["task"], f["second"]["task"], f["cause"]) for f in answer[key]]


RACE = [("raw", "mix", "racer", "aliased_arrays")]


def test_a_program_file(tmr):
    answer = tmr("check", STORED / "program.jsonl", "--json").json
    assert (answer["tasks"], answer["error"], races(answer)) == (6, None, RACE)


def test_a_suppression_file(tmr):
    ran = tmr("check", STORED / "program.jsonl", "--suppress", STORED / "suppress.toml", "--json")
    assert (ran.status, races(ran.json, "silenced")) == (0, RACE)


@pytest.mark.parametrize("format", ["perfetto", "deps", "swimlane", "html", "program"])
def test_a_log(tmr, tmp_path, format):
    ran = tmr("export", STORED / "log.jsonl", "--format", format, "-o", tmp_path / "out", "--json")
    assert (ran.status, ran.json["complete"], ran.json["tasks"]) == (0, True, 6)
    if format == "program":
        assert races(tmr("check", tmp_path / "out", "--json").json) == RACE


def test_a_manifest(tmr, any_compiler):
    answer = tmr("check", STORED / "manifest.toml", "--json").json
    assert (answer["tasks"], races(answer)) == (20, [("waw", "r0t0", "r0t1", "write_only")])


def steps_of(log):
    steps = "task.submit", "task.start", "task.finish"
    return " ".join(e["event"][5:7] + e["task"] for e in read_events(log) if e["event"] in steps)


@pytest.mark.parametrize("token", TOKENS)
def test_a_token_replays_the_same_order(tmr, tmp_path, token):
    tmr("run", STORED / "program.jsonl", "--schedule", token, "--log", tmp_path / "log")
    assert steps_of(tmp_path / "log") == TOKENS[token]


LATER = STORED.with_name("version1_with_kernels")
EXPECTED, LATER_TOKENS = (
    json.loads((LATER / n).read_text()) for n in ("expected.json", "tokens.json")
)


def outline(answer):
    def words(finding):
        sides = (
            finding[side][key] for side in ("first", "second") for key in ("task", "region", "line")
        )
        return " ".join(map(str, [finding["kind"], finding["count"], *sides]))

    same = {key: answer[key] for key in ("tasks", "tasks_checked", "assumptions")}
    error = answer["error"] and answer["error"]["name"]
    return same | {"error": error, "findings": sorted(map(words, answer["findings"]))}


@pytest.mark.parametrize("name", EXPECTED)
def test_observations_and_hand_overs_give_the_findings_that_they_gave(tmr, tmp_path, name):
    assert outline(tmr("check", LATER / f"{name}.program.jsonl", "--json").json) == EXPECTED[name]
    for format in "html", "perfetto", "deps", "program":
        ran = tmr(
            "export", LATER / f"{name}.log.jsonl.gz", "--format", format, "-o", tmp_path / format
        )
        assert ran.status == 0
    assert outline(tmr("check", tmp_path / "program", "--json").json) == EXPECTED[name]


def test_a_suppression_file_with_counts(tmr):
    words = LATER / "fallbacks.program.jsonl", "--suppress", LATER / "suppress.toml", "--json"
    answer = tmr("check", *words).json
    assert (answer["findings"], answer["unused_suppressions"]) == ([], [])
    assert len(answer["silenced"]) == len(EXPECTED["fallbacks"]["findings"])


def test_a_projects_defaults(tmr, tmp_path, monkeypatch):
    shutil.copy(LATER / "project.toml", tmp_path / "pyproject.toml")
    shutil.copy(LATER / "suppress.toml", tmp_path)
    monkeypatch.chdir(tmp_path)
    checks = tmr("check", "--json").json["checks"]
    assert [(c["case"], c["ok"], c["profile"]) for c in checks] == [
        ("buggy", False, "device"),
        ("fixed", True, "device"),
    ]
    assert {"out.sarif", "out.xml"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("token", LATER_TOKENS)
def test_a_token_gives_each_task_the_same_turn_and_core_in_a_crowd(tmr, tmp_path, token):
    """Its tasks have many edges, and often finish at one instant, so each tie-break shows."""
    tmr("run", LATER / "crowded.jsonl", "--schedule", token, "--log", tmp_path / "log")
    steps = [
        f"{e['task']}>{e['core']}" if e["event"] == "task.dispatch" else e["event"][5] + e["task"]
        for e in read_events(tmp_path / "log")
        if e["event"] in ("task.submit", "task.dispatch", "task.finish", "task.retire")
    ]
    assert steps == LATER_TOKENS[token].split()
