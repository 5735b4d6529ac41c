"""The table of argument kinds, reader tracking, and both modes of manual scope."""

import pytest

from tests.support import accessor, alloc, analyse, arg, bind, manual, new, scope, task, tensor
from tmr_runtime.calls.call import Task
from tmr_runtime.rings.ring import Ledger

X = tensor("x")
LOW, HIGH = {"shape": [4]}, {"offset": 4, "shape": [4]}


def on_x(name, kind, **view):
    return task(name, arg(kind, "x", **view))


def ledger_after(*rows, **settings):
    """The accounts once every task has been submitted, and none has completed."""
    calls, config = bind(*rows, **settings)
    ledger = Ledger(config)
    for call in calls:
        if isinstance(call, Task):
            ledger.commit(ledger.claim(call, 0))
    return ledger


def preds(checked, name):
    return {pred for pred, succ in checked.edges if succ == name}


@pytest.mark.parametrize(
    ("kind", "waits_for", "next_writer_waits_for"),
    [
        ("input", {"W"}, {"W", "R", "T"}),
        ("inout", {"W", "R"}, {"T"}),
        ("output_existing", {"R"}, {"W", "T"}),
        ("no_dep", set(), {"W", "R"}),
    ],
)
def test_each_kind(kind, waits_for, next_writer_waits_for):
    checked = analyse(
        alloc("a", new("x")),
        on_x("W", "inout"),
        on_x("R", "input"),
        on_x("T", kind),
        on_x("N", "inout"),
    )
    assert preds(checked, "T") == {"a"} | waits_for
    assert preds(checked, "N") == {"a"} | next_writer_waits_for


def test_a_second_update_follows_the_reader_only_with_tracking():
    rows = X, on_x("A", "inout"), on_x("B", "input"), on_x("C", "inout")
    assert analyse(*rows).edges == {("A", "B"), ("A", "C"), ("B", "C")}
    assert analyse(*rows, runtime="host_build_graph").edges == analyse(*rows).edges
    assert analyse(*rows, track_readers=False).edges == {("A", "B"), ("A", "C")}


def test_readers_are_unordered_among_themselves():
    assert analyse(X, on_x("A", "input"), on_x("B", "input")).edges == set()


@pytest.mark.parametrize("kind", ["inout", "output_existing"])
def test_a_writer_follows_each_of_many_readers_by_one_edge(kind):
    readers = [task(f"R{n}", arg("input", "x"), arg("input", "x", **LOW)) for n in range(100)]
    checked = analyse(X, *readers, on_x("W", kind))
    assert preds(checked, "W") == {f"R{n}" for n in range(100)}
    ledger = ledger_after(X, *readers, on_x("W", kind))
    assert (ledger.edges_by_source["tensormap"], ledger.rings[0].spill_pool.peak) == (100, 36)


def test_a_second_write_only_writer_follows_neither_the_first_nor_its_reader():
    checked = analyse(
        X, on_x("R", "input"), on_x("A", "output_existing"), on_x("B", "output_existing")
    )
    assert checked.edges == {("R", "A")}
    assert checked.races == {("A", "B")}


def test_regions_that_share_nothing_give_no_edge():
    even, odd = ({"offset": n, "shape": [4], "strides": [2]} for n in (0, 1))
    rows = (
        X,
        on_x("R", "input", **even),
        on_x("W", "inout", **odd),
        on_x("E", "inout", shape=[0], offset=99),
    )
    assert analyse(*rows).edges == set()
    assert analyse(*rows, overlap="device").edges == {("R", "W")}


def test_a_partly_covered_reader_stays_and_a_covered_one_goes():
    checked = analyse(
        X,
        on_x("whole", "input"),
        on_x("low", "input", **LOW),
        on_x("A", "inout", **LOW),
        on_x("B", "inout"),
    )
    assert preds(checked, "A") == {"whole", "low"}
    assert preds(checked, "B") == {"whole", "A"}


def test_the_device_counts_an_outputs_padding():
    halves = [on_x(f"W{n}", "inout", offset=3 * n, shape=[4, 3], strides=[6, 1]) for n in (0, 1)]
    assert analyse(tensor("x", 4, 6), *halves, profile="device").edges == set()
    assert ("W0", "W1") in analyse(alloc("a", new("x", 4, 6)), *halves, profile="device").edges


def test_a_readers_lookup_does_not_walk_past_readers():
    ledger = ledger_after(X, on_x("W", "inout"), *(on_x(f"R{n}", "input") for n in range(2000)))
    assert ledger.dependencies.tensormap.entries_visited == 2000
    assert ledger.dependencies.tensormap.longest_chain == 2001


def test_manual_dep_keeps_only_the_creator_edge():
    checked = analyse(
        alloc("a", new("x")),
        on_x("A", "inout"),
        on_x("M", "inout", manual_dep=True),
        on_x("B", "inout"),
    )
    assert (preds(checked, "M"), preds(checked, "B")) == ({"a"}, {"a", "A"})


def test_a_dummy_takes_part_in_ordering():
    dummy = {"op": "dummy", "name": "D", "args": [arg("inout", "x")]}
    assert analyse(X, on_x("A", "inout"), dummy, on_x("B", "input")).edges == {
        ("A", "D"),
        ("D", "B"),
    }


def test_bypass_has_no_creator_edge_no_lookup_and_no_registration():
    checked = analyse(
        alloc("a", new("x")), on_x("A", "inout"), manual(on_x("M", "inout")), on_x("B", "input")
    )
    assert (preds(checked, "M"), preds(checked, "B")) == (set(), {"a", "A"})


EXPLICIT = {
    "in an auto scope": [task("A"), task("B", deps=["A"])],
    "on an outer task": [task("A"), manual(task("B", wait_deps=["A"]))],
    "on an earlier manual scope": [manual(task("A")), manual(task("B", deps=["A"]))],
    "from outside": [manual(task("A")), task("B", deps=["A"])],
    "in a nested manual scope": [manual(task("A"), manual(task("B", deps=["A"])))],
}


@pytest.mark.parametrize("rows", EXPLICIT.values(), ids=EXPLICIT)
def test_only_bypass_allows_explicit_dependencies_everywhere(rows):
    assert analyse(*rows).edges == {("A", "B")}
    assert analyse(*rows).code is None
    assert analyse(*rows, profile="manual-v0").code == 5


@pytest.mark.parametrize("profile", ["default", "manual-v0"])
def test_no_auto_scope_opens_inside_a_manual_one(profile):
    assert analyse(manual(scope()), profile=profile).code == 5


def test_hybrid_rejects_even_an_empty_nested_manual_scope():
    assert analyse(manual(manual()), profile="manual-v0").code == 5


BOUNDARIES = {
    "external": ([X, on_x("W", "inout")], {"W"}),
    "from an auto scope": ([task("c", new("x")), on_x("W", "inout")], {"c", "W"}),
    "from an earlier manual scope": ([manual(task("c", new("x")), on_x("W", "inout"))], {"c", "W"}),
}


@pytest.mark.parametrize(("before", "expected"), BOUNDARIES.values(), ids=BOUNDARIES)
def test_hybrid_orders_boundary_tensors(before, expected):
    assert preds(analyse(*before, manual(on_x("M", "input")), profile="manual-v0"), "M") == expected


def test_hybrid_chains_updaters_with_no_explicit_dependency():
    updaters = [on_x(name, "inout") for name in "ABC"]
    checked = analyse(X, manual(*updaters), on_x("D", "input"), profile="manual-v0")
    assert checked.edges == {("A", "B"), ("B", "C"), ("C", "D")}


def test_hybrid_registers_no_readers():
    checked = analyse(X, manual(on_x("R", "input")), on_x("W", "inout"), profile="manual-v0")
    assert checked.edges == set()


@pytest.mark.parametrize(
    ("kind", "deps", "expected"),
    [("input", ["a"], {"a"}), ("input", [], {"a", "W"}), ("inout", ["a"], {"a", "W"})],
)
def test_hybrid_skips_only_an_input_whose_creator_is_a_dependency(kind, deps, expected):
    rows = manual(alloc("a", new("x")), on_x("W", "inout"), task("T", arg(kind, "x"), deps=deps))
    assert preds(analyse(rows, profile="manual-v0"), "T") == expected


def test_an_accessors_deps_work_anywhere_under_hybrid():
    checked = analyse(
        X, manual(task("A")), accessor("get", "g", "x", deps=["A"]), profile="manual-v0"
    )
    assert checked.code is None


def test_rings_follow_depth_and_scopes_nest_64_levels():
    rows = [task("deepest")]
    for depth in range(63):
        rows = scope(task(f"t{depth}"), rows)
    assert [ring.tasks for ring in ledger_after(rows).rings] == [0, 1, 1, 62]
    assert analyse(scope(rows)).code == 5


def test_a_task_takes_32_tensors_and_16_scalars():
    assert analyse(X, task("T", *[arg("input", "x")] * 32, scalars=[1] * 16)).code is None
    assert analyse(X, task("T", *[arg("input", "x")] * 33)).code == 5
    assert analyse(task("T", scalars=[1] * 17)).code == 5
