"""Suspects a wrong offset where two tasks write the same elements, and nothing writes others."""

import functools
from typing import NamedTuple

import attrs

from tmr_runtime.base.wording import many
from tmr_runtime.calls.call import OUTPUT_EXISTING, Accessor, Task
from tmr_runtime.findings.finding import Finding, Root, line_of
from tmr_runtime.record.accesses import READ, WRITE, Access
from tmr_runtime.record.recording import Recording
from tmr_runtime.regions.elements import runs_outside
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import Region, span
from tmr_runtime.tensors.buffer import Buffer


class Unwritten(NamedTuple):
    first: str  # the first run of such elements
    size: int
    is_one_run: bool

    def __str__(self) -> str:
        return self.first if self.is_one_run else f"{many(self.size, 'element')}, from {self.first}"


def unwritten_part(buffer: Buffer, written: set[Region]) -> Unwritten | None:
    left = runs_outside(list(written), buffer.size)
    if left is None or not len(left.starts):
        return None
    start, lengths = int(left.starts[0]), left.ends - left.starts
    first = buffer.describe(span(start, int(lengths[0])))
    return Unwritten(first, int(lengths.sum()), len(lengths) == 1)


class Offsets:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def suspected_in(self, race: Finding, first: Access, second: Access) -> Finding:
        """An edge would silence such a race, and leave the result just as wrong."""
        buffer = second.buffer
        if first.buffer is not buffer or not all(map(self._only_writes, (first, second))):
            return race
        if not self._recording.finished or not (
            left := unwritten_part(buffer, self._written[buffer])
        ):
            return race
        doubt = f"suspect an offset first: both write the same elements, and nothing writes {left}"
        fix = f"{doubt}. If both are meant to write them, {race.fix}"
        return attrs.evolve(race, fix=fix, root=Root(("offset", buffer, line_of(second.call)), fix))

    def _only_writes(self, write: Access) -> bool:
        """Two updates of one element are no sign of a wrong offset."""
        if write.mode is not WRITE or not write.observed:
            return write.mode is WRITE and write.kind is OUTPUT_EXISTING
        reads = (a for a in self._recording.accesses(write.call) if a.mode is READ)
        return not any(a.buffer is write.buffer and overlaps(a.region, write.region) for a in reads)

    @functools.cached_property
    def _written(self) -> dict[Buffer, set[Region]]:
        written: dict[Buffer, set[Region]] = {}
        for call in self._recording.calls:
            for access in (
                self._recording.accesses(call) if isinstance(call, Task | Accessor) else ()
            ):
                if access.mode is not READ:
                    written.setdefault(access.buffer, set()).add(access.region)
        return written
