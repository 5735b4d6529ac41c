"""Finds the pairs of accesses that share an element, at least one writing, with no order.

It keeps a history of its own, because the TensorMap forgets, skips and approximates, and that is
what is being checked. Like accesses are kept as sets of nodes, so pairs are counted in bulk.
"""

import functools

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.causes import race_finding, race_severity
from tmr_runtime.checks.fixes.offsets import Offsets
from tmr_runtime.checks.happens_before.graph import Graph
from tmr_runtime.checks.happens_before.ordering import Ordering
from tmr_runtime.checks.happens_before.pages import (
    Pages,
    add_node,
    add_to,
    last_in,
    nodes_in,
    without,
)
from tmr_runtime.checks.protocol import Check
from tmr_runtime.checks.roots.edges import RacingPairs
from tmr_runtime.checks.waits.explaining import explained
from tmr_runtime.checks.waits.order import HandoverOrder, Span
from tmr_runtime.findings.finding import Finding, GroupKey, Origin, origin_of
from tmr_runtime.findings.groups import Groups
from tmr_runtime.record.accesses import SIGNAL, WRITE, Access, Mode
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.lookup.trees import Bundle
from tmr_runtime.regions.overlap import covers, overlaps

Signalling = tuple[bool, Span]  # whether an access is to a signal, and the events around it

# An origin, whether the accesses are exact, and any place that they have among signals.
Like = tuple[Origin, bool, Signalling | None]
Nodes = dict[Like, Pages]
History = dict[Mode, RegionIndex[Nodes]]

_FRAGILE = "needs_reader_tracking"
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
        self.pairs, self._offsets = RacingPairs(), Offsets(self.recording)
        self._counted: dict[GroupKey, Pages] = {}  # the first sides of the present node
        self._listed: dict[GroupKey, Pages] = {}  # those of any node, once listed
        self._met_in_bundles: set[object] = set()

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        self._counted.clear()
        if isinstance(call, Task) and call.block_num > 1:  # blocks often read the same
            accesses = self._distinct(node, accesses)
        for access in accesses:
            self._compare(node, access)
        # An accessor comes before all that follows it, so it is never a first side.
        if isinstance(call, Task):
            origin = origin_of(call)
            for access in accesses:
                if access.buffer.alias or self.graph.last_user[access.buffer] is not call:
                    place = self._place_of(node, access)
                    self._remember(access, (origin, access.is_exact, place), node)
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

    def _remember(self, access: Access, like: Like, node: int) -> None:
        storage, region = access.place()
        history = self._histories.setdefault(storage, {})
        index = history.get(access.mode) or history.setdefault(access.mode, RegionIndex())
        if nodes := index.values.get(region):
            index.revised(region)
        add_node((nodes or index.add(region, {})).setdefault(like, {}), node)

    def _compare(self, node: int, access: Access) -> None:
        storage, region = access.place()
        is_host, writes = isinstance(access.call, Accessor), access.mode is WRITE
        for mode, index in self._histories.get(storage, {}).items():
            if mode not in CONFLICTS[access.mode]:
                continue
            if is_host or not index.is_crowded:
                near = index.near(region)
            else:
                near, bundles = index.bundled(region, splits_covered=writes)
                for bundle in bundles:
                    self._compare_bundle(node, access, mode, index, bundle)
            for earlier, nodes in near:
                if earlier != region and not overlaps(region, earlier):
                    continue
                racing = self._racing(node, access, mode, nodes)
                # What is ordered before an accessor can race no more, and what is ordered before a
                # write that covers it can race only where that write does.
                if is_host or (writes and (earlier == region or covers(region, earlier))):
                    if racing:
                        index.add(earlier, racing)
                    else:
                        index.remove(earlier)

    def _compare_bundle(
        self, node: int, access: Access, mode: Mode, index: RegionIndex[Nodes], bundle: Bundle
    ) -> None:
        nodes = bundle.summary(index.values.__getitem__, _united)
        second = origin_of(access.call), access.argument, access.is_exact
        found = self._conflicts(node, access, mode, nodes)
        kinds = {(kind, like, second) for kind, like, _ in found}
        if kinds <= self._met_in_bundles:
            for kind, like, firsts in found:
                self._count(kind, node, access, mode, like, firsts)
        else:  # a group's example is from its first region, whether or not that is in a bundle
            self._met_in_bundles |= kinds
            for region in bundle.regions():
                self._racing(node, access, mode, index.values[region])

    def _racing(self, node: int, access: Access, mode: Mode, nodes: Nodes) -> Nodes:
        """Count the conflicts of ``access`` with ``nodes``, and return those that are races."""
        racing = {}
        for kind, like, firsts in self._conflicts(node, access, mode, nodes):
            self._count(kind, node, access, mode, like, firsts)
            if kind != _FRAGILE:
                racing[like] = firsts
        return racing

    def _conflicts(
        self, node: int, access: Access, mode: Mode, nodes: Nodes
    ) -> list[tuple[str, Like, Pages]]:
        found = []
        for like, pages in nodes.items():
            if unordered := self._ordering.unordered_among(node, pages):
                found.append((CONFLICTS[access.mode][mode], like, unordered))
            if self._untracked and (
                fragile := self._untracked.unordered_among(node, without(pages, unordered))
            ):
                found.append((_FRAGILE, like, fragile))
        return found

    def _count(
        self, kind: str, node: int, second: Access, mode: Mode, like: Like, firsts: Pages
    ) -> None:
        origin, is_exact, place = like
        severity = race_severity(kind, second, self.recording.config)
        key = self.groups.key(kind, origin, origin_of(second.call), second.argument, severity)
        if counted := self._counted.get(key):
            add_to(counted, new := without(firsts, counted))
        else:
            new, self._counted[key] = firsts, firsts.copy()
        if new:
            self.pairs.add(key, node, new)
            self._list(key, second.call, new)
        example = functools.partial(
            self._example, kind, (_one_of(firsts), node), mode, place, second
        )
        count = sum(map(int.bit_count, new.values()))
        self.groups.add_many(key, count, example, is_exact and second.is_exact)

    def _list(self, key: GroupKey, second: Task | Accessor, firsts: Pages) -> None:
        """Offer the group only the pairs that it may keep, as there can be millions."""
        pairs, listed = self.groups.pairs[key], self._listed.setdefault(key, {})
        add_to(listed, unlisted := without(firsts, listed))
        offered = firsts if pairs.keeps_all else unlisted
        for first in nodes_in(offered):
            pairs.add(self.graph.call(first).name, second.name)
        if not offered:
            pairs.add(self.graph.call(_one_of(firsts)).name, second.name)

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
        finding = explained(finding, self.recording, self.handovers, nodes, first, second)
        return self._offsets.suspected_in(finding, first, second) if kind == "waw" else finding


def _united(parts: list[Nodes]) -> Nodes:
    united: Nodes = {}
    for part in parts:
        for like, pages in part.items():
            if like in united:
                add_to(united[like], pages)
            else:
                united[like] = pages.copy()
    return united


def _one_of(pages: Pages) -> int:
    """The latest node of the first page."""
    return last_in(*next(iter(pages.items())))


def conflict(first: Access, second: Access) -> str | None:
    """The kind of race that two accesses would be, if nothing ordered them."""
    (storage, region), (other_storage, other_region) = first.place(), second.place()
    if first.use is second.use is SIGNAL:
        return None
    if storage == other_storage and overlaps(region, other_region):
        return CONFLICTS[second.mode].get(first.mode)
    return None
