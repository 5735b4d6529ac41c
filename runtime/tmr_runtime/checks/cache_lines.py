"""Finds scalar stores that undo another store, although they are to different elements.

A scalar store goes through its core's own cache, which writes back a whole line at a time. So of
two cores that store into one line with no order, the later restores the other's old bytes. A tile
store passes the cache by, so it undoes nothing, but can be undone.
"""

import collections

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.fixes.ordering import ordering_fix
from tmr_runtime.fixes.races import race_severity
from tmr_runtime.record.accesses import DATA, SLOT, Access
from tmr_runtime.regions.elements import blocks_of
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Region, overlaps
from tmr_runtime.tensors.tensor import Buffer

LINE_BYTES = 64

Stores = dict[Region, Access]  # the latest to each region


class CacheLineCheck(Check):
    def begin(self) -> None:
        # By buffer, and by whether they go through a cache.
        self._by_lines = collections.defaultdict[tuple[Buffer, bool], RegionIndex[Stores]](
            RegionIndex
        )
        units = (unit for task in self.recording.observations.values() for unit in task.values())
        self._cached = {a.buffer for unit in units for a in unit.accesses if a.is_cached}

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        for store in accesses if self._cached else ():
            if store.is_cached or (store.buffer in self._cached and _is_direct_store(store)):
                for lines in blocks_of(store.region, LINE_BYTES // store.buffer.dtype.itemsize):
                    self._compare(store, lines, with_cached=True)
                    if store.is_cached:
                        self._compare(store, lines, with_cached=False)
                    index = self._by_lines[store.buffer, store.is_cached]
                    (index.values.get(lines) or index.add(lines, {}))[store.region] = store

    def _compare(self, store: Access, lines: Region, with_cached: bool) -> None:
        for other_lines, stores in self._by_lines[store.buffer, with_cached].near(lines):
            for other in stores.values() if overlaps(other_lines, lines) else ():
                # Two stores to one element are a race, or a block conflict, already.
                if not self.graph.orders(other, store) and not overlaps(other.region, store.region):
                    self.groups.add(self._finding(other, store))
                    break

    def _finding(self, first: Access, second: Access) -> Finding:
        name, per_line = second.name, LINE_BYTES // second.buffer.dtype.itemsize
        fix = f"give each its own line of {name}, of {per_line} elements"
        fix += (
            f", or store with a tile instruction{at((second if second.is_cached else first).line)}"
        )
        would_hang = self.graph.needs_start_of(first, second)
        if first.call is not second.call and isinstance(first.call, Task) and not would_hang:
            fix += f", or {ordering_fix([first.call], second.call, self.recording.config)}"
        both = f"{first.who_exactly} and {second.who_exactly}"
        return Finding(
            kind="cache_line_conflict",
            severity=race_severity("cache_line_conflict", second, self.recording, is_exact=True),
            summary=f"{both} store into one cache line of {name}",
            tensor=name,
            first=Side.of(first),
            second=Side.of(second),
            cause="shared_line",
            why=f"a cache writes back all {LINE_BYTES} bytes of a line, which can undo the other",
            fix=fix,
        )


def _is_direct_store(access: Access) -> bool:
    return access.is_direct and access.use in (DATA, SLOT)
