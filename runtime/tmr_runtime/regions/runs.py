"""Scattered elements, as arrays of runs. Making a region of each would take far longer."""

import bisect
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from tmr_runtime.regions.region import Region, axes, span, strided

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
