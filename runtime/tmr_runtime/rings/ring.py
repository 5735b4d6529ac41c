"""Rings: the fixed room that live tasks take, and give back in order as they retire."""

import collections
from typing import Literal

import attrs
import msgspec

from tmr_runtime.base.config import Config
from tmr_runtime.calls.call import Task
from tmr_runtime.edges.dependencies import Wiring
from tmr_runtime.rings.heap import Heap
from tmr_runtime.rings.late_reclaim import LateReclaim
from tmr_runtime.tensors.buffer import ALIGNMENT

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
