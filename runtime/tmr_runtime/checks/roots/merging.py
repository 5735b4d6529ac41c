"""Replaces missing edges by fewer, where the dependency that was left out is not itself a race.

If a dummy lacks its dependency, each of the tasks behind it races, and each would get an edge. One
edge does for all: from a task that follows all their sources, to one that precedes all of them.
"""

import heapq

from tmr_runtime.calls.call import Task
from tmr_runtime.checks.happens_before.graph import Graph, Preds
from tmr_runtime.checks.happens_before.ordering import Ordering
from tmr_runtime.checks.happens_before.pages import as_pages
from tmr_runtime.checks.roots.edges import MissingEdges, latest
from tmr_runtime.findings.finding import line_of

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
