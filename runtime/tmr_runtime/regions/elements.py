"""Regions as plain sets of elements, for the questions that geometry alone cannot answer."""

from collections.abc import Sequence

import numpy as np

from tmr_runtime.regions.overlap import covers, overlaps
from tmr_runtime.regions.region import Region, axes, is_dense, span, strided

_MAX_RUNS = 1 << 22


def elements(region: Region, where: np.ndarray) -> np.ndarray:
    """The sorted places of the elements at which ``where``, of the region's shape, is true."""
    places = sum(
        (index * stride for index, stride in zip(np.nonzero(where), region.strides, strict=True)),
        start=np.int64(region.offset),
    )
    return np.unique(places)


def lies_within(inner: Region, regions: Sequence[Region]) -> bool:
    """Whether the regions together hold all of ``inner``. Past a size limit the answer is yes."""
    if inner.is_empty or any(covers(region, inner) for region in regions):
        return True
    regions = [region for region in regions if overlaps(region, inner)]
    if not regions:
        return False
    if sum(region.size // _run_length(region) for region in [inner, *regions]) > _MAX_RUNS:
        return True
    return bool(_held(regions, _run_starts(inner), _run_length(inner)).all())


def subtract(regions: Sequence[Region], others: Sequence[Region]) -> list[Region]:
    """The elements of ``regions`` that none of ``others`` holds."""
    left = []
    for region in regions:
        if not (near := [other for other in others if overlaps(other, region)]):
            left.append(region)
        elif not any(covers(other, region) for other in near):
            places = elements(region, np.ones(region.shape, bool))
            left += as_regions(places[~_held(near, places, 1)])
    return left


def as_regions(places: np.ndarray) -> list[Region]:
    """Few regions that hold exactly these sorted places: evenly spaced runs become one."""
    if not len(places):
        return []
    breaks = np.flatnonzero(np.diff(places) > 1) + 1
    starts = places[np.r_[0, breaks]].tolist()
    lengths = np.diff(np.r_[0, breaks, len(places)]).tolist()
    regions, first = [], 0
    while first < len(starts):
        last, length = first, lengths[first]
        pitch = starts[first + 1] - starts[first] if first + 1 < len(starts) else 0
        while (
            last + 1 < len(starts)
            and lengths[last + 1] == length
            and starts[last + 1] - starts[last] == pitch
        ):
            last += 1
        rows = last - first + 1
        start = starts[first]
        regions.append(
            strided(start, (rows, length), (pitch, 1)) if rows > 1 else span(start, length)
        )
        first = last + 1
    return regions


def blocks_of(region: Region, size: int) -> list[Region]:
    """The numbers of the aligned blocks, of ``size`` elements each, that ``region`` touches."""
    if is_dense(region):
        first = region.offset // size
        return [span(first, (region.end - 1) // size + 1 - first)]
    starts = _run_starts(region)
    firsts, lasts = starts // size, (starts + _run_length(region) - 1) // size
    reached = firsts[:, None] + np.arange((lasts - firsts).max() + 1)
    return as_regions(np.unique(reached[reached <= lasts[:, None]]))


def _held(regions: Sequence[Region], starts: np.ndarray, length: int) -> np.ndarray:
    """For each run of ``length`` elements from ``starts``, whether the regions hold all of it."""
    runs = [(_run_starts(region), _run_length(region)) for region in regions]
    firsts = np.concatenate([first for first, _ in runs])
    order = np.argsort(firsts)
    firsts = firsts[order]
    ends = np.maximum.accumulate(np.concatenate([first + n for first, n in runs])[order])
    gaps = np.flatnonzero(firsts[1:] > ends[:-1])
    firsts, ends = firsts[np.r_[0, gaps + 1]], ends[np.r_[gaps, -1]]
    holder = np.searchsorted(firsts, starts, side="right") - 1
    held: np.ndarray = (holder >= 0) & (ends[holder] >= starts + length)
    return held


def _run_length(region: Region) -> int:
    steps = axes(region.shape, region.strides)
    return steps[-1][1] if steps and steps[-1][0] == 1 else 1


def _run_starts(region: Region) -> np.ndarray:
    steps = axes(region.shape, region.strides)
    starts = np.array([region.offset], np.int64)
    for stride, count in steps[:-1] if _run_length(region) > 1 else steps:
        starts = np.add.outer(starts, np.arange(count) * stride).ravel()
    return starts
