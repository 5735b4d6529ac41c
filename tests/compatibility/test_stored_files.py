"""What users stored with a release opens whole in every later one. Never rewrite these files."""

import json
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
