"""Works out when an output retires, and whether its bytes are handed out again too soon.

A ring retires in order, so it is enough that some call at or after the task pins the creator, or
any older task of that ring.

The lifetime check asks whether any sizes could do that. Here the sizes are known, and so is the
task that gets the bytes next. Some schedule submits that task while the use is unfinished, unless
the orchestration has had to wait for the use by then. It waits in an accessor or an alloc, and for
room that only a retirement gives. Waits for pool entries are left out, which errs towards a report.
"""

import functools
import heapq
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import RINGS
from tmr_runtime.calls.call import Scope, ScopeEnd, Task
from tmr_runtime.edges.dependencies import Dependencies
from tmr_runtime.order.ancestors import Preds
from tmr_runtime.order.graph import Graph
from tmr_runtime.record.accesses import Access
from tmr_runtime.rings.layout import Blocks, Layout, offset_in_block
from tmr_runtime.rings.ring import heap_bytes_of
from tmr_runtime.rings.sizing import Floors, Need, highest_floors
from tmr_runtime.tensors.tensor import Buffer


class OutputUse(NamedTuple):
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


def sure_floors(graph: Graph) -> list[Floors]:
    """As ``highest_floors``, less each task that cannot complete until a later one is submitted.

    Such a task keeps its own slot, and those of the producers that it retains.
    """
    calls, config = graph.recording.calls, graph.recording.config
    floors = highest_floors(calls, config)
    if not graph.may_wait_for_later_tasks:
        return floors
    last_needed, dependencies = graph.last_submit_needed, Dependencies(config)
    held: list[list[tuple[int, int]]] = [[] for _ in range(RINGS)]  # each task, and until when
    for task in (call for call in calls if isinstance(call, Task)):
        for ring in held:
            while ring and ring[0][1] < task.order:
                heapq.heappop(ring)
        pairs = zip(floors[task.order], held, strict=True)
        floors[task.order] = tuple(min(floor, r[0][0]) if r else floor for floor, r in pairs)
        retained = [edge.pred for edge in dependencies.add(task).edges if edge.retains]
        if (until := last_needed[graph.node[task.id]]) > task.order:
            for kept in task.id, *retained:
                heapq.heappush(held[kept.ring], (kept.local, until))
    return _never_falling(floors)


def _never_falling(floors: list[Floors]) -> list[Floors]:
    """A producer that a later task retains need not have retired before that task came."""
    for order in reversed(range(len(floors) - 1)):
        floors[order] = tuple(map(min, floors[order], floors[order + 1]))
    return floors


_NEVER = sys.maxsize


class ExposedUse(NamedTuple):
    """An access to a runtime output, by a call that does not surely pin its creator."""

    node: int
    access: Access
    creator: Task
    offset: int  # of its first byte, in the creator's block

    @property
    def ring(self) -> int:
        return self.creator.id.ring


class Room(NamedTuple):
    """The sizes that decide what is reused, and when. Each has an item for each ring."""

    windows: Sequence[int]
    layouts: Sequence[Layout]

    def with_heap(self, ring: int, capacity: int) -> "Room":
        layouts = list(self.layouts)
        layouts[ring] = Layout(layouts[ring].blocks, capacity)
        return Room(self.windows, layouts)


class Overwrite(NamedTuple):
    use: ExposedUse
    by: Task  # the one that is given its bytes
    block: int  # that task's

    def __str__(self) -> str:
        access = self.use.access
        when = f"before {access.who} {access.verb}s it"
        if isinstance(access.call, Task) and access.call.order < self.by.order:
            when = f"while {access.who} may still {access.verb} it"
        return f"the bytes of {access.buffer.name} go to {self.by} {when}"


class Reuse:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._tasks: list[list[Task]] = [[] for _ in range(RINGS)]
        for call in graph.calls:
            if isinstance(call, Task):
                self._tasks[call.id.ring].append(call)
        self._blocks = list(map(Blocks, self._tasks))

    def room(self, windows: Sequence[int], heaps: Sequence[int]) -> Room:
        return Room(windows, list(map(Layout, self._blocks, heaps)))

    def room_of(self, config: Config) -> Room:
        return self.room(config.sizes("task_window"), config.sizes("heap"))

    @functools.cached_property
    def uses(self) -> list[ExposedUse]:
        """In the order of issue."""
        graph, uses = self._graph, list[ExposedUse]()
        for node, call in graph.steps() if graph.recording.config.variant.reclaims else ():
            lowest: dict[object, ExposedUse] = {}  # a lap covers the lowest byte first
            for access in graph.recording.accesses(call):
                use = self._use(node, access)
                if use and use.offset <= lowest.get(access.buffer, use).offset:
                    lowest[access.buffer] = use
            uses += lowest.values()
        return uses

    def overwrites(self, room: Room) -> Iterator[Overwrite]:
        return filter(None, (self.overwrite(use, room) for use in self.uses))

    def overwrite(self, use: ExposedUse, room: Room) -> Overwrite | None:
        """How some schedule hands out the bytes of ``use`` too soon, if one does."""
        layout = room.layouts[use.ring]
        block = layout.next_on(layout.blocks.first_from(use.creator.id.local), use.offset)
        if block is None:
            return None
        task = layout.blocks.tasks[block]
        node = self._graph.node[task.id]
        is_too_soon = node <= use.node or node < self._awaited_at(use.node, room)
        return Overwrite(use, task, block) if is_too_soon else None

    def safer_heaps(self, windows: Sequence[int], heaps: Sequence[Need]) -> list[Need]:
        """Grow each heap past sizes that overwrite. Only an answer with no change is safe."""
        heaps, room = list(heaps), self.room(windows, [need.size for need in heaps])
        for use in self.uses:
            while found := self.overwrite(use, room):
                larger = room.layouts[use.ring].next_capacity(found.block)
                heaps[use.ring] = Need(larger, use.creator.scope)
                room = room.with_heap(use.ring, larger)
        return heaps

    def creator(self, output: Buffer) -> Task:
        assert output.owner
        return self._graph.task(output.owner)

    def shared_bytes(self, one: Buffer, other: Buffer, room: Room) -> range:
        """The addresses that two runtime outputs both have."""
        if self.creator(one).id.ring != self.creator(other).id.ring or not one.size * other.size:
            return range(0)
        starts, ends = [], []
        for output in one, other:
            creator = self.creator(output)
            layout = room.layouts[creator.id.ring]
            block = layout.address(layout.blocks.first_from(creator.id.local))
            starts.append(block + offset_in_block(creator, output))
            ends.append(starts[-1] + output.padded_bytes)
        return range(max(starts), min(ends))

    def _use(self, node: int, access: Access) -> ExposedUse | None:
        graph, buffer = self._graph, access.buffer
        if buffer.owner is None or graph.node[buffer.owner] in (node, *graph.pins.get(node, ())):
            return None
        creator = graph.task(buffer.owner)
        offset = offset_in_block(creator, buffer) + access.region.offset * buffer.dtype.itemsize
        return ExposedUse(node, access, creator, offset)

    def _awaited_at(self, node: int, room: Room) -> int:
        """The first call that cannot be carried out until ``node`` is done."""
        waiters: list[Task] = []
        for ring, (window, layout) in enumerate(zip(*room, strict=True)):
            oldest, blocks = self._oldest_held[ring][node], layout.blocks
            waiters += self._tasks[ring][oldest + window - 1 : oldest + window]
            block = blocks.first_from(oldest)
            if block < len(blocks.tasks) and (waiter := layout.first_to_await(block)) is not None:
                waiters.append(blocks.tasks[waiter])
        return min([self._first_gate[node], *(self._graph.node[task.id] for task in waiters)])

    @functools.cached_property
    def _first_gate(self) -> list[int]:
        """For each node, the first accessor or alloc that is it, or that waits for it."""
        gates = [_NEVER] * len(self._graph.calls)
        for node, call in self._graph.steps():
            if call.op in ("get", "set", "alloc"):
                gates[node] = node
        return self._least_onward(gates)

    @functools.cached_property
    def _oldest_held(self) -> list[list[int]]:
        """By ring, then for each node: the oldest task that cannot retire until it is done."""
        graph = self._graph
        oldest = [[_NEVER] * len(graph.calls) for _ in range(RINGS)]
        for node, call in enumerate(graph.calls):
            for held in (node, *graph.pins.get(node, ())) if isinstance(call, Task) else ():
                if isinstance(task := graph.calls[held], Task):
                    ring, local, _ = task.id
                    oldest[ring][node] = min(oldest[ring][node], local)
        return list(map(self._least_onward, oldest))

    def _least_onward(self, values: list[int]) -> list[int]:
        """For each node, the least of its own value and those of all that follow it."""
        for node in reversed(range(len(values))):
            value = values[node]
            for pred in self._graph.preds[node] if value != _NEVER else ():
                if value < values[pred]:
                    values[pred] = value
        return values
