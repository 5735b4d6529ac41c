"""Finds the pairs of accesses that share an element, at least one writing, with no order.

It keeps a history of its own, because the TensorMap forgets, skips and approximates, and that is
what is being checked. Like accesses are kept as sets of nodes, so pairs are counted in bulk.
"""

import functools

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.causes import race_finding, race_severity
from tmr_runtime.checks.graph import Graph
from tmr_runtime.checks.ordering import PAGE, Ordering
from tmr_runtime.checks.protocol import Check
from tmr_runtime.findings.finding import Finding, GroupKey, Origin, origin_of
from tmr_runtime.findings.groups import Groups
from tmr_runtime.record.accesses import Access, Mode
from tmr_runtime.regions.index import RegionIndex
from tmr_runtime.regions.overlap import covers, overlaps

Like = tuple[Origin, int, bool]  # an origin, a page, and whether the accesses are exact
Nodes = dict[Like, int]
History = dict[Mode, RegionIndex[Nodes]]

_CONFLICTS = {
    Mode.READ: {Mode.WRITE: "raw", Mode.ATOMIC: "raw"},
    Mode.WRITE: {Mode.WRITE: "waw", Mode.ATOMIC: "waw", Mode.READ: "war"},
    Mode.ATOMIC: {Mode.WRITE: "waw", Mode.READ: "war"},
}


class RaceCheck(Check):
    def __init__(self, graph: Graph, groups: Groups) -> None:
        super().__init__(graph, groups)
        self._ordering = Ordering(graph.preds)
        differs = graph.untracked_preds != graph.preds and self.recording.imported_edges is None
        self._untracked = Ordering(graph.untracked_preds) if differs else None
        self._histories: dict[object, History] = {}
        self._counted: dict[tuple[GroupKey, int], int] = {}  # the first sides of the present node

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        self._counted.clear()
        if isinstance(call, Task) and call.block_num > 1:  # blocks often read the same
            accesses = list(
                {
                    (a.argument, a.buffer, a.region, a.mode, a.observed): a
                    for a in reversed(accesses)
                }.values()
            )[::-1]
        for access in accesses:
            self._compare(node, access)
        # An accessor comes before all that follows it, so it is never a first side.
        if isinstance(call, Task):
            page, bit = divmod(node, PAGE)
            origin = origin_of(call)
            for access in accesses:
                if access.buffer.alias or self.graph.last_user[access.buffer] is not call:
                    self._remember(access, (origin, page, access.is_exact), 1 << bit)
                else:
                    self._histories.pop(access.buffer, None)

    def _remember(self, access: Access, key: Like, bit: int) -> None:
        storage, region = access.place()
        history = self._histories.setdefault(storage, {})
        index = history.get(access.mode) or history.setdefault(access.mode, RegionIndex())
        if nodes := index.values.get(region):
            nodes[key] = nodes.get(key, 0) | bit
        else:
            index.add(region, {key: bit})

    def _compare(self, node: int, access: Access) -> None:
        storage, region = access.place()
        for mode, index in self._histories.get(storage, {}).items():
            if mode not in _CONFLICTS[access.mode]:
                continue
            for earlier, nodes in index.near(region):
                if earlier != region and not overlaps(region, earlier):
                    continue
                racing = self._racing(node, access, mode, nodes)
                # What is ordered before an accessor can race no more, and what is ordered before a
                # write that covers it can race only where that write does.
                is_host = isinstance(access.call, Accessor)
                if is_host or (access.mode is Mode.WRITE and covers(region, earlier)):
                    if racing:
                        index.values[earlier] = racing
                    else:
                        index.remove(earlier)

    def _racing(self, node: int, access: Access, mode: Mode, nodes: Nodes) -> Nodes:
        racing = {}
        for key, members in nodes.items():
            if unordered := self._ordering.unordered(node, key[1], members):
                racing[key] = unordered
                self._count(_CONFLICTS[access.mode][mode], access, mode, key, unordered)
            if self._untracked and (
                fragile := self._untracked.unordered(node, key[1], members ^ unordered)
            ):
                self._count("needs_reader_tracking", access, mode, key, fragile)
        return racing

    def _count(self, kind: str, second: Access, mode: Mode, like: Like, members: int) -> None:
        origin, page, is_exact = like
        severity = race_severity(kind, second, self.recording.config)
        key = self.groups.key(kind, origin, origin_of(second.call), second.argument, severity)
        counted = self._counted.get((key, page), 0)
        self._counted[key, page] = counted | members
        nearest = page * PAGE + members.bit_length() - 1
        example = functools.partial(self._example, kind, nearest, mode, second)
        self.groups.add_many(
            key, (members & ~counted).bit_count(), example, is_exact and second.is_exact
        )

    def _example(self, kind: str, node: int, mode: Mode, second: Access) -> Finding:
        earlier = self.recording.accesses(self.graph.call(node))
        first = next(a for a in earlier if a.mode is mode and conflict(a, second))
        return race_finding(kind, first, second, self.recording)


def conflict(first: Access, second: Access) -> str | None:
    """The kind of race that two accesses would be, if nothing ordered them."""
    (storage, region), (other_storage, other_region) = first.place(), second.place()
    if storage == other_storage and overlaps(region, other_region):
        return _CONFLICTS[second.mode].get(first.mode)
    return None
