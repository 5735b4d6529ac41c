"""``tmr compare`` and ``tmr advise``, as a user meets them."""

import pytest

from tests.support import HEADER, arg, flatten, manual, new, scope, task, tensor, write_rows
from tmr_orchestrations import UsageError, compare, size
from tmr_runtime import Config
from tmr_runtime.edges import differences

X = tensor("x")


def on(name, kind="inout", *deps, **fields):
    return task(name, arg(kind, "x"), deps=deps, **fields)


LOOP = X, on("w"), on("r", "input"), on("v")


@pytest.fixture
def program(tmp_path):
    def write(*rows, name="a", **header):
        return write_rows(tmp_path / f"{name}.jsonl", [HEADER | header, *flatten(rows)])

    return write


def test_reader_tracking_adds_an_edge_and_removes_a_race(tmr, program):
    command = "compare", program(*LOOP), "--profile", "device", "--against", "default"
    answer = tmr(*command, "--json").json
    assert (answer["ok"], answer["edges_added"], answer["edges_removed"]) == (True, 1, 0)
    assert answer["by_hazard"] == [{"hazard": "war", "added": 1, "removed": 0}]
    assert answer["by_kernels"] == [{"first": "r", "second": "v", "added": 1, "removed": 0}]
    assert [f["kind"] for f in answer["findings_removed"]] == ["war"]
    assert [f["kind"] for f in answer["findings_added"]] == ["needs_reader_tracking"]
    assert [answer[side]["minimum"]["tensormap_pool"] for side in "ab"] == [1, 2]
    text = tmr(*command).out
    assert "edges: 1 added, 0 removed" in text
    assert "A has these findings, and B does not:\n  error[war]" in text
    assert tmr(*command, "--strict").status == 1


@pytest.mark.parametrize(
    "against",
    ["device", "track-readers=False", Config(track_readers=False), [{"track_readers": False}]],
)
def test_each_way_to_give_the_second_side(program, against):
    result = compare(program(*LOOP), against=against)
    assert (result.edges_added, result.edges_removed) == (0, 1)
    assert (result.a.edges, result.b.edges) == (3, 2)


def test_two_targets_run_under_the_first_ones_rules_and_are_matched_whatever_their_ids(program):
    first = program(*LOOP, config={"track_readers": False})
    second = program(X, scope(on("w"), on("new", "input"), on("r", "input")), on("v"), name="b")
    result = compare(first, second)
    assert (result.b.profile, result.edges_added, result.edges_removed) == ("custom", 1, 0)
    assert "only B has 1 task" in result.summary


def test_two_cases_and_the_minimum_is_that_of_size():
    result = compare("ring_deadlock", against="case=fixed")
    assert (result.ok, result.a.stats, result.b.verified) == (False, None, True)
    assert result.a.minimum == size("ring_deadlock").minimum
    assert "A's edges, findings and sizes are from a run with unlimited rings" in result.summary


def test_every_call_that_hybrid_scopes_reject_is_listed(tmr, program):
    inner = manual(on("c", "inout", "b"), manual(), on("d", "inout", "a", site="f.py:3"))
    command = "compare", program(X, on("a"), on("b", "inout", "a"), inner), "--against", "manual-v0"
    answer = tmr(*command, "--json").json
    assert [row["call"] for row in answer["rejected"]] == ["b", "c", "scope 2", "d"]
    assert (answer["ok"], answer["edges_added"]) == (False, None)
    text = tmr(*command).out
    assert "B rejects f.py:3: d: " in text
    assert "cannot be compared, since B's rules reject 4 calls" in text


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([], "give a second target, or --against"),
        (["spmd"], "cannot be compared: they have no kernel in common"),
        (["--against", "heaps=4"], "not 'heaps'"),
        (["--against", "clusters=many"], "clusters must be a whole number"),
        (["--against", "device", "--against", "default"], "more than one profile"),
        (["--against", "devise"], "devise"),
    ],
)
def test_what_cannot_be_compared_says_why(tmr, words, reason):
    ran = tmr("compare", "stale_read", *words)
    assert (ran.status, reason in ran.err) == (2, True), ran.err


def test_a_graph_without_its_calls_cannot_be_compared(tmr, tmp_path):
    (deps := tmp_path / "deps.json").write_text('{"tasks": [], "edges": []}')
    assert "not the calls that made them" in tmr("compare", "stale_read", deps).err


def test_a_graph_past_the_limit_is_refused(program, monkeypatch):
    monkeypatch.setattr(differences, "MOST_EDGES", 2)
    with pytest.raises(UsageError, match="over 2 edges"):
        compare(program(*LOOP), against="device")


def test_advice_is_shaped_like_findings_and_fails_no_run(tmr, program):
    target = program(X, on("a"), on("b\nno advice", "inout", "a"))
    answer = tmr("advise", target, "--json", "--strict").json
    (advice,), (finding,) = answer["advice"], tmr("check", "stale_read", "--json").json["findings"]
    assert (answer["ok"], advice["first"]["task"], advice["severity"]) == (True, "a", "advice")
    assert advice.keys() >= finding.keys()
    assert "\nno advice" not in tmr("advise", target).out


def test_errors_come_first(tmr, program):
    target = program(X, on("a"), on("b", "inout", "a"), on("racer", "no_dep"))
    ran = tmr("advise", target)
    assert ran.out.startswith("warning: errors come first")
    assert "advice[redundant_dep]" in ran.out
    assert "no needless edge or INOUT is given: it could rest on a race" in ran.out
    assert (ran.status, tmr("advise", target, "--strict").status) == (0, 1)


def test_a_run_that_fails_gets_no_advice(tmr, program):
    large = [task(name, new(name, 256)) for name in "cd"]
    ran = tmr("advise", program(X, on("a"), on("b", "inout", "a"), large), "--heap", 1024, "--json")
    assert (ran.status, ran.json["advice"], ran.json["error"]["code"]) == (1, [], 2)


def test_much_advice_is_summed_up(tmr, program):
    chain = [on(f"t{n}", "inout", f"t{n - 1}") | {"kernels": {"aic": "k"}} for n in range(1, 40)]
    target = program(X, on("t0"), chain)
    assert len(tmr("advise", target).out.splitlines()) < 40
    assert tmr("advise", target, "--all").out.count("advice[redundant_dep]") == 39


def test_a_line_that_opens_no_scope_is_refused(tmr):
    ran = tmr("advise", "paged_attention", "--manual", "automatic.py:1")
    assert (ran.status, "auto scopes open at" in ran.err) == (2, True)
