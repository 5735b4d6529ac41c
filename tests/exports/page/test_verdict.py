"""The top of the report must never look cleaner than the run was."""

import json
from pathlib import Path

import pytest

from tests.exports.page.using import selected
from tests.support import read_events


@pytest.mark.parametrize(
    ("name", "tone", "headline", "told"),
    [
        ("pooled", "clean", "no races under default", "results verified"),
        ("clean", "clean", "no races under default", "results not compared"),
        ("racy", "error", "1 race group under default", "not checked: paths"),
        ("unchecked", "unknown", "not checked for races", "the checker was off"),
        ("deadlock", "error", "the run failed: HEAP_RING_DEADLOCK (code 2)", "still open"),
        ("failing", "error", "the run failed: KernelError", "division by zero"),
        ("wrong", "error", "the run failed verification", "x: 8 of 8 elements are wrong"),
        ("erratic", "error", "it fails when run again", "is not deterministic"),
    ],
)
def test_the_verdict(name, tone, headline, told, report):
    page = report(name)
    assert (page.get_attribute("#verdict", "class"), page.inner_text("h1")) == (tone, headline)
    assert told in page.inner_text("#verdict")


def test_a_cut_log_does_not_look_clean(report, log_of, tmp_path):
    (tmp_path / "log").write_bytes(log_of("clean").read_bytes()[:9000])
    page = report(tmp_path / "log")
    assert page.get_attribute("#verdict", "class") == "unknown"
    assert "cut short" in page.inner_text("#verdict")
    page.evaluate("nodes.forEach((node) => chooseNode(node))")


def test_an_older_log_says_that_results_are_not_in_it(report, log_of, tmp_path):
    events = read_events(log_of("wrong"))
    del events[-1]["verified"], events[-1]["mismatch"]
    (tmp_path / "log").write_text("\n".join(map(json.dumps, events)))
    assert report(tmp_path / "log").get_attribute("#verdict", "class") == "unknown"
    page = report(Path(__file__).parents[2] / "compatibility/version1/log.jsonl")
    assert "results are not in this log" in page.inner_text("#verdict")
    page.click(".finding > button")
    assert selected(page) == ["mix", "racer"]


def test_the_tasks_of_a_circular_wait_can_be_clicked(report):
    page = report("circular")
    page.click("#verdict button:text-is('r1t1')")
    assert "still waiting for receive r1t0" in page.inner_text("#waits")


def test_several_things_that_were_not_checked_are_a_list(report):
    gaps = report("circular").locator("#verdict li").all_inner_texts()
    assert gaps[0] == "paths that other inputs would take"
    assert "calls after the failure" in gaps


def test_a_hangs_cycle_is_stated_and_drawn(report):
    page = report("circular")
    cycle = "receive (r1t0) waits for send (r1t1), which waits for receive (r1t0)"
    assert cycle in page.inner_text("#verdict")
    assert (
        page.locator(".cycle .node title").count() == page.locator(".cycle .missing").count() == 2
    )
