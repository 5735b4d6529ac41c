"""The dependencies that make an auto scope a manual one."""

import contextlib
import inspect

import attrs
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.advice.support import edited, findings, made_manual, pairs, plan_for, repaired
from tests.programs import WILD, random_rows
from tests.support import accessor, alloc, analyse, arg, new, scope, task, tensor
from tmr_orchestrations import advise, check, compare, run
from tmr_orchestrations.examples.paged_attention import automatic
from tmr_runtime import ScopeMode

X = tensor("x")


def chosen(*rows):
    return [{"op": "scope_begin", "mode": "auto", "site": "here:1"}, *scope(*rows)[1:]]


def on(name, kind="inout", target="x"):
    return task(name, arg(kind, target))


def test_it_covers_both_boundaries_and_accessors_and_no_implied_edge():
    inside = on("a"), on("b"), accessor("get", "g", "x"), on("c")
    counsel = plan_for(X, on("before"), chosen(*inside), on("after", "input"))
    assert pairs(counsel.advice) == [("a", "b"), ("b", "g"), ("before", "a"), ("c", "after")]
    assert (counsel.plan.dependencies, counsel.plan.lookups_saved) == (4, 3)


def test_one_pin_holds_an_output_for_all_its_users():
    users = [task(n, arg("input", "t"), arg("inout", n)) for n in "pq"]
    rows = [
        alloc("m", new("t", initial_value=0)),
        *users,
        task("end", *(arg("input", n) for n in "pq")),
    ]
    counsel = plan_for(tensor("p"), tensor("q"), chosen(rows), scope(alloc("z", new("later"))))
    assert pairs(each for each in counsel.advice if each.cause == "pin") == [("m", "end")]


@pytest.mark.parametrize(("window", "fate"), [(16, "removed"), (4, "manual")])
def test_inner_scopes_are_removed_if_the_whole_fits_its_ring(window, fate):
    rows = [X, *chosen(*(scope(on(name)) for name in "abc"))]
    counsel = plan_for(rows, task_window=window)
    assert counsel.plan.inner_scopes == fate
    assert not analyse(edited(made_manual(rows, counsel.plan), counsel.advice)).findings


def test_a_scope_that_needs_nothing_still_gets_its_plan():
    (advice,) = plan_for(X, chosen(on("a"))).advice
    assert (advice.count, advice.saves_lookups, advice.edits) == (0, 1, [])


def test_why_there_is_no_plan():
    assert "rest on a race" in plan_for(X, chosen(on("a"), on("b", "no_dep"))).withheld
    crossing = plan_for(X, chosen(on("r", "input")), on("w"), profile="manual-v0")
    assert "w would have to name r" in crossing.withheld


@pytest.mark.parametrize(
    ("site", "message"),
    [("x.py:9", "no scope opens there in this run; auto scopes open at here:1"), ("", "no scope")],
)
def test_a_wrong_line_lists_the_right_ones(site, message):
    with pytest.raises(LookupError, match=message):
        plan_for(X, chosen(on("a")), site=site)


@given(st.integers(), st.sampled_from(["default", "device"]), st.sampled_from([4, 1024]))
def test_a_plan_brings_no_new_finding_and_has_nothing_to_spare(seed, profile, window):
    options = {"profile": profile, "task_window": window}
    rows = repaired(random_rows(seed, **WILD | {"blocks": False}), **options)
    for row in rows[seed % 3 :: 3]:
        row.update({"site": "here:1"} if row.get("mode") == "auto" else {})
    assume(any("site" in row for row in rows))
    counsel = plan_for(rows, **options)
    assume(counsel.plan)

    def new_findings(advice):
        after = analyse(edited(made_manual(rows, counsel.plan), advice), **options)
        assert after.code is None
        found = findings(after) - findings(analyse(rows, **options))
        return {each for each in found if each[0] != "needs_declared_deps"}

    assert not new_findings(counsel.advice)
    assert bool(new_findings([])) == bool(counsel.plan.dependencies)


class Following:
    """An ``rt`` that makes outer scopes manual, drops inner ones, and adds dependencies."""

    def __init__(self, rt, ids, deps=None):
        self._rt, self._ids, self._deps, self._depth = rt, ids, deps, 0
        self.get_tensor_data = rt.get_tensor_data

    @contextlib.asynccontextmanager
    async def scope(self):
        mode = ScopeMode.MANUAL if self._deps else ScopeMode.AUTO
        self._depth += 1
        is_dropped = self._deps and self._depth > 1
        async with contextlib.nullcontext() if is_dropped else self._rt.scope(mode):
            yield
        self._depth -= 1

    def __getattr__(self, name):
        async def submit(*args):
            for earlier in (self._deps or {}).get(len(self._ids), []):
                args[1].add_dep(self._ids[earlier])
            self._ids.append((done := await getattr(self._rt, name)(*args)).task_id)
            return done

        return submit


@pytest.mark.parametrize("profile", ["default", "device"])
def test_the_plan_for_paged_attention_is_as_short_as_the_one_in_the_examples(profile):
    def following(ids, deps=None):
        async def main(rt, *args):
            await automatic.paged_attention(Following(rt, ids, deps), *args)

        return attrs.evolve(automatic.scenario, orchestration=main)

    lines, first = inspect.getsourcelines(automatic.paged_attention)
    line = first + next(n for n, text in enumerate(lines) if "rt.scope" in text)
    options = {"case": "ragged", "profile": profile}
    result = advise("paged_attention", manual=f"automatic.py:{line}", **options)
    run(following(ids := []), **options)
    order, deps = {str(task_id): number for number, task_id in enumerate(ids)}, {}
    for edit in (edit for each in result.advice for edit in each.edits):
        deps.setdefault(order[edit["task"]], []).append(order[edit["dep"]])
    after = check(following([], deps), **options)
    assert (after.error, after.findings, after.verified) == (None, [], True)
    by_hand = compare("paged_attention", "paged_attention_manual_scope", **options)
    assert 0 < result.plan.dependencies <= by_hand.b.edges
    saved = result.stats.tensormap.lookups - after.stats.tensormap.lookups
    assert result.plan.lookups_saved == saved > 0
