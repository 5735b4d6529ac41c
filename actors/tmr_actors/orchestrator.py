"""The orchestrator: it carries out calls, and owns the scopes, the TensorMap and the rings.

It listens to the scheduler whenever it waits: for room, for the completions that an accessor
needs, or for its next turn.
"""

import collections
import functools
from collections.abc import Callable
from typing import Any

import trio

from tmr_actors.instruments.log import Journal
from tmr_actors.machine import Machine
from tmr_actors.messages import Idle, Message, Progress, Resume, Submit
from tmr_runtime.base.errors import FatalError, misuse
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Accessor, Call, External, ScopeBegin, ScopeEnd, Task
from tmr_runtime.calls.scopes import Scopes
from tmr_runtime.calls.validation import validate_accessor, validate_host_accessor, validate_task
from tmr_runtime.dispatch import costs
from tmr_runtime.edges.dependencies import Wait
from tmr_runtime.rings.deadlocks import deadlock, scope_deadlock
from tmr_runtime.rings.ledger import Ledger
from tmr_runtime.rings.ring import Shortage, heap_bytes_of

_RESUME = Resume()


class OrchestratorActor:
    """Under ``tensormap_and_ringbuffer``, where tasks run while it goes on."""

    def __init__(self, machine: Machine, max_calls: float) -> None:
        self.machine = machine
        self.scopes = Scopes(machine.config)
        self.ledger = Ledger(machine.config)
        self.stalled_by_cause = collections.Counter[str]()
        self.stuck_on: Call | None = None  # the call that the run failed in, if it did
        self.journal = Journal(log) if (log := machine.log_as("orchestrator")) else None
        self._post = machine.post
        self._calls_left = max_calls
        self._spinning = False  # no submit since the last accessor

    async def perform(self, call: Call) -> Any:
        """Carry out one call. A failure ends the run, whether or not the caller catches it."""
        try:
            self._calls_left -= 1
            if self._calls_left < 0:
                raise TimeoutError("under this schedule the orchestration seems never to end")
            if isinstance(call, Task):
                return await self._submit(call)
            if isinstance(call, Accessor):
                return await self._access(call)
            self.perform_now(call)
            return await self._give_way(_RESUME, 0)
        except trio.Cancelled:
            site = call.site if isinstance(call, Task | Accessor) else self.scopes.current.site
            self.machine.fail(misuse("this call was cancelled, and cannot be half done", site))
            raise
        except Exception as error:
            if isinstance(error, FatalError):
                self.stuck_on = call
            self.machine.fail(error)
            raise

    def perform_now(self, call: External | ScopeBegin | ScopeEnd) -> None:
        """Carry out a call that never waits, and keep the turn."""
        if isinstance(call, ScopeBegin):
            self.scopes.check_nesting(call.scope)
        self._accept(call)
        if self.journal:
            self.journal.structure(call)
        if isinstance(call, ScopeEnd):
            self._tell_scheduler(call, 0)

    async def finish(self) -> None:
        """Close what is open, the root scope last, and listen until every task has retired."""
        while self.scopes.current.depth:
            self.perform_now(self.scopes.end())
        self._close_root()
        await self._listen_while(lambda: True)
        assert not any(ring.live for ring in self.ledger.rings), "the run went idle with tasks left"

    async def _submit(self, task: Task) -> None:
        ledger, post = self.ledger, self._post
        validate_task(task, self.scopes, self.machine.config)
        ring, heap_bytes = ledger.rings[task.id.ring], heap_bytes_of(task)
        if ring.shortage(heap_bytes):
            await self._stall(task, lambda: ring.shortage(heap_bytes))
        slot = ledger.claim(task, heap_bytes)
        submit = Submit(task, slot.wiring.edges, ledger.retirements)
        if heap_bytes:
            self.machine.memory.place(task, slot.address)
        if ledger.pool_shortage(slot):
            await self._stall(task, lambda: ledger.pool_shortage(slot))
        ledger.commit(slot)
        self._accept(task)
        self._spinning = False
        if self.journal:
            self.journal.submit(slot)
        # Both are due at once. With the pause first, the scheduler needs fewer turns.
        post.pause(post.orchestrator, _RESUME, costs.SUBMIT)
        self._tell_scheduler(submit, costs.SUBMIT)
        await self._until_resumed()
        if task.op == "alloc":
            await self._completion_of(task.id)

    async def _stall(self, task: Task, shortage: Callable[[], Shortage | None]) -> None:
        rings, config = self.ledger.rings, self.machine.config
        ring = rings[task.id.ring]
        if self.scopes.owned >= ring.window - 1:
            raise scope_deadlock(task, rings, config)

        def lacks(resource: str) -> bool:
            return (lack := shortage()) is not None and lack.resource == resource

        while lack := shortage():
            if self.journal:
                self.journal.stall(task, lack)
            began = self._post.now()
            freed = await self._listen_while(functools.partial(lacks, lack.resource))
            waited = self._post.now() - began
            ring.stalls += 1
            ring.stalled_time += waited
            self.stalled_by_cause[lack.resource] += waited
            if not freed:
                raise deadlock(task, shortage() or lack, rings, config)
            if self.journal:
                self.journal.resume(task, lack.resource, waited)

    async def _access(self, call: Accessor) -> Any:
        validate_accessor(call, self.scopes)
        await self._await_producers(call, self.ledger.dependencies.look_up(call))
        value = self.machine.memory.access(call)
        self._accept(call)
        if self.journal:
            self.journal.access(call, value)
        cost, self._spinning = costs.REPEATED_ACCESSOR * self._spinning, True
        await self._give_way(Resume(call.order), cost)
        return value

    async def _await_producers(self, call: Accessor, waits: list[Wait]) -> None:
        if pending := [wait for wait in waits if wait.task in self.ledger.unfinished]:
            if self.journal:
                self.journal.wait(call, pending)
            began = self._post.now()
            for wait in pending:
                await self._completion_of(wait.task)
            self.stalled_by_cause["accessor"] += self._post.now() - began

    async def _completion_of(self, task: TaskId) -> None:
        await self._listen_while(lambda: task in self.ledger.unfinished)

    def _accept(self, call: Call) -> None:
        self.scopes.follow(call)
        if self.machine.recording:
            self.machine.recording.calls.append(call)

    def _tell_scheduler(self, message: Message, delay: int) -> None:
        self._post.send(self._post.scheduler, message, delay)

    def _close_root(self) -> None:
        self._tell_scheduler(self.scopes.end(), 0)

    async def _give_way(self, resume: Resume, cost: int) -> None:
        """Let time pass, or let a schedule choose who goes next."""
        if cost or self._post.reorders:
            self._post.pause(self._post.orchestrator, resume, cost)
            await self._until_resumed()

    async def _until_resumed(self) -> None:
        while not isinstance(message := await anext(self._post.orchestrator), Resume):
            self._hear(message)

    async def _listen_while(self, waiting: Callable[[], bool]) -> bool:
        """Hear progress until the wait is over. False if the machine went idle first."""
        while waiting():
            message = await anext(self._post.orchestrator)
            if isinstance(message, Idle):
                return False
            self._hear(message)
        return True

    def _hear(self, message: Message) -> None:
        assert isinstance(message, Progress)
        self.ledger.complete(message.completed)
        for task_id in message.retired:
            slot, entries = self.ledger.retire(task_id)
            if slot.heap_bytes:
                self.machine.memory.reclaim(slot.task)
            if self.journal:
                self.journal.removed(entries, "retired")


class GraphBuildingActor(OrchestratorActor):
    """Under ``host_build_graph``. The scheduler gets nothing until the end, so nothing can wait."""

    def __init__(self, machine: Machine, max_calls: float) -> None:
        super().__init__(machine, max_calls)
        self._graph: list[Message] = []

    def _tell_scheduler(self, message: Message, delay: int) -> None:
        self._graph.append(message)

    def _close_root(self) -> None:
        for message in [*self._graph, self.scopes.end()]:
            super()._tell_scheduler(message, 0)

    async def _stall(self, task: Task, shortage: Callable[[], Shortage | None]) -> None:
        if lack := shortage():
            raise deadlock(task, lack, self.ledger.rings, self.machine.config)

    async def _await_producers(self, call: Accessor, waits: list[Wait]) -> None:
        validate_host_accessor(call, [w.task for w in waits if w.role in ("creator", "writer")])

    async def _completion_of(self, task: TaskId) -> None:
        """Only an alloc asks, and it runs nothing."""


def orchestrator_for(machine: Machine, max_calls: float) -> OrchestratorActor:
    actor = GraphBuildingActor if not machine.config.variant.concurrent else OrchestratorActor
    return actor(machine, max_calls)
