"""Lookups that meet many regions take short cuts, which must change no answer."""

import collections
import contextlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.runtime.test_dependencies import ledger_after
from tests.runtime.test_regions import boxes, places, regions
from tests.support import accessor, alloc, analyse, arg, manual, new, scope, task, tensor
from tmr_runtime.order import ancestors
from tmr_runtime.order.graph import Graph
from tmr_runtime.regions.elements import ElementSet
from tmr_runtime.regions.lookup import grids, index, trees
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.lookup.trees import Trees
from tmr_runtime.regions.region import overlaps, strided

HEADS, STEPS, DEPTH = SHAPE = 2, 12, 4
STRIDES = STEPS * DEPTH, DEPTH, 1


@contextlib.contextmanager
def thresholds(*, always_crowded):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "FEW", 0 if always_crowded else 10**9)
        patch.setattr(index, "CROWD", 0)
        patch.setattr(index, "PATIENCE", 0)
        patch.setattr(trees, "_MOST_CHILDREN", 3)
        patch.setattr(ancestors, "PAGE", 16)
        yield


@given(st.lists(regions(least=1) | boxes(), min_size=20, max_size=50, unique=True), st.booleans())
def test_a_bundle_has_only_regions_that_overlap_and_sums_up_just_those(held, splits_covered):
    def union(parts):
        return frozenset().union(*parts)

    with thresholds(always_crowded=True):
        tree, present = Trees([], None), set()
        for number, region in enumerate(held):
            singles, bundles = tree.search(region, splits_covered=splits_covered)
            bundled = [other for bundle in bundles for other in bundle.regions()]
            met = {other for other in present if overlaps(other, region)}
            assert set(bundled) <= met <= {*singles, *bundled} <= present
            assert len({*singles, *bundled}) == len(singles) + len(bundled)
            assert not (splits_covered and any(places(o) <= places(region) for o in bundled))
            for bundle in bundles:
                assert bundle.summary(lambda r: {r}, union) == set(bundle.regions())
            tree.add(region)
            present.add(region)
            if number % 3 == 2:
                tree.remove(held[number - 1])
                present.remove(held[number - 1])


@given(st.lists(st.tuples(st.booleans(), boxes() | regions(least=1)), min_size=10, max_size=40))
def test_a_set_of_elements_answers_alike_once_it_keeps_flags(steps):
    with thresholds(always_crowded=True):
        elements, expected = ElementSet(120), set()
        for adds, region in steps:
            assert elements.holds(region) == (places(region) <= expected)
            assert elements.meets(region) == bool(places(region) & expected)
            if adds:
                elements.add(region)
                expected |= places(region)


def random_decoding(seed):
    """Mostly rows that are written and prefixes that are read, with all kinds of slips."""
    pick, rows = random.Random(seed), []

    def view():
        head = pick.choice([None, None, 0, 1])
        step, roll = pick.randrange(STEPS), pick.random()
        first = step if roll < 0.5 else 0 if roll < 0.85 else pick.randint(0, step)
        offset = (head or 0) * STRIDES[0] + first * DEPTH
        shape = HEADS if head is None else 1, step + 1 - first, pick.choice([DEPTH, DEPTH, 2])
        if pick.random() < 0.05:
            return roll < 0.5, {"offset": offset, "shape": [DEPTH]}
        return roll < 0.5, {"offset": offset, "shape": shape, "strides": STRIDES}

    for number in range(80):
        is_row, fields = view()
        usual = ["inout", "output_existing"] if is_row else ["input"]
        kind = pick.choice([*usual * 8, "inout", "input", "no_dep"])
        row = task(f"t{number}", arg(kind, "x", **fields), kernels={"aiv0": kind})
        if (roll := pick.random()) < 0.05:
            origin = [0] * len(fields["shape"])
            row = accessor(pick.choice(["get", "set"]), f"h{number}", "x", origin, **fields)
        rows += manual(row) if roll > 0.9 else [row]
    return [pick.choice([tensor("x", *SHAPE), alloc("a", new("x", *SHAPE))]), *rows]


def all_that_is_told(rows, profile):
    checked = analyse(rows, profile=profile)
    graph, ancestors = Graph(checked.recording), []
    for preds in graph.preds:
        named = {graph.calls[p].name for p in preds if graph.calls[p]}
        ancestors.append(named.union(*(ancestors[pred] for pred in preds)))
    before = {call.name: ancestors[node] for node, call in graph.steps()}
    groups = {f.group: (f.count, f.second.name) for f in checked.findings}
    return groups, checked.edges, before


@settings(max_examples=30)
@given(st.integers(), st.sampled_from(["default", "device"]))
def test_bundles_change_no_edge_order_or_count(seed, profile):
    rows = random_decoding(seed)
    with thresholds(always_crowded=False):
        expected = all_that_is_told(rows, profile)
    with thresholds(always_crowded=True):
        assert all_that_is_told(rows, profile) == expected


def rows_of(name, kind, heads, steps, total):
    offset, shape = (heads.start * total + steps.start) * DEPTH, (len(heads), len(steps), DEPTH)
    view = arg(kind, "x", offset=offset, shape=shape, strides=(total * DEPTH, DEPTH, 1))
    return task(name, view, kernels={"aiv0": kind})


ALL, EACH = [range(2)], [range(1), range(1, 2)]
DECODING = {  # the heads of each write and of each read, and the steps that are read
    "all so far": (ALL, ALL, lambda step: range(step + 1)),
    "read head by head": (ALL, EACH, lambda step: range(step + 1)),
    "written head by head": (EACH, ALL, lambda step: range(step + 1)),
    "a sliding window": (ALL, ALL, lambda step: range(step // 2, step + 1)),
    "whole pages": (ALL, ALL, lambda step: range(step // 10 * 10 + 10)),
}


def decoding(total, writers, readers, steps_read):
    rows = [alloc("a", new("x", 2, total, DEPTH))]
    for step in range(total):
        now, read = range(step, step + 1), steps_read(step)
        rows += scope(
            *(rows_of(f"w{step}.{h.start}", "inout", h, now, total) for h in writers),
            *(rows_of(f"r{step}.{h.start}", "input", h, read, total) for h in readers),
        )
    return rows


@pytest.mark.parametrize("profile", ["default", "device"])
@pytest.mark.parametrize("shape", DECODING.values(), ids=DECODING)
def test_decoding_looks_at_a_few_regions_a_step(shape, profile, monkeypatch):
    looked_at = collections.Counter()

    def counting(method, size):
        def counted(self, *args, **options):
            found = method(self, *args, **options)
            looked_at[total] += size(found)
            return found

        return counted

    monkeypatch.setattr(RegionIndex, "near", counting(RegionIndex.near, len))
    monkeypatch.setattr(Trees, "search", counting(Trees.search, lambda f: sum(map(len, f))))
    for total in 160, 640:
        # The device does not order a write after the earlier reads of its page.
        has_races = profile == "device" and shape is DECODING["whole pages"]
        report = analyse(decoding(total, *shape), profile=profile, dep_pool=1 << 24)
        assert bool(report.races) == has_races
    assert looked_at[640] < 6 * looked_at[160]


def test_a_late_slip_in_a_crowd_is_counted_in_full_and_shown_by_its_first_pair():
    slip = manual(rows_of("slip", "input", range(2), range(300), 300))
    findings = analyse(decoding(300, *DECODING["all so far"]), slip).findings
    (race,) = [finding for finding in findings if finding.kind == "raw"]
    assert (race.count, race.first.name, race.second.name) == (300, "w0.0", "slip")


def test_under_the_devices_rule_live_columns_are_not_visited_but_other_layouts_are():
    columns = [
        task(f"c{n}", arg("inout", "x", offset=n, shape=[4, 1], strides=[1000, 1]))
        for n in range(1000)
    ]
    flat = task("flat", arg("input", "x", offset=1500, shape=[1]))
    ledger = ledger_after(tensor("x", 4, 1000), *columns, flat, profile="device")
    assert ledger.edges_by_source["tensormap"] == 1000
    assert ledger.dependencies.tensormap.entries_visited < 20_000


def test_scattered_strides_make_few_grids():
    scattered = [strided(10_000 * n, (2, 1), (n + 2, 1)) for n in range(1000)]
    hashed = grids.Grids(scattered, index.MOST_FOLDS)
    assert all(region in hashed.near(region) for region in scattered)
    assert len(hashed._grids) < 30


@given(st.lists(regions(least=1) | boxes(), min_size=20, max_size=50, unique=True), st.booleans())
def test_trees_leave_the_order_of_a_lookup_as_the_grids_have_it(held, folds):
    """Edges come in that order, and stored tokens depend on it."""
    layout = None if folds else lambda region: None
    crowded, plain = RegionIndex(layout, keeps_order=True), grids.Grids([], 99 * folds)
    with thresholds(always_crowded=True):
        for number, region in enumerate(held):
            found = [other for other, _ in crowded.near(region) if overlaps(other, region)]
            assert found == [other for other in plain.near(region) if overlaps(other, region)]
            crowded.add(region, None)
            plain.add(region)
            if number % 3 == 2:
                crowded.remove(held[number - 1])
                plain.remove(held[number - 1])


def test_a_wide_fan_in_is_not_walked_for_each_question():
    walks = []

    class Counted(tuple):
        __slots__ = ()

        def __iter__(self):
            walks.append(self)
            return super().__iter__()

    order = ancestors.Ordering([()] * 500 + [Counted(range(499))])
    unordered = [n for n in range(500) if order.unordered_among(500, ancestors.as_pages([n]))]
    assert (unordered, len(walks) < 5) == ([499], True)
