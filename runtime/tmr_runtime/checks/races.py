"""Finds the pairs of accesses that share an element, at least one writing, with no order.

It keeps a history of its own, because the TensorMap forgets, skips and approximates, and that is
what is being checked. Like accesses are kept as sets of nodes, so pairs are counted in bulk.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, GroupKey, Origin, origin_of
from tmr_runtime.fixes.doubts import Offsets
from tmr_runtime.fixes.missing_edges import RacingPairs
from tmr_runtime.fixes.races import race_finding, race_severity
from tmr_runtime.order import ancestors
from tmr_runtime.order.graph import NO_EVENTS, Chains, Span, are_ordered
from tmr_runtime.record.accesses import SIGNAL, WRITE, Access, Mode
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.lookup.trees import Bundle
from tmr_runtime.regions.region import covers, overlaps

# What makes accesses alike: an origin, whether they are exact, and the signals' events around them.
Likeness = tuple[Origin, bool, Span]
Nodes = dict[Likeness, ancestors.Pages]
AccessKind = tuple[Mode, bool]  # and whether it is to a signal
History = dict[AccessKind, RegionIndex[Chains[Likeness, ancestors.Pages]]]

_FRAGILE = "needs_reader_tracking"
CONFLICTS = {
    Mode.READ: {Mode.WRITE: "raw", Mode.ATOMIC: "raw"},
    Mode.WRITE: {Mode.WRITE: "waw", Mode.ATOMIC: "waw", Mode.READ: "war"},
    Mode.ATOMIC: {Mode.WRITE: "waw", Mode.READ: "war"},
}


class RaceCheck(Check):
    def begin(self) -> None:
        graph = self.graph
        differs = graph.untracked_preds != graph.preds and self.recording.imported_edges is None
        self._untracked = ancestors.Ordering(graph.untracked_preds) if differs else None
        self._histories: dict[object, History] = {}
        self.pairs, self._offsets = RacingPairs(), Offsets(self.recording)
        self._counted: dict[GroupKey, ancestors.Pages] = {}  # the first sides of the present node
        self._listed: dict[GroupKey, ancestors.Pages] = {}  # those of any node, once listed
        self._met_in_bundles: set[object] = set()

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        self._counted.clear()
        if isinstance(call, Task) and call.block_num > 1:  # blocks often read the same
            accesses = self._distinct(accesses)
        is_final = self.graph.precedes_the_rest(call)
        for access in accesses:
            self._compare(node, access, is_final)
        origin = origin_of(call)
        for access in () if is_final else accesses:
            if access.buffer.alias or self.graph.last_user[access.buffer] is not call:
                self._remember(access, origin, node)
            else:
                self._histories.pop(access.buffer, None)

    def _distinct(self, accesses: list[Access]) -> list[Access]:
        firsts: dict[object, Access] = {}
        for a in accesses:
            access_kind = a.mode, a.use is SIGNAL, a.observed, self.graph.span(a)
            firsts.setdefault((a.argument, a.buffer, a.region, access_kind), a)
        return list(firsts.values())

    def _remember(self, access: Access, origin: Origin, node: int) -> None:
        (storage, region), span = access.place(), self.graph.span(access)
        history = self._histories.setdefault(storage, {})
        access_kind = access.mode, access.use is SIGNAL
        index = history.get(access_kind) or history.setdefault(access_kind, RegionIndex())
        if chains := index.values.get(region):
            index.revised(region)
        nodes = (chains or index.add(region, Chains())).at(span)
        ancestors.add_node(nodes.setdefault((origin, access.is_exact, span), {}), node)

    def _compare(self, node: int, access: Access, is_final: bool) -> None:
        """Earlier accesses that can race no more are forgotten on the way.

        Those are the ones before a call that ``is_final``, as it precedes all that follows it, and
        the ones before a write that covers them, which can race only where that write does. A
        signal shields nothing, and nor does a write that a later task may come before.
        """
        storage, region = access.place()
        if not (history := self._histories.get(storage)):
            return
        span, is_signal = self.graph.span(access), access.use is SIGNAL
        shields = access.mode is WRITE and not is_signal
        shields = shields and not self.graph.follows_a_later_task(node, span)
        for access_kind, index in history.items():
            if access_kind[0] not in CONFLICTS[access.mode] or (is_signal and access_kind[1]):
                continue
            if is_final or not index.is_crowded:
                near = index.near(region)
            else:
                near, bundles = index.bundled(region, splits_covered=shields)
                for bundle in bundles:
                    self._compare_bundle(node, access, access_kind, index, bundle)
            for earlier, chains in near:
                if earlier != region and not overlaps(region, earlier):
                    continue
                forgets = is_final or (shields and (earlier == region or covers(region, earlier)))
                chains.revise(
                    span, functools.partial(self._racing, node, access, access_kind, forgets)
                )
                if not chains:
                    index.remove(earlier)
                elif forgets:
                    index.revised(earlier)

    def _compare_bundle(
        self,
        node: int,
        access: Access,
        access_kind: AccessKind,
        index: RegionIndex[Chains[Likeness, ancestors.Pages]],
        bundle: Bundle,
    ) -> None:
        span = self.graph.span(access)
        summary = bundle.summary(lambda region: _summary_of(index.values[region].all()), _united)
        if are_ordered(summary.span, span):
            return
        nodes = {(*alike, summary.span): pages for alike, pages in summary.nodes.items()}
        second = origin_of(access.call), access.argument, access.is_exact
        found = self._conflicts(node, access, access_kind[0], nodes)
        kinds = {(kind, likeness[:2], second) for kind, likeness, _ in found}
        if not found or (summary.has_one_span and kinds <= self._met_in_bundles):
            for kind, likeness, firsts in found:
                self._count(kind, node, access, access_kind, likeness, firsts)
        else:  # a group's example is from its first region, whether or not that is in a bundle
            self._met_in_bundles |= kinds if summary.has_one_span else set()
            count_races = functools.partial(self._racing, node, access, access_kind, False)
            for region in bundle.regions():
                index.values[region].revise(span, count_races)

    def _racing(
        self, node: int, access: Access, access_kind: AccessKind, forgets: bool, nodes: Nodes
    ) -> Nodes:
        """Count the conflicts of ``access`` with ``nodes``. Returns those that are to be kept."""
        racing = {}
        for kind, likeness, firsts in self._conflicts(node, access, access_kind[0], nodes):
            self._count(kind, node, access, access_kind, likeness, firsts)
            if kind != _FRAGILE:
                racing[likeness] = firsts
        return racing if forgets else nodes

    def _conflicts(
        self, node: int, access: Access, mode: Mode, nodes: Nodes
    ) -> list[tuple[str, Likeness, ancestors.Pages]]:
        found = []
        for likeness, pages in nodes.items():
            if unordered := self.graph.ordering.unordered_among(node, pages):
                found.append((CONFLICTS[access.mode][mode], likeness, unordered))
            if self._untracked and (
                fragile := self._untracked.unordered_among(
                    node, ancestors.without(pages, unordered)
                )
            ):
                found.append((_FRAGILE, likeness, fragile))
        return found

    def _count(
        self,
        kind: str,
        node: int,
        second: Access,
        access_kind: AccessKind,
        likeness: Likeness,
        firsts: ancestors.Pages,
    ) -> None:
        origin, is_exact, span = likeness
        severity = race_severity(kind, second, self.recording, is_exact and second.is_exact)
        key = self.groups.key(kind, origin, origin_of(second.call), second.argument, severity)
        if counted := self._counted.get(key):
            ancestors.add_to(counted, new := ancestors.without(firsts, counted))
        else:
            new, self._counted[key] = firsts, firsts.copy()
        if new:
            self.pairs.add(key, node, new)
            self._list(key, second.call, new)
        example = functools.partial(self._example, kind, _one_of(firsts), access_kind, span, second)
        count = sum(map(int.bit_count, new.values()))
        self.groups.add_many(key, count, example, is_exact and second.is_exact)

    def _list(self, key: GroupKey, second: Task | Accessor, firsts: ancestors.Pages) -> None:
        """Offer the group only the pairs that it may keep, as there can be millions."""
        pairs, listed = self.groups.pairs[key], self._listed.setdefault(key, {})
        ancestors.add_to(listed, unlisted := ancestors.without(firsts, listed))
        offered = firsts if pairs.keeps_all else unlisted
        for first in ancestors.nodes_in(offered):
            pairs.add(self.graph.call(first).name, second.name)
        if not offered:
            pairs.add(self.graph.call(_one_of(firsts)).name, second.name)

    def _example(
        self, kind: str, node: int, access_kind: AccessKind, span: Span, second: Access
    ) -> Finding:
        earlier = self.recording.accesses(self.graph.call(node))
        alike = (
            a for a in earlier if (a.mode, a.use is SIGNAL) == access_kind and conflict(a, second)
        )
        first = next(a for a in alike if self.graph.span(a) == span)
        finding = race_finding(kind, first, second, self.graph)
        return self._offsets.suspected_in(finding, first, second) if kind == "waw" else finding


class _Summary(NamedTuple):
    """Many accesses, whatever their spans. Its own has the events that all of those have."""

    nodes: dict[tuple[Origin, bool], ancestors.Pages]
    span: Span
    has_one_span: bool


def _summary_of(parts: Iterable[Nodes]) -> _Summary:
    items = (item for part in parts for item in part.items())
    return _united([_Summary({like[:2]: pages}, like[2], True) for like, pages in items])


def _united(parts: list[_Summary]) -> _Summary:
    parts = [part for part in parts if part.nodes]
    nodes: dict[tuple[Origin, bool], ancestors.Pages] = {}
    before, after = parts[0].span if parts else NO_EVENTS
    for part in parts:
        before, after = before & part.span[0], after & part.span[1]
        for alike, pages in part.nodes.items():
            ancestors.add_to(nodes.setdefault(alike, {}), pages)
    has_one_span = all(part.has_one_span and part.span == (before, after) for part in parts)
    return _Summary(nodes, (before, after), has_one_span)


def _one_of(pages: ancestors.Pages) -> int:
    """The latest node of the first page."""
    return ancestors.last_in(*next(iter(pages.items())))


def conflict(first: Access, second: Access) -> str | None:
    """The kind of race that two accesses would be, if nothing ordered them."""
    (storage, region), (other_storage, other_region) = first.place(), second.place()
    if first.use is second.use is SIGNAL:
        return None
    if storage == other_storage and overlaps(region, other_region):
        return CONFLICTS[second.mode].get(first.mode)
    return None
