"""A task's life as the scheduler sees it: pending, completed, consumed, retired."""

import collections
from collections.abc import Iterable

import attrs

from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.calls.call import Scope, Task
from tmr_runtime.edges.dependencies import Edge


@attrs.define(eq=False, weakref_slot=False)
class Life:
    task: Task
    waiters: list["Life"]
    retained: list["Life"]
    units_left: int
    waiting_for: int = 0
    pins: int = 1  # its scope, and each retaining consumer that has not completed
    completed: bool = False
    chain_before: int = 0  # kernel time along the longest chain of edges into it
    duration: int = 0  # of its longest unit

    @property
    def consumed(self) -> bool:
        return self.completed and not self.pins


class Lifecycle:
    def __init__(self) -> None:
        self.lives: dict[TaskId, Life] = {}
        self.longest_chain = 0
        self._rings = [collections.deque[Life]() for _ in range(RINGS)]
        self._retired: collections.deque[TaskId] = collections.deque()
        self._forgotten = 0
        self._by_scope: dict[int, list[Life]] = {}

    def add(self, task: Task, edges: Iterable[Edge]) -> Life:
        """Admit a task. An edge from one that is already consumed adds no wait and no pin."""
        life = self.lives[task.id] = Life(task, [], [], task.units)
        self._rings[task.id.ring].append(life)
        self._by_scope.setdefault(task.scope.number, []).append(life)
        for edge in edges:
            producer = self.lives[edge.pred]
            if producer.completed:
                chain = producer.chain_before + producer.duration
                life.chain_before = max(life.chain_before, chain)
            else:
                producer.waiters.append(life)
                life.waiting_for += 1
            if edge.retains and not producer.consumed:
                producer.pins += 1
                life.retained.append(producer)
        return life

    def complete(self, life: Life) -> tuple[list[Life], list[Life]]:
        """Returns the tasks that this one released, and those that are now consumed."""
        life.completed = True
        chain = life.chain_before + life.duration
        if chain > self.longest_chain:
            self.longest_chain = chain
        released = []
        for waiter in life.waiters:
            if chain > waiter.chain_before:
                waiter.chain_before = chain
            waiter.waiting_for -= 1
            if not waiter.waiting_for:
                released.append(waiter)
        consumed = _unpin(life.retained)
        if not life.pins:
            consumed.append(life)
        life.waiters.clear()
        life.retained.clear()
        return released, consumed

    def close(self, scope: Scope) -> list[Life]:
        """Drop a scope's pin on its own tasks. Returns those that are now consumed."""
        return _unpin(self._by_scope.pop(scope.number, []))

    def retire(self) -> list[TaskId]:
        """Retire every consumed task that has nothing older left on its ring."""
        retired = []
        for ring in self._rings:
            while ring and ring[0].consumed:
                retired.append(ring.popleft().task.id)
        self._retired += retired
        return retired

    def forget(self, retirements: int) -> None:
        """Drop the first so many retired tasks. Until the orchestrator knows, edges name them."""
        while self._forgotten < retirements:
            del self.lives[self._retired.popleft()]
            self._forgotten += 1


def _unpin(lives: list[Life]) -> list[Life]:
    consumed = []
    for life in lives:
        life.pins -= 1
        if life.consumed:
            consumed.append(life)
    return consumed
