import itertools

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tmr_runtime.regions.elements import as_regions, lies_within, subtract
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.lookup.trees import bounds_in, pitches_of
from tmr_runtime.regions.region import (
    Relation,
    coordinates,
    covers,
    overlaps,
    relate_as_device,
    span,
    strided,
    whole,
)


@st.composite
def regions(draw, least=0):
    rank = draw(st.integers(1, 3))
    shape = draw(st.tuples(*[st.integers(least, 5)] * rank))
    return strided(draw(st.integers(0, 40)), shape, draw(st.tuples(*[st.integers(1, 13)] * rank)))


@st.composite
def boxes(draw, grid=(4, 5, 6)):
    corner = [draw(st.integers(0, n - 1)) for n in grid]
    shape = tuple(draw(st.integers(1, n - c)) for n, c in zip(grid, corner, strict=True))
    return strided(whole(grid).element(corner), shape, whole(grid).strides)


def places(*some):
    return {r.element(i) for r in some for i in itertools.product(*map(range, r.shape))}


@settings(max_examples=500)
@given(regions(), regions())
def test_overlap_is_sharing_an_element(a, b):
    assert overlaps(a, b) == bool(places(a) & places(b))


@settings(max_examples=500)
@given(regions(least=1), regions(least=1))
def test_cover_is_never_wrongly_true(a, b):
    assert covers(a, a)
    assert not covers(a, b) or places(a) >= places(b)


@settings(max_examples=300)
@given(boxes(), boxes())
def test_cover_is_exact_for_boxes(a, b):
    assert covers(a, b) == (places(a) >= places(b))


@given(regions(), regions(), st.integers(1, 400))
def test_the_device_never_misses_an_overlap(a, b, capacity):
    if places(a) & places(b):
        assert relate_as_device(a, b, capacity) is not Relation.DISJOINT


def test_the_device_compares_only_boxes_on_a_grid_that_tiles_the_buffer():
    left, right = strided(0, (4, 3), (6, 1)), strided(3, (4, 3), (6, 1))
    assert relate_as_device(left, right, 24) is Relation.DISJOINT
    assert relate_as_device(left, left, 24) is Relation.COVERS
    assert relate_as_device(left, right, 256) is Relation.PARTIAL
    assert relate_as_device(left, left, 256) is Relation.PARTIAL
    assert relate_as_device(strided(0, (4,), (2,)), strided(1, (4,), (2,)), 8) is Relation.PARTIAL
    assert relate_as_device(left, strided(4, (2, 3), (6, 1)), 24) is Relation.PARTIAL  # it wraps
    assert relate_as_device(span(0, 4), strided(4, (2,), (2,)), 8) is Relation.DISJOINT


def test_overlap_needs_no_memory_behind_it():
    pitch = 1 << 30
    left = strided(0, (1 << 20, 8), (pitch, 1))
    assert not overlaps(left, strided(8, (1 << 20, 8), (pitch, 1)))
    assert overlaps(left, strided(pitch + 7, (2, 8), (pitch, 1)))


@given(st.lists(regions(least=1), min_size=12, max_size=40, unique=True), st.booleans())
def test_the_index_finds_all_that_overlap(held, has_layout):
    index = RegionIndex((lambda region: region.strides) if has_layout else None)
    for number, region in enumerate(held):
        near = {other for other, _ in index.near(region)}
        assert {other for other in index.values if overlaps(other, region)} <= near
        assert near <= set(index.values)
        index.add(region, None)
        if number % 5 == 4:
            index.remove(held[number - 2])


@settings(max_examples=500)
@given(regions(least=1) | boxes(), regions(least=1) | boxes())
@example(strided(0, (3, 3), (2, 2)), span(0, 1))  # as many indexes as its range has elements
def test_bounds_hold_a_region_and_are_exact_only_if_they_hold_no_more(region, other):
    pitches = pitches_of(other)
    lows, highs, is_exact = bounds_in(region, pitches)
    box = set(itertools.product(*(range(a, b + 1) for a, b in zip(lows, highs, strict=True))))
    own = {tuple(coordinates(place, pitches)) for place in places(region)}
    assert own == box if is_exact else own <= box


@given(boxes())
def test_a_box_is_exact_in_its_arrays_pitches_and_in_its_own(box):
    assert bounds_in(box, (30, 6, 1)).is_exact
    assert bounds_in(box, pitches_of(box)).is_exact


def test_the_index_looks_at_few_of_many_columns():
    index = RegionIndex()
    for column in range(1000):
        index.add(strided(column, (16, 1), (1000, 1)), column)
    near = [column for _, column in index.near(strided(500, (16, 1), (1000, 1)))]
    assert 500 in near
    assert len(near) <= 3


@given(regions(), st.lists(regions(), max_size=6))
def test_sets_of_regions(inner, others):
    assert lies_within(inner, others) == (places(inner) <= places(*others))
    assert places(*subtract([inner], others)) == places(inner) - places(*others)


@given(st.sets(st.integers(0, 60)))
def test_places_become_regions(chosen):
    assert places(*as_regions(np.array(sorted(chosen), np.int64))) == chosen
