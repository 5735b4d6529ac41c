"""Says whether a lifetime bug's bytes are really reused, and finds a heap that shows it."""

import collections
import functools
from collections.abc import Iterator, Sequence

import attrs

from tmr_runtime.calls.call import Task
from tmr_runtime.findings.finding import Finding, Origin, origin_of
from tmr_runtime.findings.rules import LIFETIMES
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import ExposedUse, Overwrite, Reuse, Room, sure_floors
from tmr_runtime.record.token import Hold, Token, Work
from tmr_runtime.rings.sizing import Demand, Need
from tmr_runtime.tensors.tensor import ALIGNMENT

_MOST_HEAPS_TRIED = 32


def with_reuse(graph: Graph, findings: Sequence[Finding]) -> list[Finding]:
    """The lifetime findings of the graph's one launch among these, amended."""
    lifetimes = [f for f in findings if f.kind in LIFETIMES and f.first.task_id in graph.node]
    return list(map(_Notes(graph).add_to, lifetimes)) if lifetimes else []


class _Notes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._recording, self._reuse = graph.recording, Reuse(graph)
        self._room = self._reuse.room_of(graph.recording.config)
        self._smallest_rooms = functools.cache(lambda ring: list(self._rooms_upwards(ring)))
        self._groups = collections.defaultdict[tuple[str, Origin, Origin], list[ExposedUse]](list)
        for use in self._reuse.uses:
            creator, user = use.creator, use.access.call
            kind = "unpinned_use" if creator.scope.encloses(user.scope) else "scope_escape"
            self._groups[kind, origin_of(creator), origin_of(user)].append(use)

    def add_to(self, finding: Finding) -> Finding:
        uses = self._groups[finding.kind, origin_of(finding.first), origin_of(finding.second)]
        example = finding.second.name, finding.tensor
        uses = sorted(uses, key=lambda u: (u.access.call.name, u.access.buffer.name) != example)
        if found := self._first(uses, self._room):
            reuse = f"at these ring sizes, {found}"
            return _shown_by(found, attrs.evolve(finding, reuse=reuse, reused_by=found.by.name))
        for ring in dict.fromkeys(use.ring for use in uses):
            for room in self._smallest_rooms(ring):
                if found := self._first(uses, room):
                    heap = _heap_setting(room, ring)
                    finding = attrs.evolve(finding, witness_heap=heap)
                    reuse = f"not at these ring sizes; but with {finding.heap_option}, {found}"
                    return _shown_by(found, attrs.evolve(finding, reuse=reuse))
        reuse = "not at these ring sizes, nor in the smallest heap that this run fits"
        return attrs.evolve(finding, reuse=reuse)

    def _first(self, uses: list[ExposedUse], room: Room) -> Overwrite | None:
        return next(filter(None, (self._reuse.overwrite(use, room) for use in uses)), None)

    def _rooms_upwards(self, ring: int) -> Iterator[Room]:
        """With the smallest heaps in which the run completes, each laid out in another way."""
        capacity, last = ALIGNMENT, len(self._room.layouts[ring].blocks.tasks) - 1
        for _ in range(_MOST_HEAPS_TRIED):
            capacity = self._demand.heap_from(ring, Need(capacity)).size
            yield (room := self._room.with_heap(ring, capacity))
            if capacity >= room.layouts[ring].blocks.bytes_before[-1]:  # it never wraps
                return
            capacity = room.layouts[ring].next_capacity(last)

    @functools.cached_property
    def _demand(self) -> Demand:
        calls, config = self._recording.calls, self._recording.config
        return Demand(calls, sure_floors(self._graph), config)


def _heap_setting(room: Room, ring: int) -> str:
    """One value if no other ring has any blocks."""
    if sum(bool(layout.blocks.tasks) for layout in room.layouts) == 1:
        return str(room.layouts[ring].capacity)
    return ",".join(str(layout.capacity) for layout in room.layouts)


def _shown_by(overwrite: Overwrite, finding: Finding) -> Finding:
    """The use that is overwritten may not be the group's example, so the witness is made anew."""
    user = overwrite.use.access.call
    holds = (Hold(Work(user.id), "start", None),) if isinstance(user, Task) else ()
    return attrs.evolve(finding, witnesses=(str(Token("order", holds)),))
