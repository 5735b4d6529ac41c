"""Works out ring sizes from one run's calls.

Both answers come from the same sums. They differ in a submit's *floors*, the number of tasks that
each ring has retired by then: all that ever could have, or those that had in the timed run.
"""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import RINGS
from tmr_runtime.calls.call import Call, Scope, ScopeEnd, Task
from tmr_runtime.edges.dependencies import Dependencies, Wiring
from tmr_runtime.rings.heap import Heap
from tmr_runtime.rings.ring import heap_bytes_of
from tmr_runtime.tensors.buffer import ALIGNMENT

T = TypeVar("T")
Floors = tuple[int, ...]

# The device returns pool entries only every 64 retirements.
_RECLAIM_LAG = 63


@attrs.frozen
class Need:
    size: int
    scope: Scope | None = None  # that of the oldest live task when the need was greatest


@attrs.frozen
class Sizes(Generic[T]):
    """Something for each setting that can be sized: a list by ring, or one for the shared pool."""

    task_window: list[T]
    heap: list[T]
    dep_pool: list[T]
    tensormap_pool: T


def of_each(needs: Sizes[Need], pick: Callable[[Need], T]) -> Sizes[T]:
    rings = [list(map(pick, each)) for each in (needs.task_window, needs.heap, needs.dep_pool)]
    return Sizes(rings[0], rings[1], rings[2], pick(needs.tensormap_pool))


def highest_floors(calls: Sequence[Call], config: Config) -> list[Floors]:
    """For each submit, what has retired once it has waited: all but what open scopes pin."""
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
        elif isinstance(call, ScopeEnd) and config.variant.reclaims:
            pinned = oldest_pinned[call.scope.ring]
            if pinned and pinned.scope is call.scope:
                oldest_pinned[call.scope.ring] = None
    return floors


def needs_of(
    calls: Sequence[Call], floors: Sequence[Floors], config: Config
) -> tuple[Sizes[Need], list[int]]:
    """The least sizes, and for each ring the heap from which every larger one works too."""
    tasks = [call for call in calls if isinstance(call, Task)]
    rings = [_RingHistory() for _ in range(RINGS)]
    for task, floor in zip(tasks, floors, strict=True):
        rings[task.id.ring].add(task, floor[task.id.ring])
    windows = [ring.window() for ring in rings]
    # Running totals by ring, so that any span of tasks is one subtraction.
    edges, entries = ([[0] for _ in range(RINGS)] for _ in range(2))
    dep_pools, map_pool = [Need(4)] * RINGS, Need(1)
    for wiring, floor in zip(_wire_lazily(tasks, windows, config), floors, strict=True):
        own = wiring.task.ring
        edges[own].append(edges[own][-1] + len(wiring.edges))
        entries[own].append(entries[own][-1] + len(wiring.entries))
        dep_pools[own] = rings[own].most(
            dep_pools[own], _lagging(edges[own], floor[own]), floor[own]
        )
        held = [_lagging(totals, mark) for totals, mark in zip(entries, floor, strict=True)]
        worst = held.index(max(held))
        map_pool = rings[worst].most(map_pool, sum(held), floor[worst])
    ample = [max(ALIGNMENT, ring.live_bytes.size + max(ring.blocks, default=0)) for ring in rings]
    return Sizes(windows, [ring.heap() for ring in rings], dep_pools, map_pool), ample


def _wire_lazily(tasks: list[Task], windows: list[Need], config: Config) -> Iterator[Wiring]:
    """The most edges that any schedule gives: a task retires only when its slot is needed."""
    dependencies = Dependencies(config)
    live = [collections.deque[Wiring]() for _ in range(RINGS)]
    for task in tasks:
        ring = live[task.id.ring]
        if config.variant.reclaims and len(ring) == windows[task.id.ring].size - 1:
            dependencies.retire(ring.popleft())
        ring.append(dependencies.add(task))
        yield ring[-1]


class _RingHistory:
    def __init__(self) -> None:
        self.scopes: list[Scope] = []
        self.floors: list[int] = []
        self.blocks: list[int] = []
        self.live_tasks, self.live_bytes = Need(0), Need(0)
        self._bytes_before = [0]
        self._in_graphs = 0  # tasks that take no slot; nothing retires in a run that has any

    def add(self, task: Task, floor: int) -> None:
        self.scopes.append(task.scope)
        self.floors.append(floor)
        self.blocks.append(heap_bytes_of(task))
        totals = self._bytes_before
        totals.append(totals[-1] + self.blocks[-1])
        self._in_graphs += bool(task.scope.graph)
        slots = len(self.scopes) - floor - self._in_graphs
        self.live_tasks = self.most(self.live_tasks, slots, floor)
        self.live_bytes = self.most(self.live_bytes, totals[-1] - totals[floor], floor)

    def most(self, need: Need, size: int, floor: int) -> Need:
        if size <= need.size:
            return need
        return Need(size, self.scopes[min(floor, len(self.scopes) - 1)])

    def window(self) -> Need:
        return Need(max(4, 1 << self.live_tasks.size.bit_length()), self.live_tasks.scope)

    def heap(self) -> Need:
        """Scan upwards: a larger heap can fail where a smaller one works, so bisection misleads."""
        rows = enumerate(zip(self.blocks, self.floors, strict=True))
        blocks = [(local, size, floor) for local, (size, floor) in rows if size]
        capacity = max(ALIGNMENT, self.live_bytes.size)
        while larger := _next_to_try(blocks, capacity):
            capacity = larger
        return Need(capacity, self.live_bytes.scope)


def _lagging(totals: list[int], floor: int) -> int:
    return totals[-1] - totals[max(0, floor - _RECLAIM_LAG)]


def _next_to_try(blocks: list[tuple[int, int, int]], capacity: int) -> int | None:
    """``None`` if the blocks fit, or else the least capacity at which any of them goes elsewhere.

    Where a block goes does not depend on when older ones retired, only on whether they have.
    """
    heap = Heap(capacity)
    addresses: list[int] = []
    freed, overshoots = 0, []
    for _, size, floor in blocks:
        while blocks[freed][0] < floor:
            heap.free(addresses[freed], blocks[freed][1])
            freed += 1
        if heap.top + size > capacity:
            overshoots.append(heap.top + size)
        if heap.place(size) is None:
            return min(overshoots)
        addresses.append(heap.take(size))
    return None
