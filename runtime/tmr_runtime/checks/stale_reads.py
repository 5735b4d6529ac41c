"""Finds scalar loads of a window that a wait orders, and that still get an old value.

A load that hits its core's cache gets what memory held when that line was cached. So a write that
comes before the load must come before that moment too.
"""

import collections

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.fixes.inside import stale_read_finding
from tmr_runtime.record.accesses import DATA, READ, Access
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import overlaps
from tmr_runtime.tensors.tensor import Buffer


class StaleReadCheck(Check):
    def begin(self) -> None:
        units = (unit for task in self.recording.observations.values() for unit in task.values())
        self._buffers = {a.buffer for u in units for a in u.accesses if a.cached_in is not None}
        self._reads: list[Access] = []
        self._writes = collections.defaultdict[Buffer, RegionIndex[list[Access]]](RegionIndex)

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        for access in accesses if self._buffers else ():
            if access.cached_in is not None and access.use is DATA:
                self._reads.append(access)
            elif access.mode is not READ and access.is_exact and access.buffer in self._buffers:
                index = self._writes[access.buffer]
                (index.values.get(access.region) or index.add(access.region, [])).append(access)

    def finish(self) -> None:
        for read in self._reads:
            (caching, _), (loading, _) = map(
                self.graph.span, (read.but(phase=read.cached_in), read)
            )
            for region, writes in self._writes[read.buffer].near(read.region):
                for write in writes if overlaps(region, read.region) else ():
                    after, is_own = (
                        self.graph.span(write)[1],
                        write.call is read.call and write.unit == read.unit,
                    )
                    is_earlier = write.call is not read.call and self._ends_first(write, read)
                    if after & loading and not (after & caching or is_own or is_earlier):
                        self.groups.add(stale_read_finding(write, read))

    def _ends_first(self, write: Access, read: Access) -> bool:
        return self.graph.is_before(self.graph.node_of(write.call), self.graph.node_of(read.call))
