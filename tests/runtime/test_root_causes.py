"""One bug is one root cause, however many groups it gives, and two bugs are two."""

import pytest

from tests.support import alloc, analyse, arg, flatten, manual, new, scope, task, tensor
from tmr_runtime.findings.groups import root_causes

TENSORS = [tensor(name) for name in "xyz"]


def writes(name, target, *deps):
    return task(name, arg("inout", target), deps=deps)


def reads(name, target, *deps):
    return task(name, arg("input", target), deps=deps)


def dummy(name, *deps):
    return {"op": "dummy", "name": name, "args": [], "deps": deps, "site": name}


def causes_of(*rows):
    return root_causes(analyse(TENSORS, *rows, profile="device").findings)


def pinned_chain(*pins):
    made = task("make", new("b"), arg("input", "a"), deps=())
    steps = [made, reads("one", "b", "make"), writes("last", "a", "one", *pins)]
    return [manual(alloc("first", new("a", initial_value=0)), steps), scope(alloc("z", new("c")))]


ONE_BUG = {
    "a broken chain": (
        manual(
            [writes("a", "x"), writes("b", "x", "a"), writes("c", "x"), writes("d", "x", "c")],
        ),
        2,
        "add_dep(b) to the arguments of c",
    ),
    "a dummy that waits for nothing": (
        manual(writes("a", "x"), dummy("gate"), reads("b", "x", "gate"), reads("c", "x", "gate")),
        2,
        "add_dep(a) to the arguments of dummy (gate) at gate",
    ),
    "a dummy that nobody waits for": (
        manual(
            [writes(name, name.lower()) for name in "XYZ"],
            dummy("join", *"XYZ"),
            task("all", *(arg("input", name) for name in "xyz")),
        ),
        3,
        "add_dep(join) to the arguments of all",
    ),
    "neither end of the edge races with the other": (
        manual(
            [writes("a", "x"), writes("b", "y", "a"), reads("c", "x"), reads("d", "y", "c")],
        ),
        2,
        "add_dep(b) to the arguments of c",
    ),
    "one pin": (pinned_chain(), 2, "add_dep(first) to the arguments of last"),
    "a broken chain that led to the pin": (
        [
            manual(
                alloc("first", new("a", initial_value=0)),
                [writes("b", "a"), writes("c", "a", "first")],
            ),
            scope(alloc("z", new("c"))),
        ],
        2,
        "add_dep(b) to the arguments of c",
    ),
    "an escape": (
        [scope(task("make", new("a"), new("b"))), reads("one", "a"), reads("two", "b")],
        2,
        "create a and b with alloc_tensors in the root scope, just before scope number 1",
    ),
    "nothing clears it": (
        [alloc("first", new("a")), reads("one", "a"), reads("two", "a")],
        2,
        "right after alloc (first), submit a kernel that clears a",
    ),
}


@pytest.mark.parametrize("name", ONE_BUG)
def test_one_bug_is_one_cause(name):
    rows, groups, fix = ONE_BUG[name]
    (cause,) = causes_of(*flatten(rows))
    assert (len(cause.findings), cause.shared) == (groups, [])
    assert cause.fix.startswith(fix)
    assert all(finding.summary in str(cause) for finding in cause.findings)


def test_the_pin_alone_mends_its_chain():
    assert not causes_of(*pinned_chain("first"))


def test_two_bugs_are_two_causes_and_share_what_needs_both_fixes():
    causes = causes_of(manual([writes(name, "x") for name in "abc"]))
    fixes = {cause.fix: [(f.first.name, f.second.name) for f in cause.shared] for cause in causes}
    assert fixes == {
        "add_dep(a) to the arguments of b": [],
        "add_dep(b) to the arguments of c": [("a", "c")],
    }


def test_an_unrelated_race_is_not_drawn_into_a_cause():
    rows = (
        writes("a", "x"),
        writes("b", "y"),
        dummy("g"),
        reads("c", "x", "g"),
        reads("d", "y", "g"),
    )
    assert len(causes_of(manual(*rows))) == 2
