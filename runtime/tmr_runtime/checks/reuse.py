"""Works out whether the bytes that a call uses are handed out again too soon, at given ring sizes.

The lifetime check asks whether any sizes could do that. Here the sizes are known, and so is the
task that gets the bytes next. Some schedule submits that task while the use is unfinished, unless
the orchestration has had to wait for the use by then. It waits in an accessor or an alloc, and for
room that only a retirement gives. Waits for pool entries are left out, which errs towards a report.
"""

import functools
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import RINGS
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.happens_before.graph import Graph
from tmr_runtime.record.accesses import Access
from tmr_runtime.rings.layout import Blocks, Layout, offset_in_block
from tmr_runtime.rings.sizing import Need
from tmr_runtime.tensors.buffer import Buffer

_NEVER = sys.maxsize


class Use(NamedTuple):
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
    use: Use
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
    def uses(self) -> list[Use]:
        """In the order of issue."""
        graph, uses = self._graph, list[Use]()
        for node, call in graph.steps() if graph.recording.config.variant.reclaims else ():
            lowest: dict[object, Use] = {}  # a lap covers the lowest byte first
            for access in graph.recording.accesses(call):
                use = self._use(node, access)
                if use and use.offset <= lowest.get(access.buffer, use).offset:
                    lowest[access.buffer] = use
            uses += lowest.values()
        return uses

    def overwrites(self, room: Room) -> Iterator[Overwrite]:
        return filter(None, (self.overwrite(use, room) for use in self.uses))

    def overwrite(self, use: Use, room: Room) -> Overwrite | None:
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

    def _use(self, node: int, access: Access) -> Use | None:
        graph, buffer = self._graph, access.buffer
        if buffer.owner is None or graph.node[buffer.owner] in (node, *graph.pins.get(node, ())):
            return None
        creator = graph.task(buffer.owner)
        offset = offset_in_block(creator, buffer) + access.region.offset * buffer.dtype.itemsize
        return Use(node, access, creator, offset)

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
                    ring, local = task.id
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
