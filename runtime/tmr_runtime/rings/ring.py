"""The rings: each one's slots, heap and pools, and the orchestrator's ledger of them all.

A run here frees a task's entries when it retires. The device reclaims only when room is short, and
at most once in 64 retirements. It then frees up to the *mark* in the slot of the last task that
retired, which is how many entries had been taken when that task was submitted. An alloc writes no
mark, so its slot still has that of an earlier occupant, or none.

A submit goes in two steps, and may have to wait before each. ``claim`` takes a slot and a heap
block and does the lookups; ``commit`` takes the pool entries that those turned out to need.
"""

import collections
from collections.abc import Iterable
from typing import Literal

import attrs
import msgspec

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.edges.dependencies import Dependencies, Entry, Wiring
from tmr_runtime.tensors.tensor import ALIGNMENT


class Heap:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.top = 0  # the end of the newest block
        self.tail = 0  # the end of the last block that was freed
        self.used = self.peak = 0
        self._largest = self._total = 0  # of all the blocks so far

    def place(self, size: int) -> int | None:
        """Where a block of ``size`` would go now, or ``None`` if it must wait."""
        if self.top < self.tail:
            return self.top if self.tail - self.top > size else None
        if self.capacity - self.top >= size:
            return self.top
        if self.tail > size or (not self.used and size <= self.capacity):
            return 0
        return None

    def take(self, size: int) -> int:
        address = self.place(size)
        assert address is not None, "take() follows a place() that succeeded"
        if address == 0 and not self.used and self.tail <= size:
            self.tail = 0
        self.top = address + size
        self.used += size
        self._total += size
        if self.used > self.peak:
            self.peak = self.used
        if size > self._largest:
            self._largest = size
        return address

    def free(self, address: int, size: int) -> None:
        self.tail = address + size
        self.used -= size

    def ample(self, size: int) -> int:
        """A capacity from which every larger one takes the blocks so far, and then ``size``.

        Either it never wraps, or it has room for what a wrap wastes, which is less than a block.
        """
        return min(self._total + size, max(self.peak, self.used + size) + max(self._largest, size))

    def largest_block(self) -> int:
        """The largest request that ``place`` would grant now."""
        if self.top < self.tail:
            return self.tail - self.top - 1
        return max(self.capacity - self.top, self.tail - 1) if self.used else self.capacity


RECLAIM_INTERVAL = 64


class LateReclaim:
    """One ring's pool at its worst: each edge takes an entry, and reclaim came at a bad time.

    An alloc mostly retires together with the tasks that follow it. Unless it ``fears_each_alloc``,
    reclaim is taken to meet one only where retirement can go no further.
    """

    def __init__(self, window: int, fears_each_alloc: bool = True) -> None:
        self.retired = 0
        self._window, self._fears_each_alloc = window, fears_each_alloc
        self._taken = 0
        self._by_slot: dict[int, int] = {}
        self._live_marks = collections.deque[tuple[int, int]]()  # each slot's, and the true one
        self._last_mark = 0
        # The last reclaim used one of these marks, or else another is due.
        self._retired_marks = collections.deque([0], RECLAIM_INTERVAL)

    def submit(self, task: Task, edges: int) -> None:
        self._taken += edges
        slot = task.id.local % self._window
        if task.op != "alloc":
            self._by_slot[slot] = self._taken
        self._live_marks.append((self._by_slot.get(slot, 0), self._taken))

    def retire_oldest(self) -> None:
        self.retired += 1
        self._last_mark, true_mark = self._live_marks.popleft()
        self._retired_marks.append(self._last_mark if self._fears_each_alloc else true_mark)

    def held_after(self, task: Task, edges: int, floor: int) -> int:
        """Submit ``task`` once ``floor`` tasks have retired. Without edges, it needs no room."""
        while self.retired < floor:
            self.retire_oldest()
        self.submit(task, edges)
        return self.held() if edges else 0

    def held(self) -> int:
        return self._taken - min(self._last_mark, min(self._retired_marks))


Resource = Literal["task_window", "heap", "dep_pool", "spill_pool", "tensormap_pool"]


@attrs.frozen
class Shortage:
    """Why a submit has to wait."""

    resource: Resource
    needed: int
    free: int
    in_use: int
    capacity: int


class Slot(msgspec.Struct):
    """What one live task holds."""

    task: Task
    address: int
    heap_bytes: int
    wiring: Wiring
    dep_entries: int
    spill_entries: int


class Pool:
    def __init__(self, resource: Resource, capacity: int) -> None:
        self.resource = resource
        self.capacity = capacity
        self.used = 0
        self.peak = 0

    def shortage(self, needed: int) -> Shortage | None:
        return pool_shortage(self.resource, needed, self.used, self.capacity)

    def take(self, entries: int) -> None:
        self.used += entries
        if self.used > self.peak:
            self.peak = self.used


class Ring:
    """Invariant: its heap and pools hold exactly what the slots in ``live`` were charged."""

    def __init__(self, number: int, config: Config) -> None:
        self.number = number
        self.window = config.sizes("task_window")[number]
        self.usable_slots = self.window - config.variant.spare_slots
        self.heap = Heap(config.sizes("heap")[number])
        self.dep_pool = Pool("dep_pool", config.sizes("dep_pool")[number])
        self.spill_pool = Pool("spill_pool", self.dep_pool.capacity)
        self.device_pool = LateReclaim(self.window)  # only for advice
        self.live: collections.deque[Slot] = collections.deque()
        self.slots = 0  # of the window; the tasks inside a recorded graph take none
        self.tasks = self.peak_slots = self.stalls = self.stalled_time = 0

    def shortage(self, task: Task, heap_bytes: int) -> Shortage | None:
        """A slot and a block are taken together, so either can stall a submit."""
        if self.slots >= self.usable_slots and not task.scope.graph:
            return Shortage("task_window", 1, 0, self.slots, self.window)
        heap = self.heap
        if heap_bytes and heap.place(heap_bytes) is None:
            free = heap.largest_block() // ALIGNMENT * ALIGNMENT
            return Shortage("heap", heap_bytes, free, heap.used, heap.capacity)
        return None

    def take(self, task: Task, heap_bytes: int, wiring: Wiring, waits: int, spill: int) -> Slot:
        address = self.heap.take(heap_bytes) if heap_bytes else 0
        slot = Slot(task, address, heap_bytes, wiring, waits, spill)
        self.live.append(slot)
        self.slots += not task.scope.graph
        if self.slots > self.peak_slots:
            self.peak_slots = self.slots
        self.device_pool.submit(task, len(wiring.edges))
        return slot

    def charge(self, slot: Slot) -> None:
        self.tasks += 1
        if slot.dep_entries or slot.spill_entries:
            self.dep_pool.take(slot.dep_entries)
            self.spill_pool.take(slot.spill_entries)

    def retire_oldest(self) -> Slot:
        slot = self.live.popleft()
        self.slots -= not slot.task.scope.graph
        if slot.heap_bytes:
            self.heap.free(slot.address, slot.heap_bytes)
        self.device_pool.retire_oldest()
        self.dep_pool.used -= slot.dep_entries
        self.spill_pool.used -= slot.spill_entries
        return slot


def pool_shortage(resource: Resource, needed: int, used: int, capacity: int) -> Shortage | None:
    if used + needed <= capacity:
        return None
    return Shortage(resource, needed, capacity - used, used, capacity)


def heap_bytes_of(task: Task) -> int:
    """The one block that holds all of a task's new outputs."""
    total = 0
    for argument in task.outputs:
        total += argument.tensor.buffer.padded_bytes
    return total


INLINE_FAN_IN = 64


class Ledger:
    def __init__(self, config: Config) -> None:
        self.rings = [Ring(number, config) for number in range(RINGS)]
        self.dependencies = Dependencies(config)
        self.unfinished: set[TaskId] = set()
        self.retirements = 0
        self.edges_by_source = {"explicit": 0, "creator": 0, "tensormap": 0}
        self.stalled_by_cause = collections.Counter[str]()
        self._map_capacity = config.tensormap_pool
        self._has_dep_pools = config.variant.concurrent

    def claim(self, task: Task, heap_bytes: int) -> Slot:
        """The entries are counted here, once, however long the submit then waits for them."""
        wiring = self.dependencies.wire(task)
        waits = spill = 0
        if wiring.edges and self._has_dep_pools:
            for edge in wiring.edges:
                waits += edge.pred in self.unfinished
            spill = max(0, len(wiring.edges) - INLINE_FAN_IN)
        return self.rings[task.id.ring].take(task, heap_bytes, wiring, waits, spill)

    def pool_shortage(self, slot: Slot) -> Shortage | None:
        ring, used = self.rings[slot.task.id.ring], self.dependencies.tensormap.entries
        return (
            ring.spill_pool.shortage(slot.spill_entries)
            or pool_shortage("tensormap_pool", len(slot.wiring.entries), used, self._map_capacity)
            or ring.dep_pool.shortage(slot.dep_entries)
        )

    def commit(self, slot: Slot) -> None:
        self.rings[slot.task.id.ring].charge(slot)
        self.dependencies.register(slot.wiring)
        self.unfinished.add(slot.task.id)
        for edge in slot.wiring.edges:
            self.edges_by_source[edge.reasons[0].source] += 1

    def complete(self, tasks: Iterable[TaskId]) -> None:
        self.unfinished.difference_update(tasks)

    def retire(self, task: TaskId) -> tuple[Slot, list[Entry]]:
        """Give back what a ring's oldest task held. Returns its slot and its last map entries."""
        self.retirements += 1
        slot = self.rings[task.ring].retire_oldest()
        return slot, self.dependencies.retire(slot.wiring)
