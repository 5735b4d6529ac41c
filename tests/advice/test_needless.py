"""Edges between tasks that do not conflict, and arguments that are only read."""

import random

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from tests.advice.support import advice_for, edited, findings, orderings, pairs, repaired
from tests.programs import EXTERNALS, SHAPE, WILD, arrays, mix, random_rows
from tests.support import analyse, arg, task, tensor, zeros
from tmr_actors import run
from tmr_orchestrations import Scenario, advise
from tmr_runtime import Arg, Config, ScopeMode, TensorCreateInfo, kernel

GRID = tensor("x", 4, 6)


def box(top, left, height, width):
    return {"offset": 6 * top + left, "shape": (height, width), "strides": (6, 1)}


def row_writer(name, row, **fields):
    return task(name, arg("inout", "x", touches=[box(row, 0, 1, 6)]), **fields)


def advice_on(body, *tags, **options):
    """One line submits ``body(x, number)`` three times, and then a line for each further tag."""

    async def main(rt, x):
        for number in range(3):
            await rt.submit_aiv_task(body, Arg().add_inout(x).add_scalar(number))
        for tag in tags:
            await rt.submit_aiv_task(double, getattr(Arg(), tag)(x))

    return advise(Scenario(main, lambda: [zeros(3, 4) + 1]), **options).advice


def double(x):
    x *= 2


@kernel(cost=5000)
def own_row(x, row):
    x[row] += 1


def only_reads(x, row):
    assert x.sum() is not None


def test_writers_of_separate_rows_get_the_views_that_free_them():
    (advice,) = advice_on(own_row)
    assert (advice.kind, advice.count, advice.saves_time) == ("needless_edge", 2, 10_000)
    assert advice.fix.startswith("pass only x[0, 0:4] to own_row (r0t0)")
    assert "rests only on the writes that were seen" in advice.why
    assert [(edit["offset"], edit["shape"]) for edit in advice.edits] == [
        (4 * row, [1, 4]) for row in range(3)
    ]


def reads_the_row_before(x, row):
    x[row] = x[row - 1] + 1


def clamps_all_and_changes_a_row(x, row):
    np.maximum(x, 0, out=x)
    x[row] += 1


def writes_what_is_there(x, row):
    x[...] = 1


@pytest.mark.parametrize(
    "body", [reads_the_row_before, clamps_all_and_changes_a_row, writes_what_is_there]
)
def test_what_a_numpy_kernel_does_unseen_is_found_by_trying_it(body):
    assert not advice_on(body)


def test_an_inout_that_is_only_read():
    (advice,) = advice_on(only_reads)
    assert (advice.kind, advice.count, advice.second.argument) == ("needless_inout", 3, 0)
    assert advice.fix.endswith("with add_input, not add_inout")


@pytest.mark.parametrize("profile", ["default", "device"])
def test_a_later_writer_must_then_name_the_readers_for_the_device(profile):
    (advice,) = advice_on(only_reads, "add_inout", profile=profile)
    assert "add_dep(r0t0, r0t1, r0t2) to the arguments of double (r0t3)" in advice.fix


def test_an_inout_that_one_pass_writes_stays():
    def last_writes(x, number):
        x += number == 2

    assert not advice_on(last_writes)


def test_where_the_devices_rule_cannot_part_two_views_the_advice_is_a_tag():
    columns = [arg("inout", "x", offset=n, shape=[4], strides=[6]) for n in range(2)]
    rows = [GRID, task("a", columns[0]), task("b", columns[1]), task("r", arg("input", "x"))]
    assert not advice_for(rows)
    (advice,) = advice_for(rows, profile="device")
    assert "as a view marked manual_dep; add_dep(b) to the arguments of r" in advice.fix
    fixed = analyse(edited(rows, [advice]), profile="device")
    assert (fixed.edges, fixed.findings) == ({("a", "r"), ("b", "r")}, [])


def test_an_order_that_a_needless_edge_carried_is_kept():
    hidden = arg("inout", "y", manual_dep=True)
    rows = [GRID, tensor("y"), task("w", hidden), row_writer("a", 0, deps=["w"])]
    rows += [row_writer("b", 1), task("v", hidden, deps=["b"])]
    (advice,) = advice_for(rows)
    assert "add_dep(w) to the arguments of v" in advice.fix


def test_the_most_time_saved_comes_first():
    def chain(name, length):
        writers = (
            task(f"{name}{n}", arg("inout", name, touches=[box(n, 0, 1, 6)]), site=name)
            | {"kernels": {"aiv0": name}}
            for n in range(length)
        )
        return [tensor(name, 4, 6), *writers]

    advice = advice_for(chain("short", 2), chain("long", 4))
    assert [(a.tensor, a.saves_time, a.saves_entries) for a in advice] == [
        ("long", 2000, 3),
        ("short", 0, 1),
    ]


def test_no_advice_rests_on_a_race():
    rows = [GRID, row_writer("a", 0), row_writer("b", 1), task("c", deps=["a", "b"])]
    assert pairs(advice_for(rows)) == [("a", "b"), ("a", "c")]
    racer = task("racer", arg("no_dep", "x"))
    assert pairs(advice_for(rows, racer)) == [("a", "c")]


def wasteful(seed, **options):
    """Rows in which some arguments name more than they touch, or are needlessly ``INOUT``."""
    rows, pick = random_rows(seed, **options), random.Random(seed)
    for a in (a for row in rows for a in row.get("args", []) if a["kind"] != "output"):
        part = {key: a[key] for key in ("offset", "shape", "strides") if key in a}
        if part and pick.random() < 0.6:
            a.update(box(0, 0, *SHAPE), touches=[part])
    return rows


@given(st.integers(), st.sampled_from(["default", "device", "manual-v0"]), st.randoms())
@example(374, "default", random.Random(0))  # a task also has the same view as NO_DEP
def test_any_part_of_the_advice_brings_no_new_finding(seed, profile, pick):
    is_hybrid = profile == "manual-v0"
    options = WILD | {"kinds": ["input", "inout"], "manual": False} if is_hybrid else WILD
    rows = wasteful(seed, **options | {"blocks": False})
    rows = rows if is_hybrid else repaired(rows, profile=profile)
    advice, before = advice_for(rows, profile=profile), analyse(rows, profile=profile)
    for taken in [each for each in advice if pick.random() < 0.5], advice:
        after = analyse(edited(rows, taken), profile=profile)
        assert after.code is None
        assert {f[::2] for f in findings(after)} <= {f[::2] for f in findings(before)}
    assert not orderings(after) & set(pairs(a for a in advice if a.kind == "needless_edge"))


def as_scenario(rows, names):
    """Each row is a line of its own. Its kernel touches only the footprints, and declares none."""

    def body_of(row, salt):
        def body(*views):
            parts = [_part(a, view) for a, view in zip(row["args"], views, strict=True)]
            mix([a.get("really", a["kind"]) for a in row["args"]], salt, parts)

        return kernel(name=row["name"])(body)

    async def main(rt, *externals):
        tensors, ids, scopes = dict(zip(EXTERNALS, externals, strict=True)), {}, []
        for salt, row in enumerate(rows):
            if row["op"] == "scope_begin":
                scopes.append(rt.scope(ScopeMode(row["mode"])))
                await scopes[-1].__aenter__()
            elif row["op"] == "scope_end":
                await scopes.pop().__aexit__(None, None, None)
            elif row["op"] != "tensor":
                line = {}
                exec(compile(_LINE, f"{row['name']}.py", "exec"), line)
                if row["op"] == "alloc":
                    info = TensorCreateInfo(SHAPE, "int32", initial_value=7)
                    done = await line["call"](rt.alloc_tensors, info)
                else:
                    args = _arguments(row, tensors, ids)
                    done = await line["call"](rt.submit_aiv_task, body_of(row, salt), args)
                ids[row["name"]], names[str(done.task_id)] = done.task_id, row["name"]
                tensors.update({f"{row['name']}.0": output for output in done.outputs})

    return main


_LINE = "async def call(function, *args): return await function(*args)"


def _arguments(row, tensors, ids):
    args = Arg().add_dep(*map(ids.get, row.get("deps", [])))
    args.add_dep_wait(*map(ids.get, row.get("wait_deps", [])))
    for a in row["args"]:
        view = TensorCreateInfo(SHAPE, "int32") if a["kind"] == "output" else tensors[a["tensor"]]
        view = view.as_strided(a["shape"], a["strides"], a["offset"]) if "strides" in a else view
        getattr(args, f"add_{a['kind']}")(view.with_manual_dep() if a.get("manual_dep") else view)
    return args


def _part(a, view):
    if "strides" not in a:
        return view
    part = a.get("touches", [a])[0]
    top, left = divmod(part["offset"] - a["offset"], 6)
    rows = view[top : top + part["shape"][0]]
    return rows[:, left // a["strides"][1] :: part["strides"][1] // a["strides"][1]][
        :, : part["shape"][1]
    ]


@settings(max_examples=25)
@example(22, "default")  # an INOUT that is only read, but keeps its tag, still counts as a write
@given(st.integers(), st.sampled_from(["default", "device"]))
def test_taking_all_advice_leaves_a_program_clean_with_the_same_results(seed, profile):
    rows, names = wasteful(seed, kinds=["input", "inout"], manual=True), {}
    for a in (a for row in rows for a in row.get("args", [])[::2] if a["kind"] == "input"):
        a.update(kind="inout", really="input")
    declared = [
        row | {"args": [{k: a[k] for k in a.keys() - {"really", "touches"}} for a in row["args"]]}
        if "args" in row
        else row
        for row in rows
    ]
    for row, mended in zip(rows, repaired(declared, profile=profile), strict=True):
        row.update({"deps": mended["deps"]} if "deps" in mended else {})
    result = advise(Scenario(as_scenario(rows, names), arrays), profile=profile)
    assume(not result.warning)
    before, after, config = arrays(), arrays(), Config.profile(profile)
    run(as_scenario(rows, {}), *before, config=config)
    better = as_scenario(edited(rows, result.advice, names), {})
    checked = run(better, *after, config=config, schedule=abs(seed) % 1000)
    assert not checked.report.failing()
    assert np.array_equal(before, after)
