"""Tells whether a task keeps an output's creator from retiring for as long as it needs the output.

A ring retires in order, so it is enough that some call at or after the task pins the creator, or
any older task of that ring.
"""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

from tmr_runtime.calls.call import Scope, ScopeEnd, Task
from tmr_runtime.checks.happens_before.graph import Graph, Preds
from tmr_runtime.record.accesses import Access
from tmr_runtime.rings.ring import heap_bytes_of


class Use(NamedTuple):
    """An access to a runtime output."""

    node: int
    access: Access
    creator: Task


class Pins:
    """``preds`` and ``direct`` are the graph's own edges and pins, or those after a fix."""

    def __init__(self, graph: Graph, preds: Preds, direct: Mapping[int, tuple[int, ...]]) -> None:
        self._graph, self._preds, self._direct = graph, preds, direct
        self._oldest_pinned: dict[int, list[float]] = {}  # by ring

    def protect(self, node: int, creator: Task) -> bool:
        """``node`` is a task that was submitted while the creator's scope was open."""
        origin, ring = self._graph.node[creator.id], creator.scope.ring
        if origin == node or origin in self._direct.get(node, ()):
            return True
        if self._last_allocation.get(ring, -1) < self._closed_at.get(creator.scope, math.inf):
            return True
        if ring not in self._oldest_pinned:
            self._oldest_pinned[ring] = self._find_oldest_pinned(ring)
        return self._oldest_pinned[ring][node] <= creator.order

    def _find_oldest_pinned(self, ring: int) -> list[float]:
        """For each node, the oldest task of ``ring`` that cannot retire before it is done."""
        calls = self._graph.calls
        oldest: list[float] = [math.inf] * len(calls)
        for call in calls:
            if isinstance(call, Task) and call.scope.ring == ring and call.scope in self._closed_at:
                closing = self._closed_at[call.scope]
                oldest[closing] = min(oldest[closing], call.order)
        for node in reversed(range(len(oldest))):
            for pinned in self._direct.get(node, ()):
                task = calls[pinned]
                if isinstance(task, Task) and task.scope.ring == ring:
                    oldest[node] = min(oldest[node], task.order)
            for pred in self._preds[node]:
                oldest[pred] = min(oldest[pred], oldest[node])
        return oldest

    @functools.cached_property
    def _closed_at(self) -> dict[Scope, int]:
        calls = enumerate(self._graph.calls)
        return {call.scope: node for node, call in calls if isinstance(call, ScopeEnd)}

    @functools.cached_property
    def _last_allocation(self) -> dict[int, int]:
        calls = enumerate(self._graph.calls)
        return {c.scope.ring: node for node, c in calls if isinstance(c, Task) and heap_bytes_of(c)}
