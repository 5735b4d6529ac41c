"""Finds scalar stores that undo each other, although they are to different elements.

A scalar store goes through its core's own cache, which writes back a whole line at a time. So of
two cores that store into one line with no order, the later restores the other's old bytes.
"""

import collections

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.fixes.ordering import ordering_fix
from tmr_runtime.record.accesses import Access
from tmr_runtime.regions.elements import blocks_of
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Region, overlaps
from tmr_runtime.tensors.tensor import Buffer

LINE_BYTES = 64

Stores = dict[Region, Access]  # the latest to each region


class CacheLineCheck(Check):
    def begin(self) -> None:
        self._by_lines = collections.defaultdict[Buffer, RegionIndex[Stores]](RegionIndex)

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        for store in accesses if self.recording.observations else ():
            if store.is_cached:
                for lines in blocks_of(store.region, LINE_BYTES // store.buffer.dtype.itemsize):
                    self._compare(store, lines)

    def _compare(self, store: Access, lines: Region) -> None:
        index = self._by_lines[store.buffer]
        for other_lines, stores in index.near(lines):
            for other in stores.values() if overlaps(other_lines, lines) else ():
                # Two stores to one element are a race, or a block conflict, already.
                if not self.graph.orders(other, store) and not overlaps(other.region, store.region):
                    self.groups.add(self._finding(other, store))
                    break
        (index.values.get(lines) or index.add(lines, {}))[store.region] = store

    def _finding(self, first: Access, second: Access) -> Finding:
        name, per_line = second.buffer.name, LINE_BYTES // second.buffer.dtype.itemsize
        fix = f"give each its own line of {name}, of {per_line} elements"
        fix += f", or store with a tile instruction{at(second.line)}"
        would_hang = self.graph.needs_start_of(first, second)
        if first.call is not second.call and isinstance(first.call, Task) and not would_hang:
            fix += f", or {ordering_fix([first.call], second.call, self.recording.config)}"
        both = f"{first.who_exactly} and {second.who_exactly}"
        return Finding(
            kind="cache_line_conflict",
            summary=f"{both} store into one cache line of {name}",
            tensor=name,
            first=Side.of(first),
            second=Side.of(second),
            cause="shared_line",
            why=f"each core writes back all {LINE_BYTES} bytes, so the later undoes the other",
            fix=fix,
        )
