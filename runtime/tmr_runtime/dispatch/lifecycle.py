"""The states that a task goes through, as the scheduler sees them.

A task is *pending* until all its units have finished, and then *completed*. It is *consumed* once
nothing pins it: its scope has closed, and each consumer that retains it has completed. It *retires*
when it and every older task of its ring are consumed.
"""

import collections
from collections.abc import Iterable

import msgspec

from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.calls.call import Scope, Task
from tmr_runtime.edges.dependencies import Edge


class TaskState(msgspec.Struct, eq=False):
    task: Task
    waiters: list["TaskState"]
    retained: list["TaskState"]
    units_left: int
    waiting_for: int = 0
    pins: int = 1  # its scope, and each retaining consumer that has not completed
    completed: bool = False
    chain_before: int = 0  # kernel time along the longest chain of edges into it
    started: int | None = None
    duration: int = 0  # from its first unit's start to its last one's end
    conditions: int = 0  # that its kernels have returned with

    def note_run(self, start: int, end: int) -> None:
        if self.started is not None:
            start, end = min(start, self.started), max(end, self.started + self.duration)
        self.started, self.duration = start, end - start

    @property
    def consumed(self) -> bool:
        return self.completed and not self.pins


class Lifecycle:
    """Has the state of each task from its submit until ``forget`` drops it, after it retires."""

    def __init__(self) -> None:
        self.states: dict[TaskId, TaskState] = {}
        self.longest_chain = 0
        self._rings = [collections.deque[TaskState]() for _ in range(RINGS)]
        self._retired: collections.deque[TaskId] = collections.deque()
        self._forgotten = 0
        self._by_scope: dict[int, list[TaskState]] = {}

    def add(self, task: Task, edges: Iterable[Edge]) -> TaskState:
        """Admit a task. An edge from one that is already consumed adds no wait and no pin."""
        state = self.states[task.id] = TaskState(task, [], [], task.units)
        self._rings[task.id.ring].append(state)
        self._by_scope.setdefault(task.scope.number, []).append(state)
        for edge in edges:
            producer = self.states[edge.pred]
            if producer.completed:
                chain = producer.chain_before + producer.duration
                state.chain_before = max(state.chain_before, chain)
            else:
                producer.waiters.append(state)
                state.waiting_for += 1
            if edge.retains and not producer.consumed:
                producer.pins += 1
                state.retained.append(producer)
        return state

    def complete(self, state: TaskState) -> tuple[list[TaskState], list[TaskState]]:
        """Returns the tasks that this one released, and those that are now consumed."""
        state.completed = True
        chain = state.chain_before + state.duration
        if chain > self.longest_chain:
            self.longest_chain = chain
        released = []
        for waiter in state.waiters:
            if chain > waiter.chain_before:
                waiter.chain_before = chain
            waiter.waiting_for -= 1
            if not waiter.waiting_for:
                released.append(waiter)
        consumed = _unpin(state.retained)
        if not state.pins:
            consumed.append(state)
        state.waiters.clear()
        state.retained.clear()
        return released, consumed

    def close(self, scope: Scope) -> list[TaskState]:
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
        """Drop the first ``retirements`` tasks that retired.

        A retired task is kept until then because the orchestrator, which has not yet heard of its
        retirement, may still send edges that name it.
        """
        while self._forgotten < retirements:
            del self.states[self._retired.popleft()]
            self._forgotten += 1


def _unpin(states: list[TaskState]) -> list[TaskState]:
    consumed = []
    for state in states:
        state.pins -= 1
        if state.consumed:
            consumed.append(state)
    return consumed
