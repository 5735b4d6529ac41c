"""A task's panel, and finding a task."""

import re

import pytest

from tests.exports.page.using import search, selected, waits_of
from tests.exports.runs import RUNS, own_events


@pytest.mark.parametrize("name", RUNS)
def test_everything_can_be_chosen(name, report, log_of):
    page = report(name)
    shown = page.evaluate("""() => {
        const actions = [
            ...[...nodes.slice(0, 12), ...nodes.slice(-3)].map((node) => () => chooseNode(node)),
            ...[...document.querySelectorAll("main button")].map((button) => () => button.click()),
        ];
        const panels = actions.map((act) => (act(), byId("inspector").textContent));
        return [...panels, document.querySelector("main").textContent].join(" ");
    }""")
    assert page.locator(".finding").count() == len(own_events(log_of(name), "finding"))
    assert not re.search(r"undefined|NaN|null|\[object", shown.replace("scalars NaN", ""))


def test_a_task_says_why_it_waited(report, log_of):
    assert "for double r1t4 (explicit)" in waits_of(report("racy"), "r1t5")
    assert "9.2 µs for a free core: aic0 last ran long r0t0" in waits_of(report("crowded"), "r0t1")
    stall = own_events(log_of("stalled"), "ring.stall")[0]
    assert f"stall on {stall['resource']}" in waits_of(report("stalled"), stall["task"])
    assert "wait for r0t13" in waits_of(report("instant"), "h0")
    assert "still waiting for boom r0t0" in waits_of(report("failing"), "r0t1")


@pytest.mark.parametrize(("name", "outcome"), [("signalled", "took"), ("circular", "never ended")])
def test_a_wait_on_a_core_is_told(name, outcome, report):
    told = waits_of(report(name), "r1t0")
    assert re.search(rf"On aiv0, a wait for ready\[0\] >= 1 at \S+:\d+ {outcome}", told)


def test_a_task_says_that_the_schedule_held_it_back(report):
    page = report("held")
    held = "Held back by the schedule: its start was kept until copy r1t5 had finished"
    assert f"{held}." in waits_of(page, "r1t1")
    assert "Held back" not in waits_of(page, "r1t2")
    assert f"{held}, as far as the program allowed" in waits_of(report("unkept"), "r1t4")
    every_wait = "nodes.map((node) => html('p', {}, whyItWaited(node)).textContent).join()"
    assert "Held back by the schedule for" in report("seeded").evaluate(every_wait)
    assert "Held back" not in report("stalled").evaluate(every_wait)


def test_a_stall_names_who_held_the_room(report):
    page = report("pooled")
    assert "held by SF r2t1 (1), PV r2t2 (1), UP r2t3 (2)." in waits_of(page, "r2t5")
    page.click("#waits >> text=PV r2t2")
    assert selected(page) == ["r2t2"]


def test_the_stuck_submit_can_be_found(report):
    page = report("deadlock")
    told = search(page, "r1t8")
    assert told.startswith("double r1t8")
    assert "never got through: a stall on heap of ring 1" in told
    assert "r1t0 never retired" in told
    assert "tasks 8" in page.inner_text("#facts")


@pytest.mark.parametrize(
    ("name", "queries"),
    [
        ("mixed", {"side": "nothing+side r0t0", "R0T1": "nothing r0t1", "aic1": "r0t0"}),
        ("racy", {"OUBL": "double r1t4", "parts[2:4]": "double r1t2", "error[raw]": "Findings 1"}),
        ("racy", {"missing_dep.py:18": "copy r1t5", "copy R1": "copy r1t5", "zzz": "Nothing in"}),
        ("pooled", {"dep_pool": "accessors 2", "of sij": "SF r2t1", "1 heap": "Charts 1"}),
    ],
)
def test_whatever_the_page_shows_can_be_found(name, queries, report):
    page = report(name)
    for query, wanted in queries.items():
        assert wanted in search(page, query), query


def test_a_task_whose_kernel_raised_shows_the_exception_and_its_line(report):
    page = report("failing")
    waits_of(page, "r0t0")
    told = page.inner_text("#its-failure")
    assert "ZeroDivisionError" in told
    assert "in the kernel, tests/exports/runs.py:" in told


def test_a_kernels_name_finds_only_its_own_findings(report):
    page = report("model")
    assert "make" in page.evaluate("textOfFinding(rootsFirst[0])")
    found = page.evaluate("matchesOf('other').findings.map((finding) => finding.second.kernel)")
    assert found == ["other"]
