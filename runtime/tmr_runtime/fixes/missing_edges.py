"""Finds few edges that together order every racing pair.

Calls are taken in order. Each gets an edge from the latest of its rivals that the graph, with the
edges added so far, still leaves unordered. Races further down then often need none of their own.

If a dummy lacks its dependency, each of the tasks behind it races, and each would get an edge. One
edge does for all: from a task that follows all their sources, to one that precedes all of them.
"""

import heapq
from collections.abc import Collection, Iterator

import attrs

from tmr_runtime.calls.call import Task
from tmr_runtime.findings.finding import GroupKey, line_of
from tmr_runtime.order.ancestors import Ordering, Pages, Preds, as_pages, last_in
from tmr_runtime.order.graph import Graph

_MOST_KEPT = 200_000


class RacingPairs:
    """Which nodes race in each group, in bulk. Past a limit, a group is left to stand alone."""

    def __init__(self) -> None:
        self.groups: dict[GroupKey, list[tuple[int, int, int]] | None] = {}
        self._room = _MOST_KEPT

    def add(self, group: GroupKey, second: int, firsts: Pages) -> None:
        if (kept := self.groups.setdefault(group, [])) is not None:
            kept += [(second, page, members) for page, members in firsts.items()]
            self._room -= len(firsts)
            if self._room < 0:
                self.groups[group], self._room = None, self._room + len(kept)


@attrs.define(eq=False)
class MissingEdges:
    """From each of ``sources`` to ``target``."""

    sources: list[int]
    target: int
    direct: list[GroupKey]  # the groups in which these very pairs race
    indirect: list[GroupKey] = attrs.Factory(list)  # those whose first pair they order


def missing_edges(
    preds: Preds, pairs: RacingPairs, groups: Collection[GroupKey]
) -> list[MissingEdges]:
    """By target. Every group is direct for some of them, or else indirect for just one."""
    rivals: dict[int, list[tuple[GroupKey, int, int]]] = {}
    for group in groups:
        for second, page, firsts in pairs.groups[group] or ():
            rivals.setdefault(second, []).append((group, page, firsts))
    mended, edges = list(preds), dict[int, MissingEdges]()
    ordering = Ordering(mended)
    for node in sorted(rivals):
        left: dict[int, int] = {}
        for _, page, firsts in rivals[node]:
            left[page] = left.get(page, 0) | firsts
        if sources := latest(ordering, {p: ordering.unordered(node, p, left[p]) for p in left}):
            needed = as_pages(sources)
            direct = [group for group, page, firsts in rivals[node] if firsts & needed.get(page, 0)]
            edges[node] = MissingEdges(sources, node, list(dict.fromkeys(direct)))
            mended[node] += tuple(sources)
            ordering.forget(node)
    direct_somewhere = {group for each in edges.values() for group in each.direct}
    for group in groups:
        if group not in direct_somewhere:
            second, page, firsts = (pairs.groups[group] or [])[0]
            path = path_back(mended, ordering, last_in(page, firsts), second)
            target = next(node for node, pred in path if pred not in preds[node])
            edges[target].indirect.append(group)
    return list(edges.values())


def unmended(
    preds: Preds, edges: list[MissingEdges], pairs: RacingPairs, groups: Collection[GroupKey]
) -> set[GroupKey]:
    """Those of ``groups`` that would still race with only these edges added."""
    ordering = Ordering(with_edges(preds, edges))
    return {g for g in groups if any(ordering.unordered(*kept) for kept in pairs.groups[g] or ())}


def with_edges(preds: Preds, edges: list[MissingEdges]) -> Preds:
    mended = list(preds)
    for edge in edges:
        mended[edge.target] += tuple(edge.sources)
    return mended


def latest(ordering: Ordering, pages: Pages) -> list[int]:
    """Those of some nodes that are ordered before none of the others, in order."""
    found: list[int] = []
    for page in sorted(pages, reverse=True):
        members = pages[page]
        for node in found:
            members = members and ordering.unordered(node, page, members)
        while members:
            found.append(last_in(page, members))
            members = ordering.unordered(found[-1], page, members ^ 1 << members.bit_length() - 1)
    return found[::-1]


def path_back(preds: Preds, ordering: Ordering, first: int, node: int) -> Iterator[tuple[int, int]]:
    """Each edge of a chain from ``first`` to ``node``, the last one first."""
    while node != first:
        pred = next(p for p in preds[node] if p == first or ordering.is_before(first, p))
        yield node, pred
        node = pred


_RECENT = 4  # how many of the last clusters an edge is offered to
_MOST_STEPS = 1_000_000  # through the graph, after which nothing more is merged


class Merger:
    def __init__(self, graph: Graph, preds: Preds) -> None:
        self._graph, self._preds, self._ordering = graph, preds, Ordering(preds)
        self._steps_left = _MOST_STEPS

    def merged(self, edges: list[MissingEdges]) -> list[MissingEdges]:
        """Edges that imply these, and touch fewer lines; or else these themselves."""
        if self._lines(edges) < 2 or self._graph.recording.config.manual_scope != "bypass":
            return edges
        clusters: list[tuple[MissingEdges, list[MissingEdges]]] = []
        for edge in edges:
            for whole, members in reversed(clusters[-_RECENT:]):
                if self._steps_left > 0 and self._absorb(whole, edge):
                    members.append(edge)
                    break
            else:
                whole = MissingEdges(edge.sources, edge.target, [*edge.direct], [*edge.indirect])
                clusters.append((whole, [edge]))
        fewer = [
            e for whole, parts in clusters for e in ([whole] if self._lines(parts) > 1 else parts)
        ]
        return fewer if self._lines(fewer) < self._lines(edges) else edges

    def fewest_sources(self, sources: list[int], target: int) -> list[int]:
        """One task that follows them all, if there is one. Two are clearer as they are."""
        follower = self._first_after(sources, target) if len(sources) > 1 else None
        if follower and (len(sources) > 2 or self._graph.call(follower).op == "dummy"):
            return [follower]
        return sources

    def _lines(self, edges: list[MissingEdges]) -> int:
        return len({line_of(self._graph.call(edge.target)) for edge in edges})

    def _absorb(self, whole: MissingEdges, edge: MissingEdges) -> bool:
        """Let ``whole`` imply ``edge`` too, unless it would then need more sources than either."""
        self._steps_left -= len(whole.sources) + len(edge.sources)
        target = self._last_before(whole.target, edge.target, max(whole.sources + edge.sources))
        if target is None:
            return False
        sources = latest(self._ordering, as_pages(whole.sources + edge.sources))
        if len(sources) > max(len(whole.sources), len(edge.sources)):
            if (follower := self._first_after(sources, target)) is None:
                return False
            sources = [follower]
        whole.sources, whole.target = sources, target
        whole.direct += [group for group in edge.direct if group not in whole.direct]
        whole.indirect += edge.indirect
        return True

    def _last_before(self, one: int, other: int, floor: int) -> int | None:
        """The latest task above ``floor`` that is, or precedes, each of the two."""
        reaches, queue = {one: 1, other: 2}, [-other, -one]
        while queue and -queue[0] > floor:
            node = -heapq.heappop(queue)
            if reaches[node] == 3 and self._takes_dependencies(node):
                return node
            self._steps_left -= len(self._preds[node])
            for pred in self._preds[node]:
                if pred not in reaches:
                    heapq.heappush(queue, -pred)
                reaches[pred] = reaches.get(pred, 0) | reaches[node]
        return None

    def _first_after(self, sources: list[int], ceiling: int) -> int | None:
        """The earliest task below ``ceiling`` that follows all of ``sources``."""
        follows = {source: 1 << number for number, source in enumerate(sources)}
        self._steps_left -= ceiling - sources[0]
        for node in range(sources[0] + 1, ceiling):
            for pred in self._preds[node]:
                if pred in follows:
                    follows[node] = follows.get(node, 0) | follows[pred]
            if follows.get(node, 0).bit_count() == len(sources) and self._takes_dependencies(node):
                return node
        return None

    def _takes_dependencies(self, node: int) -> bool:
        """And can be named as one, at no risk that tasks which signal then wait in a circle."""
        call = self._graph.calls[node]
        if not isinstance(call, Task) or call.scope.graph or self._graph.recording.handovers:
            return False
        return call.op in ("task", "dummy")
