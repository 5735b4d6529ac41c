"""Works out ring sizes from one run's calls.

Every answer comes from the same sums. They differ in a submit's *floors*, the number of tasks that
each ring has retired by then: all that ever could have, or those that had in the timed run.
"""

import collections
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import RINGS
from tmr_runtime.base.wording import html_table
from tmr_runtime.calls.call import Call, Scope, ScopeEnd, Task
from tmr_runtime.edges.dependencies import Dependencies, Edge, Wiring
from tmr_runtime.rings.ring import Heap, LateReclaim, heap_bytes_of
from tmr_runtime.tensors.tensor import ALIGNMENT

T = TypeVar("T")
Floors = tuple[int, ...]


@attrs.frozen
class Need:
    size: int
    scope: Scope | None = None  # that of the oldest task in use when the need was greatest


@attrs.frozen
class Sizes(Generic[T]):
    """Something for each setting that can be sized: a list by ring, or one for the shared pool."""

    task_window: list[T]
    heap: list[T]
    dep_pool: list[T]
    tensormap_pool: T

    def _repr_html_(self) -> str:
        rings = zip(range(RINGS), self.task_window, self.heap, self.dep_pool, strict=False)
        rows = [*((*ring, None) for ring in rings), ("all", None, None, None, self.tensormap_pool)]
        return html_table(["ring", *attrs.fields_dict(Sizes)], rows)


def of_each(needs: Sizes[Need], pick: Callable[[Need], T]) -> Sizes[T]:
    rings = [list(map(pick, each)) for each in (needs.task_window, needs.heap, needs.dep_pool)]
    return Sizes(rings[0], rings[1], rings[2], pick(needs.tensormap_pool))


def highest_floors(calls: Iterable[Call], config: Config) -> list[Floors]:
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


class Demand:
    """The room that a run's submits need, if by each of them its floors have retired."""

    def __init__(self, calls: Sequence[Call], floors: Sequence[Floors], config: Config) -> None:
        self._tasks = [call for call in calls if isinstance(call, Task)]
        self._floors, self._config = floors, config
        self._rings = [_RingHistory() for _ in range(RINGS)]
        for task, floor in zip(self._tasks, floors, strict=True):
            self._rings[task.id.ring].add(task, floor[task.id.ring])

    def windows(self) -> list[Need]:
        spare = self._config.variant.spare_slots
        live = [ring.live_tasks for ring in self._rings]
        return [Need(max(4, 1 << (n.size + spare - 1).bit_length()), n.scope) for n in live]

    def heap_from(self, ring: int, least: Need) -> Need:
        """The smallest heap that works, of those no smaller than ``least``.

        It scans upwards: a larger heap can fail where a smaller one works, so bisection misleads.
        """
        history = self._rings[ring]
        capacity = max(least.size, history.live_bytes.size)
        while larger := _next_to_try(history.blocks, capacity):
            capacity = larger
        scope = least.scope if capacity == least.size else None
        return Need(capacity, scope or history.live_bytes.scope)

    def any_heap_from(self) -> list[int]:
        """For each ring, a heap from which every larger one works too."""
        largest = [max((size for _, size, _ in ring.blocks), default=0) for ring in self._rings]
        pairs = zip(self._rings, largest, strict=True)
        return [max(ALIGNMENT, ring.live_bytes.size + block) for ring, block in pairs]

    def dep_pools(self, windows: Sequence[int]) -> list[Need]:
        """What the device needs with these windows. A larger window leaves more edges live."""
        needs, pools = [Need(4)] * RINGS, list(map(LateReclaim, windows))
        for task, edges in self.most_edges(windows) if self._config.variant.concurrent else ():
            ring = task.id.ring
            floor = self._floors[task.order][ring]
            held = pools[ring].held_after(task, len(edges), floor)
            needs[ring] = self._rings[ring].most(needs[ring], held, floor)
        return needs

    def most_edges(self, windows: Sequence[int]) -> Iterator[tuple[Task, Sequence[Edge]]]:
        """Each task with its live edges, if tasks retire only when their slots are needed."""
        wirings = self._wire(Dependencies(self._config), self._lowest_floors(windows))
        return zip(self._tasks, (wiring.edges for wiring in wirings), strict=True)

    def tensormap(self) -> Need:
        """The device sweeps its map in full when that is short, so here there is no lag."""
        need, dependencies = Need(1), Dependencies(self._config)
        wirings = self._wire(dependencies, self._floors)
        for task, floors, _ in zip(self._tasks, self._floors, wirings, strict=True):
            ring = task.id.ring
            need = self._rings[ring].most(need, dependencies.tensormap.entries, floors[ring])
        return need

    def _lowest_floors(self, windows: Sequence[int]) -> Iterator[Floors]:
        """These give the most edges: a task retires only when its slot is needed."""
        floors = [0] * RINGS
        for task in self._tasks:
            ring, local, _ = task.id
            floors[ring] = max(0, local + 2 - windows[ring])
            yield tuple(floors)

    def _wire(self, dependencies: Dependencies, floors: Iterable[Floors]) -> Iterator[Wiring]:
        live = [collections.deque[Wiring]() for _ in range(RINGS)]
        for task, marks in zip(self._tasks, floors, strict=True):
            for ring, floor in zip(live, marks, strict=True):
                while ring and ring[0].task.local < floor:
                    dependencies.retire(ring.popleft())
            live[task.id.ring].append(wiring := dependencies.add(task))
            yield wiring


class _RingHistory:
    def __init__(self) -> None:
        self.blocks: list[tuple[int, int, int]] = []  # each one's task, size and floor
        self.live_tasks, self.live_bytes = Need(0), Need(0)
        self._scopes: list[Scope] = []
        self._bytes_before = [0]
        self._in_graphs = 0  # tasks that take no slot; nothing retires in a run that has any

    def add(self, task: Task, floor: int) -> None:
        self._scopes.append(task.scope)
        if size := heap_bytes_of(task):
            self.blocks.append((task.id.local, size, floor))
        totals = self._bytes_before
        totals.append(totals[-1] + size)
        self._in_graphs += bool(task.scope.graph)
        slots = len(self._scopes) - floor - self._in_graphs
        self.live_tasks = self.most(self.live_tasks, slots, floor)
        self.live_bytes = self.most(self.live_bytes, totals[-1] - totals[floor], floor)

    def most(self, need: Need, size: int, floor: int) -> Need:
        if size <= need.size:
            return need
        return Need(size, self._scopes[min(floor, len(self._scopes) - 1)])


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
