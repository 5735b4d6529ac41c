"""The orchestrator's accounts: what live tasks hold, by the progress that it has heard of.

A submit goes in two steps, and may have to wait before each. ``claim`` takes a slot and a heap
block and does the lookups; ``commit`` takes the pool entries that those turned out to need.
"""

import collections
from collections.abc import Iterable

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.edges.dependencies import Dependencies
from tmr_runtime.edges.tensormap import Entry
from tmr_runtime.rings.ring import Ring, Shortage, Slot, pool_shortage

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
