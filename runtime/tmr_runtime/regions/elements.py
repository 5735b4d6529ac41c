"""Regions as sets of elements: their runs, their differences, and what holds what."""

import bisect
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import (
    Region,
    axes,
    coordinates,
    covers,
    is_dense,
    overlaps,
    span,
    strided,
)

_MOST_LISTED = 64


@attrs.frozen(eq=False)
class Runs:
    """Iterating gives regions: evenly spaced runs of one length become one."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def at(cls, places: np.ndarray) -> "Runs":
        """``places`` are sorted, and there is at least one."""
        breaks = np.flatnonzero(np.diff(places) > 1)
        firsts, lasts = np.concatenate([[0], breaks + 1]), np.concatenate([breaks, [-1]])
        return cls(places[firsts], places[lasts] + 1)

    @classmethod
    def of(cls, parts: Iterable["Region | Runs"]) -> "Runs":
        """Those of all ``parts``, of which there is at least one, sorted. They may overlap."""
        runs = [part if isinstance(part, Runs) else _runs_of(part) for part in parts]
        starts = np.concatenate([each.starts for each in runs])
        order = np.argsort(starts, kind="stable")
        return cls(starts[order], np.concatenate([each.ends for each in runs])[order])

    def __iter__(self) -> Iterator[Region]:
        starts, lengths = self.starts.tolist(), (self.ends - self.starts).tolist()
        first = 0
        while first < len(starts):
            last, start, length = first, starts[first], lengths[first]
            pitch = starts[first + 1] - start if first + 1 < len(starts) else 0
            while (
                last + 1 < len(starts)
                and lengths[last + 1] == length
                and starts[last + 1] - starts[last] == pitch
            ):
                last += 1
            rows = last - first + 1
            yield strided(start, (rows, length), (pitch, 1)) if rows > 1 else span(start, length)
            first = last + 1

    def compacted(self) -> "list[Region] | Runs":
        """Its regions, if they are few, since those then take less room."""
        if len(self.starts) > _MOST_LISTED:
            turns = np.count_nonzero(np.diff(self.starts, 2))
            if turns + np.count_nonzero(np.diff(self.ends - self.starts)) > _MOST_LISTED:
                return self
        return list(self)

    def holding(self, others: "Runs") -> np.ndarray:
        """For each of ``others``, whether these runs together hold all of it."""
        ends = np.maximum.accumulate(self.ends)
        gaps = np.flatnonzero(self.starts[1:] > ends[:-1])
        starts, ends = self.starts[np.r_[0, gaps + 1]], ends[np.r_[gaps, -1]]
        holder = np.searchsorted(starts, others.starts, side="right") - 1
        held: np.ndarray = (holder >= 0) & (ends[holder] >= others.ends)
        return held

    def shared_places(self) -> list[int]:
        """Sorted places, among which any two runs that overlap have one in common."""
        later = self.starts[1:]
        places: list[int] = later[later < np.maximum.accumulate(self.ends)[:-1]].tolist()
        return places

    def regions_around(self, places: Sequence[int]) -> Iterator[Region]:
        """Its regions whose ranges have one of these sorted places."""

        def has_any(start: int, end: int) -> bool:
            return bisect.bisect_left(places, start) < bisect.bisect_left(places, end)

        regions = self if has_any(self.starts[0], self.ends[-1]) else ()
        return (region for region in regions if has_any(region.offset, region.end))


def run_length(region: Region) -> int:
    steps = axes(region.shape, region.strides)
    return steps[-1][1] if steps and steps[-1][0] == 1 else 1


def _runs_of(region: Region) -> Runs:
    steps, length = axes(region.shape, region.strides), run_length(region)
    starts = np.array([region.offset], np.int64)
    for stride, count in steps[:-1] if length > 1 else steps:
        starts = np.add.outer(starts, np.arange(count) * stride).ravel()
    return Runs(starts, starts + length)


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


def enclosing_box(view: Region, regions: Sequence[Region]) -> Region:
    """``view`` itself if there are no regions, or if they do not line up with its axes."""
    long_axes = (axis for axis, count in enumerate(view.shape) if count > 1)
    axes = sorted(long_axes, key=lambda axis: -view.strides[axis])
    ends = {place - view.offset for region in regions for place in (region.offset, region.end - 1)}
    corners = [coordinates(place, [view.strides[axis] for axis in axes]) for place in ends]
    if not corners or not all(corners):
        return view
    extents = [(min(places), max(places)) for places in zip(*filter(None, corners), strict=True)]
    # A region that runs on into the next row needs all of the inner axes.
    for narrowed in reversed(range(1, len(axes) + 1)):
        offset, shape = view.offset, list(view.shape)
        for axis, (low, high) in zip(axes[:narrowed], extents, strict=False):
            offset, shape[axis] = offset + low * view.strides[axis], high - low + 1
        box = strided(offset, tuple(shape), view.strides)
        if covers(view, box) and all(covers(box, region) for region in regions):
            return box
    return view


_MOST_FLAGS = 1 << 30


class ElementSet:
    """It keeps regions. Once a question takes a crowd of those, it keeps a flag an element too."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._regions = RegionIndex[None]()
        self._flags: np.ndarray | None = None

    def add(self, region: Region) -> None:
        self._regions.add(region, None)
        if (flags := self._flags_of(region)) is not None:
            flags.fill(True)

    def holds(self, region: Region) -> bool:
        if region in self._regions.values:
            return True
        if self._flags is None and self._regions.is_crowded and self._size <= _MOST_FLAGS:
            self._flags = np.zeros(self._size, bool)
            for held in list(self._regions.values):
                self.add(held)
        flags = self._flags_of(region)
        if lies_within(region, self.meeting(region)) if flags is None else flags.all():
            self._regions.add(region, None)  # the next such question needs no search
            return True
        return False

    def meets(self, region: Region) -> bool:
        flags = self._flags_of(region)
        return bool(self.meeting(region) if flags is None else flags.any())

    def meeting(self, region: Region) -> list[Region]:
        return [held for held, _ in self._regions.near(region) if overlaps(held, region)]

    def _flags_of(self, region: Region) -> np.ndarray | None:
        if self._flags is None or region.end > self._size:
            return None
        return np.ndarray(region.shape, bool, self._flags, region.offset, region.strides)
