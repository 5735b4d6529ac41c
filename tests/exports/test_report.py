"""``check --report``, and what the log holds for the page, without a browser."""

import errno
import itertools
import json
import logging
import re
import shutil
from pathlib import Path

import pytest

from tests.exports.runs import own_events
from tests.support import analyse, arg, manual, read_events, task, tensor
from tmr_actors.analyses import explorer
from tmr_orchestrations import check
from tmr_orchestrations.commands.check import check_and_report
from tmr_orchestrations.targets.loading import load
from tmr_orchestrations.targets.options import Options
from tmr_runtime.exports.html import page as writer

PROGRAM = Path(__file__).parents[1] / "compatibility/version1/program.jsonl"


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text())[1])


def test_a_report_changes_neither_the_result_nor_the_log(tmr, tmp_path):
    plain = tmr("check", "missing_dep", "--json", "--log", tmp_path / "plain")
    both = "--log", tmp_path / "log", "--report", tmp_path / "page"
    assert tmr("check", "missing_dep", "--json", *both).json == plain.json
    assert (tmp_path / "log").read_bytes() == (tmp_path / "plain").read_bytes()
    assert data_of(tmp_path / "page")["findings"][0]["seen"] == plain.json["findings"][0]["seen"]


def test_a_report_goes_with_a_logger_too(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    logger = logging.getLogger(__name__)
    result = check("missing_dep", case="fixed", log=logger, report=tmp_path / "page")
    assert json.loads(caplog.messages[-1])["verified"] is True
    assert data_of(tmp_path / "page")["verdict"]["tone"] == "clean"
    assert result.summary.endswith(f"wrote {tmp_path / 'page'}")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--report program.jsonl", "would overwrite an input"),
        ("--report out --log ./out", "a file of its own"),
        ("--report out --write-suppressions out", "a file of its own"),
        ("--report missing/out", "a folder that exists"),
        ("--report .", "must name a file"),
    ],
)
def test_a_bad_place_is_refused_before_the_run(options, cause, tmr, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PROGRAM, tmp_path)
    ran = tmr("check", "program.jsonl", *options.split())
    assert (ran.status, cause in ran.err) == (2, True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [PROGRAM.read_bytes()]


def test_a_failed_write_leaves_the_old_report_whole(tmr, tmp_path, monkeypatch):
    def fill_the_disk(log, file, context):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(writer, "write", fill_the_disk)
    (tmp_path / "page").write_text("old")
    ran = tmr("check", PROGRAM, "--report", tmp_path / "page")
    assert (ran.status, "page: No space" in ran.err) == (2, True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_of_several_chips_the_page_shows_one_that_fails(tmp_path):
    chips = [load("missing_dep", Options(case, None), check=True)[0] for case in ("fixed", "buggy")]

    def check_one(program, settings):
        return check("missing_dep", case=program.title[-6:-1], log=settings.report_log)

    check_and_report(chips, check_one, tmp_path / "page")
    verdict = data_of(tmp_path / "page")["verdict"]
    assert verdict["tone"] == "error"
    assert verdict["caveats"][:2] == [
        "this page shows --chip 1, of 2 runs",
        "--chip 0 passed: no races under default",
    ]


def test_the_log_is_ended_even_if_the_witnesses_are_interrupted(tmp_path, monkeypatch):
    async def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(explorer._Explorer, "confirm_findings", interrupt)
    with pytest.raises(KeyboardInterrupt):
        check("missing_dep", log=tmp_path / "log")
    finding, end = read_events(tmp_path / "log")[-2:]
    assert (finding["confirmed"], end["verdict"]) == (None, "1 race group under default")


def test_the_log_has_the_root_causes(log_of):
    roots = {e["second"]["kernel"]: e["root"] for e in own_events(log_of("model"), "finding")}
    assert roots["then"] == {"number": roots["use"]["number"], "role": "removed"}
    assert "add_dep(m)" in roots["use"]["fix"]
    assert len({root["number"] for root in roots.values()}) == 3


@pytest.mark.parametrize("size", [5, 40, 1100])
def test_a_groups_pairs_name_all_its_tasks_in_linear_room(size):
    names = [f"t{number}" for number in range(size)]
    tasks = [task(name, arg("inout", "X"), kernels={"aiv0": "k"}) for name in names]
    report = analyse(tensor("X"), manual(tasks)).report
    pairs = report.pairs_in(report.findings[0])
    assert set(itertools.chain(*pairs)) == set(names)
    assert min(size * (size - 1) // 2, 50) <= len(pairs) <= 50 + size
