"""Finds launches that race through the host's memory.

A launch reads a tensor of the host's when it begins, by copying it in, and writes it when it ends,
by copying all of it back. So a launch that changes any of a tensor races with one that reads that
part, and with any other that copies that part back: the later copy undoes the change.
"""

import collections
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import NOT_UPLOADED, Accessor, External, Kind, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.fixes.launches import launch_fix, launch_witnesses, why_unordered
from tmr_runtime.record.accesses import READ, WRITE, Access
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Region, covers, is_row_major, overlaps, strided, whole
from tmr_runtime.tensors.tensor import Buffer, Tensor

Deed = Literal["read", "write", "copy"]  # the last is back to the host, changed or not
_RIVALS: dict[Deed, tuple[Deed, ...]] = {
    "read": ("write",),
    "write": ("copy", "read"),
    "copy": ("write",),
}


class _Use(NamedTuple):
    launch: Launch
    deed: Deed
    part: Tensor  # of the host's memory


class HostCopyCheck(Check):
    def begin(self) -> None:
        externals = (c for c in self.recording.calls if isinstance(c, External) and c.source)
        self._copies = {c.tensor.buffer: c for c in externals} if self.graph.begins else {}
        sources = collections.Counter(map(_storage, self._copies.values()))
        written = {_storage(copy) for copy in self._copies.values() if copy.direction != "in"}
        shared = {storage for storage in written if sources[storage] > 1}
        self._touched: dict[Buffer, dict[tuple[Deed, Region], None]] = {
            buffer: {} for buffer, copy in self._copies.items() if _storage(copy) in shared
        }

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        for access in accesses if self._touched else ():
            if (touched := self._touched.get(access.buffer)) is not None:
                if access.mode is not WRITE or (access.kind is Kind.INOUT and not access.is_exact):
                    touched["read", access.region] = None
                if access.mode is not READ:
                    touched["write", access.region] = None

    def finish(self) -> None:
        earlier = collections.defaultdict[object, RegionIndex[list[_Use]]](RegionIndex)
        for buffer in self._touched:
            for use in self._uses(self._copies[buffer]):
                storage, region = use.part.buffer.place(use.part.region)
                for deed in _RIVALS[use.deed]:
                    for other, uses in earlier[storage, deed].near(region):
                        for first in uses if overlaps(other, region) else ():
                            self._compare(first, use)
                self._remember(earlier[storage, use.deed], region, use)

    def _uses(self, copy: External) -> Iterator[_Use]:
        assert copy.source and copy.launch is not None
        launch, source = self.recording.launches[copy.launch], copy.source
        touched, everything = self._touched[copy.tensor.buffer], whole(source.shape)
        if copy.direction in NOT_UPLOADED:  # what it leaves unwritten comes back as garbage
            touched = {("write", everything): None}
        elif launch.chip is None:
            touched = {("read", everything): None, ("write", everything): None}
        for deed, region in touched:
            if deed == "read" or copy.direction != "in":
                moved = strided(source.offset + region.offset, region.shape, region.strides)
                part = Tensor(source.buffer, moved) if is_row_major(source.region) else source
                yield _Use(launch, deed, part)
        if copy.direction != "in":
            yield _Use(launch, "copy", source)

    def _remember(self, index: RegionIndex[list[_Use]], region: Region, use: _Use) -> None:
        """An earlier use that this one covers and follows can race only where this one does."""
        for other, uses in index.near(region):
            if covers(region, other):
                uses[:] = [
                    old for old in uses if not self.graph.ends_before(old.launch, use.launch)
                ]
                if not uses:
                    index.remove(other)
        (index.values.get(region) or index.add(region, [])).append(use)

    def _compare(self, first: _Use, second: _Use) -> None:
        write, other = (first, second) if first.deed == "write" else (second, first)
        graph, one, another = self.graph, write.launch, other.launch
        moments = graph.begins if other.deed == "read" else graph.ends
        is_ordered = one is another or self.graph.ends_before(one, another)
        if not (is_ordered or graph.comes_before(moments[another.number], graph.ends[one.number])):
            self.groups.add(_finding(first, second))


def _storage(copy: External) -> object:
    assert copy.source
    return copy.source.buffer.place(copy.source.region)[0]


def _finding(first: _Use, second: _Use) -> Finding:
    write, other = (first, second) if first.deed == "write" else (second, first)
    name, why = second.part.buffer.name, why_unordered(first.launch, second.launch)
    fix = launch_fix(first.launch, second.launch, name)
    if other.deed == "copy":
        kind, cause = "waw", "lost_copy_back"
        summary = f"{other.launch} copies all of {other.part} back, which can undo the write "
        summary += f"of {write.part} by {write.launch}"
        why = f"each works on a private copy, the last to end overwrites the host's, and {why}"
        fix = f"pass each only the part of {name} that it writes{at(other.launch.site)}, or {fix}"
    else:
        kind, cause = "raw" if write is first else "war", "launches_unordered"
        summary = f"{other.launch} copies {other.part} in while {write.launch} may still write it"
    sides = [Side.of_launch(use.launch, use.deed, str(use.part)) for use in (first, second)]
    return Finding(
        kind=kind,
        summary=summary,
        tensor=name,
        first=sides[0],
        second=sides[1],
        cause=cause,
        why=why,
        fix=fix,
        witnesses=launch_witnesses(first.launch, second.launch, is_update=kind == "waw"),
    )
