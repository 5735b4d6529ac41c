"""The checker on programs without data."""

import gc
import itertools
import re
import subprocess
import sys
from pathlib import Path

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fixing import applied
from tests.programs import WILD, random_rows
from tests.support import accessor, alloc, analyse, arg, flatten, manual, new, scope, task, tensor
from tmr_runtime.findings.rules import RULES
from tmr_runtime.order import ancestors, calls
from tmr_runtime.order.ancestors import Ordering

X = tensor("x")
LOW, HIGH = {"shape": [4]}, {"offset": 4, "shape": [4]}
OPERAND = {"tensor": "flag", "index": [0], "op": ">", "value": 0}
FLAG = tensor("flag") | {"dtype": "int32"}


def on_x(name, kind, **fields):
    return task(name, arg(kind, "x", **fields))


def kinds(checked):
    return sorted((f.kind, f.first.name, f.second.name) for f in checked.findings)


def all_races(rows, edges):
    """By sets of elements and of ancestors, for a program without accessors."""
    tasks = [row for row in rows if row["op"] in ("task", "alloc")]
    before, touched = {}, {}
    for row in tasks:
        direct = {pred for pred, succ in edges if succ == row["name"]}
        before[row["name"]] = direct.union(*(before[pred] for pred in direct))
        touched[row["name"]] = reads, writes = set(), set()
        reads.update([("Z", 0)] if "predicate" in row else [])
        for a in row["args"] if row["op"] == "task" else []:
            (height, width), (pitch, step) = a.get("shape", (4, 6)), a.get("strides", (6, 1))
            cells = itertools.product(range(height), range(width))
            places = {(a["tensor"], a.get("offset", 0) + r * pitch + c * step) for r, c in cells}
            (reads if a["kind"] in ("input", "no_dep") else writes).update(places)
    return {
        (a, b)
        for (a, (ra, wa)), (b, (rb, wb)) in itertools.combinations(touched.items(), 2)
        if a not in before[b] and (wa & (rb | wb) or ra & wb)
    }


@given(
    st.integers(), st.sampled_from(["default", "device", "manual-v0"]), st.sampled_from([4, 1024])
)
def test_sound_and_complete_on_random_programs(seed, profile, page):
    rows = random_rows(seed, hybrid=profile == "manual-v0", **WILD | {"accessors": False})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ancestors, "PAGE", page)
        patch.setattr(calls, "JOIN_AT", 2 if page == 4 else 16)
        checked = analyse(rows, profile=profile)
    expected = all_races(rows, checked.edges)
    assert checked.races <= expected
    assert {later for _, later in checked.races} == {later for _, later in expected}


@given(st.integers())
def test_a_warning_stands_for_a_race_without_tracking(seed):
    rows = random_rows(seed, **WILD)
    tracked, untracked = analyse(rows), analyse(rows, track_readers=False)
    warned = tracked.users("needs_reader_tracking")
    assert warned <= {later for _, later in untracked.races}
    assert warned or {b for _, b in untracked.races} == {b for _, b in tracked.races}


def test_ordering_keeps_its_memory_linear_when_asked_about_everything():
    count = 40_000
    order = Ordering([(), *((node,) for node in range(count - 1))])
    assert not any(order.unordered(count - 1, page, 1) for page in range(count // 1024))
    assert sum(map(len, order._known.values())) <= 3 * count + 100_000


CAUSES = {
    "manual_scope": ("default", [X, manual(on_x("A", "inout")), on_x("B", "input")]),
    "manual_scope, second": ("default", [X, on_x("A", "inout"), manual(on_x("B", "input"))]),
    "manual_scope, accessor": (
        "default",
        [X, manual(on_x("A", "inout")), accessor("get", "B", "x")],
    ),
    "manual_scope, hybrid": ("manual-v0", [X, manual(on_x("A", "input")), on_x("B", "inout")]),
    "manual_dep": ("default", [X, on_x("A", "inout", manual_dep=True), on_x("B", "inout")]),
    "no_dep": ("default", [X, on_x("A", "inout"), on_x("B", "no_dep")]),
    "readers_untracked": ("device", [X, on_x("A", "input"), on_x("B", "inout")]),
    "readers_untracked, set": ("device", [X, on_x("A", "input"), accessor("set", "B", "x")]),
    "write_only": ("default", [X, on_x("A", "output_existing"), on_x("B", "output_existing")]),
    "hybrid_skip": (
        "manual-v0",
        manual(alloc("a", new("x")), on_x("A", "inout"), task("B", arg("input", "x"), deps=["a"])),
    ),
    "predicate": ("default", [FLAG, task("A", arg("inout", "flag")), task("B", predicate=OPERAND)]),
    "aliased_arrays": (
        "default",
        [
            X | {"alias": {"group": "x", "byte_offset": 0}},
            tensor("y") | {"alias": {"group": "x", "byte_offset": 28}},
            on_x("A", "inout"),
            task("B", arg("input", "y")),
        ],
    ),
}


@pytest.mark.parametrize("name", CAUSES)
def test_each_cause_and_its_fix(name):
    profile, rows = CAUSES[name]
    rows = [tensor("spare"), *flatten(rows)]
    (finding,) = analyse(rows, profile=profile).findings
    assert (finding.cause, finding.first.name, finding.second.name) == (
        name.split(",")[0],
        "A",
        "B",
    )
    fixed = analyse(applied(rows, finding.fix), profile=profile)
    assert (fixed.code, fixed.races) == (None, set())


def test_kinds_are_named_by_submit_order():
    checked = analyse(
        X, manual(on_x("R", "input"), on_x("W", "inout"), on_x("V", "inout"), on_x("S", "input"))
    )
    assert kinds(checked) == [
        ("raw", "V", "S"),
        ("raw", "W", "S"),
        ("war", "R", "V"),
        ("war", "R", "W"),
        ("waw", "W", "V"),
    ]


def test_a_group_counts_each_pair_once():
    halves = arg("inout", "x", **LOW), arg("inout", "x", **HIGH)
    tasks = [task(f"T{n}", *halves) | {"kernels": {"aic": "same"}} for n in range(1500)]
    (finding,) = analyse(X, manual(*tasks)).findings
    assert (finding.count, finding.likely_tiles) == (1500 * 1499 // 2, True)


def test_an_accessors_wait_orders_all_that_follows():
    def program(*deps):
        wait = accessor("get", "g", "y", deps=deps)
        return analyse(X, tensor("y"), manual(on_x("A", "inout"), wait, on_x("B", "inout")))

    assert (program("A").races, program().races) == (set(), {("A", "B")})


def test_only_consumers_that_came_in_time_order_a_set():
    writer, reader = on_x("W", "inout"), task("R", arg("input", "x"), deps=["W"])
    host = accessor("set", "s", "x", deps=["W"])
    assert analyse(X, manual(writer, reader), host).races == set()
    assert analyse(X, manual(writer), manual(reader), host).races == {("R", "s")}


def test_dummies_and_skipped_tasks_touch_nothing():
    dummy = {"op": "dummy", "name": "D", "args": [arg("inout", "x")]}
    skipped = task("S", arg("inout", "x"), predicate=OPERAND | {"passed": False})
    assert analyse(X, FLAG, manual(on_x("A", "inout"), dummy, skipped)).findings == []


def test_a_skipped_write_hides_no_race():
    skipped = task("S", arg("inout", "x"), deps=["A"], predicate=OPERAND | {"passed": False})
    assert analyse(X, FLAG, manual(on_x("A", "inout"), skipped, on_x("B", "input"))).races == {
        ("A", "B")
    }


def test_footprints_narrow_the_checker_and_leave_edges_alone():
    tasks = on_x("A", "inout", touches=[LOW]), on_x("B", "inout", touches=[HIGH])
    assert analyse(X, manual(*tasks)).findings == []
    assert analyse(X, *tasks).edges == {("A", "B")}


def test_atomics_race_only_with_other_accesses():
    adds = [on_x(name, "inout", atomic=True) for name in "AB"]
    assert analyse(X, manual(*adds, on_x("R", "input"))).races == {("A", "R"), ("B", "R")}


def test_an_escape_is_reported_whatever_the_heap():
    checked = analyse(scope(task("P", new("x"))), on_x("C", "input"), accessor("get", "g", "x"))
    assert kinds(checked) == [("scope_escape", "P", "C"), ("scope_escape", "P", "g")]


def test_host_build_graph_has_no_lifetimes():
    assert (
        analyse(scope(task("P", new("x"))), on_x("C", "input"), runtime="host_build_graph").findings
        == []
    )


@pytest.mark.parametrize(
    ("last", "allocates_again", "unpinned"),
    [
        (task("L", deps=["U"]), True, {"U"}),
        (task("L", deps=["U"]), False, set()),
        (task("L", deps=["U", "a"]), True, set()),
        (task("L", deps=["U", "older"]), True, set()),
        (task("L", deps=["a"]), True, {"U"}),
        (task("L", wait_deps=["U", "a"]), True, {"U"}),
        (accessor("get", "L", "x", deps=["U"]), True, set()),
    ],
)
def test_a_use_is_safe_if_retirement_waits_for_something_after_it(last, allocates_again, unpinned):
    first = manual(task("older"), alloc("a", new("x")), on_x("U", "inout"), last)
    second = scope(task("Q", *[new("u")] * allocates_again))
    assert analyse(first, second).users("unpinned_use") == unpinned


def test_uninitialized_reads():
    def severities(*rows, **output):
        checked = analyse(alloc("a", new("x", **output)), *rows)
        return [f.severity for f in checked.findings if f.kind == "uninitialized_read"]

    read, low, high = on_x("R", "input"), on_x("L", "inout", **LOW), on_x("H", "inout", **HIGH)
    assert severities(read) == severities(accessor("get", "g", "x")) == ["error"]
    assert severities(low, on_x("R", "input", **HIGH)) == ["error"]
    assert severities(low, read) == severities(accessor("set", "s", "x"), read) == ["warning"]
    assert severities(low, high, read) == severities(read, initial_value=0) == severities(low) == []


def test_the_verdict_names_the_profile_and_todays_device():
    checked = analyse(X, on_x("R", "input"), on_x("W", "inout"))
    assert checked.report.verdict == "no races under default; 1 on today's device"
    assert kinds(checked) == [("needs_reader_tracking", "R", "W")]


def test_declared_deps_warn_only_under_the_device_profile():
    rows = X, task("A"), accessor("get", "g", "x", deps=["A"])
    assert analyse(*rows, profile="device").users("needs_declared_deps") == {"g"}
    assert analyse(*rows).findings == []


LOOPS = {
    "a set, then a reader": lambda n: [accessor("set", f"s{n}", "x"), on_x(f"R{n}", "input")],
    "scratch": lambda n: [on_x(f"W{n}", "output_existing"), on_x(f"R{n}", "input")],
    "a view that the device never removes": lambda n: [
        on_x(f"U{n}", "inout", shape=[4], strides=[2])
    ],
}


@pytest.mark.parametrize("body", LOOPS.values(), ids=LOOPS)
def test_the_graph_of_a_loop_stays_linear(body):
    rows = [row for n in range(500) for row in scope(body(n))]
    checked = analyse(alloc("a", new("x", initial_value=0)), rows, overlap="device")
    assert checked.races == set()
    assert sum(map(len, calls.CallGraph(checked.recording).preds)) < 25 * 1000


@given(st.integers())
def test_joins_change_no_finding(seed):
    rows = random_rows(seed, **WILD)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(calls, "JOIN_AT", 2)
        joined = analyse(rows).findings
    assert joined == analyse(rows).findings


def test_a_new_output_read_in_a_manual_scope_lacks_its_creator_edge():
    (finding,) = analyse(manual(task("P", new("x")), on_x("C", "input"))).findings
    assert (finding.cause, "no creator edges" in finding.why) == ("manual_scope", True)


def test_the_checker_leaves_the_garbage_collector_alone(monkeypatch):
    monkeypatch.delattr(gc, "disable")
    assert analyse(X, manual(on_x("A", "inout"), on_x("B", "inout"))).races == {("A", "B")}


def test_a_finding_keeps_its_groups_key_and_is_amended_by_it():
    rows = X, manual(on_x("A", "inout"), on_x("B", "inout"), on_x("C", "input"))
    report = analyse(*rows).report
    *others, last = report.findings
    assert last.group[:3] == ("raw", ("B", None), ("C", None))
    report.amend([attrs.evolve(last, confirmed=True)])
    assert (report.findings[0].confirmed, report.findings[1:]) == (True, others)


def test_the_manual_gives_each_rule_as_the_table_does():
    page = (Path(__file__).parents[2] / "docs/findings.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (error|warning) \| (.*?\.)[ |]", page, re.MULTILINE)
    assert {kind: (severity, help) for kind, severity, help in rows} == RULES


def test_these_rules_are_tested_without_an_event_loop():
    modules = "tests.runtime.test_checker, tests.runtime.test_dependencies"
    code = f"import sys, {modules}; print('tmr_actors' in sys.modules)"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root) == b"False\n"
