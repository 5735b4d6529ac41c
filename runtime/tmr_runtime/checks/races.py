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
from tmr_runtime.checks.roots.edges import RacingPairs
from tmr_runtime.checks.waits.explaining import explained
from tmr_runtime.checks.waits.order import HandoverOrder, Span
from tmr_runtime.findings.finding import Finding, GroupKey, Origin, origin_of
from tmr_runtime.findings.groups import Groups
from tmr_runtime.record.accesses import SIGNAL, Access, Mode
from tmr_runtime.regions.index import RegionIndex
from tmr_runtime.regions.overlap import covers, overlaps

Signalling = tuple[bool, Span]  # whether an access is to a signal, and the events around it

# An origin, a page, whether the accesses are exact, and any place that they have among signals.
Like = tuple[Origin, int, bool, Signalling | None]
Nodes = dict[Like, int]
History = dict[Mode, RegionIndex[Nodes]]

CONFLICTS = {
    Mode.READ: {Mode.WRITE: "raw", Mode.ATOMIC: "raw"},
    Mode.WRITE: {Mode.WRITE: "waw", Mode.ATOMIC: "waw", Mode.READ: "war"},
    Mode.ATOMIC: {Mode.WRITE: "waw", Mode.READ: "war"},
}


class RaceCheck(Check):
    def __init__(self, graph: Graph, handovers: HandoverOrder | None, groups: Groups) -> None:
        super().__init__(graph, handovers, groups)
        self._ordering = Ordering(graph.preds)
        differs = graph.untracked_preds != graph.preds and self.recording.imported_edges is None
        self._untracked = Ordering(graph.untracked_preds) if differs else None
        self._histories: dict[object, History] = {}
        self.pairs = RacingPairs()
        self._counted: dict[tuple[GroupKey, int], int] = {}  # the first sides of the present node
        self._listed: dict[tuple[GroupKey, int], int] = {}  # those of any node, once listed

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        self._counted.clear()
        if isinstance(call, Task) and call.block_num > 1:  # blocks often read the same
            accesses = self._distinct(node, accesses)
        for access in accesses:
            self._compare(node, access)
        # An accessor comes before all that follows it, so it is never a first side.
        if isinstance(call, Task):
            page, bit = divmod(node, PAGE)
            origin = origin_of(call)
            for access in accesses:
                if access.buffer.alias or self.graph.last_user[access.buffer] is not call:
                    place = self._place_of(node, access)
                    self._remember(access, (origin, page, access.is_exact, place), 1 << bit)
                else:
                    self._forget(access.buffer)

    def _distinct(self, node: int, accesses: list[Access]) -> list[Access]:
        firsts: dict[object, Access] = {}
        for a in accesses:
            place = self._place_of(node, a)
            firsts.setdefault((a.argument, a.buffer, a.region, a.mode, a.observed, place), a)
        return list(firsts.values())

    def _place_of(self, node: int, access: Access) -> Signalling | None:
        return None

    def _forget(self, storage: object) -> None:
        self._histories.pop(storage, None)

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
            if mode not in CONFLICTS[access.mode]:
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
                self._count(CONFLICTS[access.mode][mode], node, access, mode, key, unordered)
            if self._untracked and (
                fragile := self._untracked.unordered(node, key[1], members ^ unordered)
            ):
                self._count("needs_reader_tracking", node, access, mode, key, fragile)
        return racing

    def _count(
        self, kind: str, node: int, second: Access, mode: Mode, like: Like, members: int
    ) -> None:
        origin, page, is_exact, place = like
        severity = race_severity(kind, second, self.recording.config)
        key = self.groups.key(kind, origin, origin_of(second.call), second.argument, severity)
        counted = self._counted.get((key, page), 0)
        self._counted[key, page] = counted | members
        if members & ~counted:
            self.pairs.add(key, node, page, members & ~counted)
            self._list(key, second.call, page, members & ~counted)
        nearest = page * PAGE + members.bit_length() - 1
        example = functools.partial(self._example, kind, (nearest, node), mode, place, second)
        self.groups.add_many(
            key, (members & ~counted).bit_count(), example, is_exact and second.is_exact
        )

    def _list(self, key: GroupKey, second: Task | Accessor, page: int, firsts: int) -> None:
        """Offer the group only the pairs that it may keep, as there can be millions."""
        pairs, listed = self.groups.pairs[key], self._listed.get((key, page), 0)
        self._listed[key, page] = listed | firsts
        if not pairs.keeps_all:
            firsts = firsts & ~listed or 1 << firsts.bit_length() - 1
        while firsts:
            lowest = firsts & -firsts
            pairs.add(self.graph.call(page * PAGE + lowest.bit_length() - 1).name, second.name)
            firsts ^= lowest

    def _example(
        self,
        kind: str,
        nodes: tuple[int, int],
        mode: Mode,
        place: Signalling | None,
        second: Access,
    ) -> Finding:
        earlier = self.recording.accesses(self.graph.call(nodes[0]))
        alike = (a for a in earlier if self._place_of(nodes[0], a) == place)
        first = next(a for a in alike if a.mode is mode and conflict(a, second))
        finding = race_finding(kind, first, second, self.recording)
        return explained(finding, self.recording, self.handovers, nodes, first, second)


def conflict(first: Access, second: Access) -> str | None:
    """The kind of race that two accesses would be, if nothing ordered them."""
    (storage, region), (other_storage, other_region) = first.place(), second.place()
    if first.use is second.use is SIGNAL:
        return None
    if storage == other_storage and overlaps(region, other_region):
        return CONFLICTS[second.mode].get(first.mode)
    return None
