"""Says when an edge may not be the fix: an offset may be wrong, or the tiles may be disjoint.

Generated programs pass a whole tensor to many tasks, each of which writes its own part or adds
atomically. The sign is a kernel that races with itself again and again, on the very same view.
With data there is no need to guess, since a witness shows what a race does.
"""

import collections
import functools
import re
from typing import NamedTuple

import attrs

from tmr_runtime.base.wording import many
from tmr_runtime.calls.call import OUTPUT_EXISTING, Accessor, Task
from tmr_runtime.findings.finding import Finding, Root, Side, line_of
from tmr_runtime.findings.rules import RACES
from tmr_runtime.record.accesses import READ, WRITE, Access
from tmr_runtime.record.recording import Recording
from tmr_runtime.regions.elements import runs_outside
from tmr_runtime.regions.region import Region, overlaps, span
from tmr_runtime.tensors.tensor import Buffer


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
        if (
            buffer.window
            or not self._recording.finished
            or not (left := unwritten_part(buffer, self._written[buffer]))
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


_ENOUGH_PAIRS = 6  # four tasks, all against all


def likely_tiles(findings: list[Finding], silenced: list[Finding]) -> list[Finding]:
    """Those of ``findings`` that look like tiles, marked as such."""
    pairs = collections.Counter[str]()
    for f in findings + silenced:
        same_view = f.first.region == f.second.region
        if f.kind == "waw" and same_view and _family(f.first) == _family(f.second):
            pairs[_family(f.first)] += f.count

    def is_tiled(side: Side) -> bool:
        return side.action == "write" and not side.line and pairs[_family(side)] >= _ENOUGH_PAIRS

    guesses = (f for f in findings if f.kind in RACES and f.basis == "declared")
    # What a reviewed group has gained since is no more likely to be tiles than anything else.
    tiled = [f for f in guesses if not f.outgrown and (is_tiled(f.first) or is_tiled(f.second))]
    return [attrs.evolve(finding, likely_tiles=True) for finding in tiled]


def _family(side: Side) -> str:
    """Code generators number the copies of an unrolled kernel: ``proj``, ``proj_0``, ``proj_1``."""
    return re.sub(r"_[0-9]+$", "", side.kernel)
