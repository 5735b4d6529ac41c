"""Dependencies that can all go together."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.advice.support import advice_for, edited, findings, orderings, pairs
from tests.programs import WILD, random_rows
from tests.support import accessor, alloc, analyse, arg, manual, new, scope, task, tensor

X, LATER_ALLOC = tensor("x"), scope(alloc("z", new("later")))


def step(name, *deps, on="x", kind="inout", **fields):
    return task(name, arg(kind, on), deps=deps, **fields)


def dummy(name, *deps):
    return {"op": "dummy", "name": name, "args": [], "deps": deps}


CASES = {
    "a longer path": (manual(step("a"), step("b", "a"), step("c", "a", "b")), [("a", "c")]),
    "the TensorMap has it": ([step("a"), step("b", "a")], [("a", "b")]),
    "through a dummy": (manual(step("a"), dummy("d", "a"), step("c", "a", "d")), [("a", "c")]),
    "of a dummy": (manual(step("a"), step("b", "a"), dummy("d", "a", "b")), [("a", "d")]),
    "of an accessor": ([step("a"), accessor("get", "g", "x", deps=["a"])], [("a", "g")]),
    "through an accessor": (
        manual(step("a"), accessor("get", "g", "x", deps=["a"]), step("b", "a")),
        [("a", "b")],
    ),
    "all pins but the last": (
        [
            manual(
                alloc("m", new("t")),
                [step("a", "m", on="t"), step("b", "a", "m", on="t"), step("c", "b", "m", on="t")],
            ),
            LATER_ALLOC,
        ],
        [("m", "b")],
    ),
    "a set waits for the consumers of what it names": (
        manual(
            [step("a"), dummy("d", "a"), step("r", "a", "d", kind="input")],
            accessor("set", "s", "x", deps=["a"]),
        ),
        [],
    ),
    "today's device needs it": ([step("r", kind="input"), step("w", "r")], []),
}


@pytest.mark.parametrize("name", CASES)
def test_what_is_redundant(name):
    rows, expected = CASES[name]
    assert pairs(advice_for(X, *rows, kind="redundant_dep")) == expected


def test_a_dependency_that_spares_a_hybrid_scope_its_lookup_stays():
    rows = manual(task("m", new("t")), step("r", "m", on="t", kind="input"))
    assert not advice_for(rows, profile="manual-v0")


def loop(*deps_of_each_pass):
    """``a`` comes before ``b``, so naming both is too much. ``c`` follows neither."""
    start = [task(name, deps=["a"] * (name == "b"), site=name) for name in "abc"]
    passes = [task(f"p{n}", deps=[*deps], site="loop") for n, deps in enumerate(deps_of_each_pass)]
    return advice_for(start, passes)


def test_a_line_is_advised_once_if_no_pass_needs_it():
    (advice,) = loop("ab", "ab", "abc")
    assert (advice.first.name, advice.second.name, advice.count) == ("a", "p0", 3)
    assert (advice.saves_entries, advice.cause) == (3, "implied")


@pytest.mark.parametrize("passes", [("ab", "a"), ("ab", "cb"), ("ab", "ba"), ("ab", "cbb")])
def test_a_line_that_another_pass_may_need_is_not(passes):
    assert not loop(*passes)


@given(st.integers(), st.sampled_from(["default", "device", "manual-v0"]), st.booleans())
def test_removing_them_all_changes_no_ordering_and_no_finding(seed, profile, careless):
    rows = random_rows(seed, hybrid=profile == "manual-v0", careless=careless, **WILD)
    fewer = edited(rows, advice_for(rows, kind="redundant_dep", profile=profile))
    before, after = analyse(rows, profile=profile), analyse(fewer, profile=profile)
    assert (orderings(after), orderings(after, True)) == (
        orderings(before),
        orderings(before, True),
    )
    gone = findings(before) - findings(after)
    assert findings(after) <= findings(before)
    assert {kind for kind, _, _ in gone} <= {"needs_declared_deps"}
