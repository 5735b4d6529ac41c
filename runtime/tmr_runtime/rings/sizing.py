"""Works out ring sizes from one run's calls.

Both answers come from the same sums. They differ in a submit's *floors*, the number of tasks that
each ring has retired by then: all that ever could have, or those that had in the timed run.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import attrs

from tmr_runtime.calls.call import Call, Scope, ScopeEnd, Task
from tmr_runtime.config import Config, builds_graph_first
from tmr_runtime.edges.dependencies import Dependencies
from tmr_runtime.ids import RINGS
from tmr_runtime.rings.heap import Heap
from tmr_runtime.rings.ring import heap_bytes_of
from tmr_runtime.tensors.buffer import ALIGNMENT

Floors = tuple[int, ...]

# The device returns pool entries only every 64 retirements.
_RECLAIM_LAG = 63


@attrs.frozen
class Need:
    size: int
    scope: Scope | None = None  # that of the oldest live task when the need was greatest


@attrs.frozen
class Sizes:
    task_window: list[Need]
    heap: list[Need]
    dep_pool: list[Need]
    tensormap_pool: Need
    any_heap_from: list[int]  # between the least heap and this one, some sizes may fail

    def settings(self) -> dict[str, Any]:
        """As ``Config`` takes them."""
        rings = {name: getattr(self, name) for name in ("task_window", "heap", "dep_pool")}
        sizes = {name: [need.size for need in needs] for name, needs in rings.items()}
        return sizes | {"tensormap_pool": self.tensormap_pool.size}


def highest_floors(calls: Sequence[Call], config: Config) -> list[Floors]:
    """For each submit, what has retired once it has waited: all but what open scopes hold up."""
    submitted = [0] * RINGS
    oldest_pinned: list[Task | None] = [None] * RINGS
    floors = []
    for call in calls:
        if isinstance(call, Task):
            ring = call.id.ring
            oldest_pinned[ring] = oldest_pinned[ring] or call
            pairs = zip(oldest_pinned, submitted, strict=True)
            floors.append(tuple(task.id.local if task else count for task, count in pairs))
            submitted[ring] += 1
        elif isinstance(call, ScopeEnd) and not builds_graph_first(config):
            pinned = oldest_pinned[call.scope.ring]
            if pinned and pinned.scope is call.scope:
                oldest_pinned[call.scope.ring] = None
    return floors


def sizes_for(calls: Sequence[Call], floors: Sequence[Floors], config: Config) -> Sizes:
    dependencies = Dependencies(config)
    rings = [_RingHistory() for _ in range(RINGS)]
    entries = Need(1)
    tasks = (call for call in calls if isinstance(call, Task))
    for task, floor in zip(tasks, floors, strict=True):
        wiring = dependencies.wire(task)
        dependencies.register(wiring)
        rings[task.id.ring].add(task, floor[task.id.ring], len(wiring.edges), len(wiring.entries))
        held = [_lagging(ring.entries, mark) for ring, mark in zip(rings, floor, strict=True)]
        if sum(held) > entries.size:
            worst = held.index(max(held))
            entries = Need(sum(held), rings[worst].scope_at(floor[worst]))
    return Sizes(
        [ring.window() for ring in rings],
        [ring.heap() for ring in rings],
        [ring.dep_pool for ring in rings],
        entries,
        [max(ALIGNMENT, ring.live_bytes.size + max(ring.blocks, default=0)) for ring in rings],
    )


class _RingHistory:
    def __init__(self) -> None:
        self.scopes: list[Scope] = []
        self.floors: list[int] = []
        self.blocks: list[int] = []
        # Running totals, so that any span of tasks is one subtraction.
        self.bytes, self.edges, self.entries = [0], [0], [0]
        self.live_tasks, self.live_bytes, self.dep_pool = Need(0), Need(0), Need(4)

    def add(self, task: Task, floor: int, edges: int, entries: int) -> None:
        self.scopes.append(task.scope)
        self.floors.append(floor)
        self.blocks.append(heap_bytes_of(task))
        self.bytes.append(self.bytes[-1] + self.blocks[-1])
        self.edges.append(self.edges[-1] + edges)
        self.entries.append(self.entries[-1] + entries)

        def most(need: Need, size: int) -> Need:
            return Need(size, self.scope_at(floor)) if size > need.size else need

        self.live_tasks = most(self.live_tasks, len(self.scopes) - floor)
        self.live_bytes = most(self.live_bytes, self.bytes[-1] - self.bytes[floor])
        self.dep_pool = most(self.dep_pool, _lagging(self.edges, floor))

    def scope_at(self, floor: int) -> Scope:
        return self.scopes[min(floor, len(self.scopes) - 1)]

    def window(self) -> Need:
        return Need(max(4, 1 << self.live_tasks.size.bit_length()), self.live_tasks.scope)

    def heap(self) -> Need:
        """Scan upwards: a larger heap can fail where a smaller one works, so bisection misleads."""
        rows = enumerate(zip(self.blocks, self.floors, strict=True))
        blocks = [(local, size, floor) for local, (size, floor) in rows if size]
        capacities = itertools.count(max(ALIGNMENT, self.live_bytes.size), ALIGNMENT)
        return Need(next(c for c in capacities if _fits(blocks, c)), self.live_bytes.scope)


def _lagging(totals: list[int], floor: int) -> int:
    return totals[-1] - totals[max(0, floor - _RECLAIM_LAG)]


def _fits(blocks: list[tuple[int, int, int]], capacity: int) -> bool:
    """Where a block goes does not depend on when older ones retired, only on whether they have."""
    heap = Heap(capacity)
    addresses: list[int] = []
    freed = 0
    for _, size, floor in blocks:
        while blocks[freed][0] < floor:
            heap.free(addresses[freed], blocks[freed][1])
            freed += 1
        if heap.place(size) is None:
            return False
        addresses.append(heap.take(size))
    return True
