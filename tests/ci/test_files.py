"""SARIF and JUnit."""

import errno
import json
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from tests.ci.support import HOSTILE, RACY, line_of, program, write
from tmr_orchestrations import check
from tmr_orchestrations.commands.ci import files

pytestmark = pytest.mark.usefixtures("one_process")

SCHEMA = json.loads((Path(__file__).parent / "schema/sarif-2.1.0-rtm.4.json").read_bytes())
FAILING = """\
from tmr_orchestrations import Scenario
from tmr_runtime import Arg

async def fatal(rt): rt.report_fatal(WHY)  # fatal
async def fine(rt): await rt.submit_dummy_task(Arg())
def verify(): assert False, WHY  # verify

dies, errs = Scenario(fatal, tuple), Scenario(fine, tuple, verify=verify)
"""


@pytest.fixture
def written(tmr):
    """The SARIF's run, which is valid, and the JUnit's suite."""

    def run(*words):
        tmr("check", *words, "--sarif", "out/a.sarif", "--junit", "out/a.xml")
        log = json.loads(Path("out/a.sarif").read_bytes())
        jsonschema.Draft4Validator(SCHEMA, format_checker=jsonschema.FormatChecker()).validate(log)
        (only,), (suite,) = log["runs"], ElementTree.parse("out/a.xml").getroot()
        helped = {rule["id"] for rule in only["tool"]["driver"]["rules"] if rule["help"]["text"]}
        assert helped == {result["ruleId"] for result in only["results"]}
        return only, suite

    return run


def place(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def test_a_race_is_at_its_second_side_and_related_to_its_first(written):
    run, suite = written(Path(write("my dir/racy.py", RACY)).resolve(), "--all-cases")
    (result,) = run["results"]
    assert (result["ruleId"], result["level"]) == ("raw", "error")
    assert [*map(place, result["locations"] + result["relatedLocations"])] == [
        ("my%20dir/racy.py", line_of(RACY, marker)) for marker in ("# second", "# first")
    ]
    assert "\nFix: add_dep(" in result["message"]["text"]
    assert [(case.get("name"), case[0].tag) for case in suite] == [
        ("buggy", "failure"),
        ("fixed", "system-out"),
    ]
    assert (suite[0][0].get("type"), "# second" in suite[0][0].text) == ("raw", True)


def test_fingerprints_survive_edits_and_tell_like_findings_apart(written):
    again = "        await rt.submit_aiv_task(look, Arg().add_input(x))\n\ncases ="
    twice = RACY.replace("\ncases =", again)
    earlier = "fixed):\n    await rt.submit_dummy_task(Arg())\n\n"
    edited = twice.replace("fixed):\n", earlier).replace("(x", "(y").replace("rt, x", "rt, y")
    before, after = (
        [r["partialFingerprints"] for r in written(write("a.py", text))[0]["results"]]
        for text in (twice, edited.replace("x[:]", "y[:]"))
    )
    assert before == after
    assert len(before) == 2 and before[0] != before[1]


def test_a_finding_that_cases_share_is_given_once(written):
    run, _ = written(write("a.py", RACY.replace("True", "False")), "--all-cases")
    (result,) = run["results"]
    assert "\nIn: a.py (buggy) and a.py (fixed)\n" in result["message"]["text"]


def test_whatever_fails_a_check_is_in_both(written):
    write("a.py", FAILING.replace("WHY", '"because"'))
    write("b.toml", "tensors = [")
    run, suite = written(".")
    assert [(r["ruleId"], place(r["locations"][0])) for r in run["results"]] == [
        ("fatal_error", ("a.py", line_of(FAILING, "# fatal"))),
        ("wrong_result", ("a.py", line_of(FAILING, "# verify"))),
        ("not_checked", ("b.toml", 1)),
    ]
    assert not run["invocations"][0]["executionSuccessful"]
    assert [(case[0].tag, case[0].get("type")) for case in suite] == [
        ("failure", "fatal_error"),
        ("failure", "wrong_result"),
        ("error", "not_checked"),
    ]
    assert [suite.get(total) for total in ("tests", "failures", "errors")] == ["3", "2", "1"]


def test_one_broken_target_replaces_the_files_of_a_pass(written, tmr):
    assert written("vector_example")[0]["results"] == []
    assert written("missing.toml")[1].get("errors") == "1"
    assert tmr("check", "missing.toml", "--sarif", "a.sarif").status == 2


def test_users_text_stays_text(written):
    name = HOSTILE.replace("\ud800", "")  # which a program file cannot hold
    write("a.py", FAILING.replace("WHY", ascii(HOSTILE)))
    write("b\x1b\udcff#.jsonl", program(name, site=f"{name}:1"))
    run, suite = written(".")
    messages = [result["message"]["text"] for result in run["results"]]
    assert len(messages) == len(suite) == 3
    assert place(run["results"][2]["locations"][0]) == ("b%1B%FF%23.jsonl", 1)
    for text in [*messages, *(case[0].text for case in suite)]:
        assert "<b>&\"'\\x00\\x1b[2J" in text
    assert all("[a] (b){{0}}" in text and text.encode() for text in messages)


def test_a_failed_write_leaves_the_file_whole(monkeypatch):
    def fill_the_disk(checks, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setitem(files._WRITERS, "junit", fill_the_disk)
    with pytest.raises(OSError, match=r"out/a\.xml"):
        check("vector_example", junit=write("out/a.xml", "old"))
    assert [path.read_text() for path in Path("out").iterdir()] == ["old"]


@pytest.mark.parametrize("words", ["a.jsonl", "other.py", ".", "x --junit x", "x --log x"])
def test_an_input_or_another_output_is_not_overwritten(tmr, words):
    write("other.py", "mine")
    ran = tmr("check", write("a.jsonl", program()), "--sarif", *words.split())
    assert (ran.status, ran.err.startswith("tmr: --")) == (2, True)
    assert (Path("a.jsonl").read_text(), Path("other.py").read_text()) == (program(), "mine")
