"""Against edges measured on the device's own code, and an independent model of the rules."""

import gzip
import json

import pytest

from tests.playing import play
from tests.support import read_events


def lines(path):
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


def as_pairs(rows):
    return set(map(tuple, rows))


def assert_matches(played, expected, name):
    assert played.code == expected.get("error"), name
    if played.code:
        return
    if "edges" in expected:
        assert played.edges == as_pairs(expected["edges"]), name
    assert played.races <= as_pairs(expected["races"]), name
    assert {b for _, b in played.races} == {b for _, b in expected["races"]}, name
    assert played.users("scope_escape") == set(expected["escapes"]), name
    assert played.users("unpinned_use") == set(expected["unpinned"]), name


def test_the_devices_edges(corpus):
    cases = lines(corpus / "device-edges.jsonl.gz")
    assert len(cases) == 150
    for case in cases:
        assert play(case["program"], profile="device").edges == as_pairs(case["edges"])


@pytest.mark.parametrize("profile", ["default", "device", "manual-v0"])
def test_the_rules(corpus, profile):
    cases = lines(corpus / "rules.jsonl.gz")
    assert len(cases) == 250
    for number, case in enumerate(cases):
        played = play(case["program"], profile=profile, schedule=[None, number, "live"][number % 3])
        assert_matches(played, case["expected"][profile], case["program"][0]["name"])


def test_the_hazards(corpus, tmr):
    for name, case in json.loads((corpus / "hazards/expected.json").read_text()).items():
        path = corpus / f"hazards/{name}.jsonl"
        for profile, expected in case["profiles"].items():
            assert_matches(play(read_events(path), profile=profile), expected, name)
        if least := case.get("minimum"):
            sizes, ring = tmr("size", path, "--json").json["minimum"], least.pop("ring")
            assert {setting: sizes[setting][ring] for setting in least} == least, name


def test_a_whole_language_model(corpus, tmr, tmp_path):
    model = corpus / "models/qwen3-14b-decode.jsonl.gz", "--profile", "device"
    starter = tmp_path / "silence.toml"
    page = tmr("check", *model, "--write-suppressions", starter).out
    assert len(page.splitlines()) <= 24
    assert "tiles picked by scalars" in page
    assert page.index("scope_escape") < page.index("waw")

    answer = tmr("check", *model, "--suppress", starter, "--json").json
    assert (answer["ok"], answer["tasks"], answer["stats"]["edges"]) == (True, 11_166, 23_605)

    def counts(*kinds):
        return [finding["count"] for finding in answer["silenced"] if finding["kind"] in kinds]

    races = counts("raw", "war", "waw")
    assert (len(races), sum(races)) == (116, 456_920)
    assert (sum(counts("scope_escape")), sum(counts("uninitialized_read"))) == (391, 40)
