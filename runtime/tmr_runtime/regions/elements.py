"""Regions as plain sets of elements, for the questions that geometry alone cannot answer."""

from collections.abc import Sequence

import numpy as np

from tmr_runtime.regions.overlap import covers, overlaps
from tmr_runtime.regions.region import Region, is_dense, span
from tmr_runtime.regions.runs import Runs, run_length

_MAX_RUNS = 1 << 22


def elements(region: Region, positions: Sequence[np.ndarray] | None = None) -> np.ndarray:
    """The sorted places of all its elements, or of those at ``positions``, given for each axis."""
    positions = positions or np.indices(region.shape, sparse=True)
    steps = (index * stride for index, stride in zip(positions, region.strides, strict=True))
    places = np.ravel(sum(steps, start=np.int64(region.offset)))
    return places if (places[1:] > places[:-1]).all() else np.unique(places)


def lies_within(inner: Region, regions: Sequence[Region]) -> bool:
    """Whether the regions together hold all of ``inner``. Past a size limit the answer is yes."""
    if inner.is_empty or any(covers(region, inner) for region in regions):
        return True
    regions = [region for region in regions if overlaps(region, inner)]
    if not regions:
        return False
    if sum(region.size // run_length(region) for region in [inner, *regions]) > _MAX_RUNS:
        return True
    return bool(Runs.of(regions).holding(Runs.of([inner])).all())


def subtract(regions: Sequence[Region], others: Sequence[Region]) -> list[Region]:
    """The elements of ``regions`` that none of ``others`` holds."""
    left = []
    for region in regions:
        if not (near := [other for other in others if overlaps(other, region)]):
            left.append(region)
        elif not any(covers(other, region) for other in near):
            places = elements(region)
            left += as_regions(places[~Runs.of(near).holding(Runs(places, places + 1))])
    return left


def runs_outside(regions: Sequence[Region], size: int) -> Runs | None:
    """The places below ``size`` that no region holds. ``None`` if the regions are too scattered."""
    if sum(region.size // run_length(region) for region in regions) > _MAX_RUNS:
        return None
    held = Runs.of([span(size, 1), *regions])
    starts = np.append(0, np.maximum.accumulate(held.ends)[:-1])
    ends = np.minimum(held.starts, size)
    return Runs(starts[starts < ends], ends[starts < ends])


def as_regions(places: np.ndarray) -> list[Region]:
    """Few regions that hold exactly these sorted places."""
    return list(Runs.at(places)) if len(places) else []


def blocks_of(region: Region, size: int) -> list[Region]:
    """The numbers of the aligned blocks, of ``size`` elements each, that ``region`` touches."""
    first, last = region.offset // size, (region.end - 1) // size
    if is_dense(region) or last - first < 2:
        return [span(first, last + 1 - first)]
    runs = Runs.of([region])
    firsts, lasts = runs.starts // size, (runs.ends - 1) // size
    reached = firsts[:, None] + np.arange((lasts - firsts).max() + 1)
    return as_regions(np.unique(reached[reached <= lasts[:, None]]))
