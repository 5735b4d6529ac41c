"""The orchestrator: it carries out calls, and owns the scopes, the TensorMap and the rings.

It charges the rings by the progress that it has heard of. It listens whenever it waits: for room,
for the completions that an accessor needs, or for its next turn.
"""

import collections
import functools
from collections.abc import Callable
from typing import Any

import trio

from tmr_actors.journal import Journal
from tmr_actors.machine import Machine
from tmr_actors.messages import Idle, Message, Progress, Resume, Submit
from tmr_runtime.calls.call import Accessor, Call, External, ScopeBegin, ScopeEnd, Task
from tmr_runtime.calls.scopes import Scopes
from tmr_runtime.calls.validation import validate_accessor, validate_host_accessor, validate_task
from tmr_runtime.config import builds_graph_first
from tmr_runtime.edges.dependencies import Dependencies, Wiring
from tmr_runtime.errors import FatalError, misuse
from tmr_runtime.ids import RINGS, TaskId
from tmr_runtime.rings.deadlocks import deadlock, scope_deadlock
from tmr_runtime.rings.ring import INLINE_FAN_IN, Ring, Shortage, Slot, heap_bytes_of, pool_shortage
from tmr_runtime.scheduling import costs

_RESUME = Resume()


class OrchestratorActor:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.scopes = Scopes(machine.config)
        self.dependencies = Dependencies(machine.config)
        self.rings = [Ring(number, machine.config) for number in range(RINGS)]
        self.edges_by_source = {"explicit": 0, "creator": 0, "tensormap": 0}
        self.stalled_by_cause = collections.Counter[str]()
        self.stuck_on: Call | None = None  # the call that the run failed in, if it did
        self.journal = Journal(log) if (log := machine.log_as("orchestrator")) else None
        self._post = machine.post
        self._unfinished: set[TaskId] = set()
        self._retirements = 0
        self._spinning = False  # no submit since the last accessor
        # Under host_build_graph the scheduler gets nothing until the orchestration has ended.
        self._withheld: list[Message] | None = [] if builds_graph_first(machine.config) else None

    async def perform(self, call: Call) -> Any:
        """Carry out one call. A failure ends the run, whether or not the caller catches it."""
        value, post = None, self._post
        try:
            if isinstance(call, Task):
                submit = await self._submit(call)
                # The pause goes first, so that the scheduler gets one turn for this and its next.
                post.pause(post.orchestrator, _RESUME, costs.SUBMIT)
                self._tell_scheduler(submit, costs.SUBMIT)
                self._spinning = False
            elif isinstance(call, Accessor):
                value = await self._access(call)
                cost = costs.REPEATED_ACCESSOR if self._spinning else 0
                if paused := cost or post.reorders:
                    post.pause(post.orchestrator, Resume(call.order), cost)
                self._spinning = True
            else:
                self.perform_now(call)
                if paused := post.reorders:
                    post.pause(post.orchestrator, _RESUME, 0)
            if isinstance(call, Task) or paused:
                while not isinstance(message := await anext(post.orchestrator), Resume):
                    self._hear(message)
            if isinstance(call, Task) and call.op == "alloc" and self._withheld is None:
                await self._listen_while(lambda: call.id in self._unfinished)
        except trio.Cancelled:
            site = call.site if isinstance(call, Task | Accessor) else self.scopes.current.site
            self.machine.fail(misuse("this call was cancelled, and cannot be half done", site))
            raise
        except Exception as error:
            if isinstance(error, FatalError):
                self.stuck_on = call
            self.machine.fail(error)
            raise
        return value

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
        for message in [*(self._withheld or []), self.scopes.end()]:
            self._post.send(self._post.scheduler, message)
        await self._listen_while(lambda: True)
        assert not any(ring.live for ring in self.rings), "the run went idle with tasks left"

    async def _submit(self, task: Task) -> Submit:
        config, ring = self.machine.config, self.rings[task.id.ring]
        validate_task(task, self.scopes, config)
        if self.scopes.owned >= ring.window - 1 and self._withheld is None:
            raise scope_deadlock(task, self.rings, config)
        heap_bytes = heap_bytes_of(task)
        if ring.shortage(heap_bytes):
            await self._stall(task, lambda: ring.shortage(heap_bytes))
        slot = ring.take(task, heap_bytes)
        if heap_bytes:
            self.machine.memory.place(task, slot.address)
        wiring, retirements = self.dependencies.wire(task), self._retirements
        waits, spill = self._pool_needs(wiring)
        if self._pool_shortage(slot, wiring, waits, spill):
            await self._stall(task, lambda: self._pool_shortage(slot, wiring, waits, spill))
        ring.charge(slot, wiring, waits, spill)
        self.dependencies.register(wiring)
        self._unfinished.add(task.id)
        for edge in wiring.edges:
            self.edges_by_source[edge.reasons[0].source] += 1
        self._accept(task)
        if self.journal:
            self.journal.submit(slot, wiring)
        return Submit(task, wiring.edges, retirements)

    def _pool_needs(self, wiring: Wiring) -> tuple[int, int]:
        """Dependency and spill entries. They are counted once, however long the submit waits."""
        if self._withheld is not None:
            return 0, 0
        waits = 0
        for edge in wiring.edges:
            waits += edge.pred in self._unfinished
        return waits, max(0, len(wiring.edges) - INLINE_FAN_IN)

    def _pool_shortage(self, slot: Slot, wiring: Wiring, waits: int, spill: int) -> Shortage | None:
        ring, pool = self.rings[slot.task.id.ring], self.machine.config.tensormap_pool
        used = self.dependencies.tensormap.entries
        return (
            ring.spill_pool.shortage(spill)
            or pool_shortage("tensormap_pool", len(wiring.entries), used, pool)
            or ring.dep_pool.shortage(waits)
        )

    async def _stall(self, task: Task, shortage: Callable[[], Shortage | None]) -> None:
        ring = self.rings[task.id.ring]
        while lack := shortage():
            if self._withheld is not None:
                raise deadlock(task, lack, self.rings, self.machine.config)
            if self.journal:
                self.journal.stall(task, lack)
            ring.stalls += 1
            began, resource = self._post.now(), lack.resource
            freed = await self._listen_while(
                lambda: (now := shortage()) is not None and now.resource == resource  # noqa: B023
            )
            waited = self._post.now() - began
            ring.stalled_time += waited
            self.stalled_by_cause[resource] += waited
            if not freed:
                raise deadlock(task, shortage() or lack, self.rings, self.machine.config)
            if self.journal:
                self.journal.resume(task, resource, waited)

    async def _access(self, call: Accessor) -> Any:
        validate_accessor(call, self.scopes)
        waits = self.dependencies.waits(call)
        if self._withheld is not None:
            validate_host_accessor(call, waits)
        elif pending := [wait for wait in waits if wait.task in self._unfinished]:
            if self.journal:
                self.journal.wait(call, pending)
            began = self._post.now()
            for wait in pending:
                await self._listen_while(
                    functools.partial(self._unfinished.__contains__, wait.task)
                )
            self.stalled_by_cause["accessor"] += self._post.now() - began
        value = self.machine.memory.access(call)
        self._accept(call)
        if self.journal:
            self.journal.access(call, value)
        return value

    def _accept(self, call: Call) -> None:
        self.scopes.follow(call)
        if self.machine.recording:
            self.machine.recording.calls.append(call)

    def _tell_scheduler(self, message: Message, delay: int) -> None:
        if self._withheld is None:
            self._post.send(self._post.scheduler, message, delay)
        else:
            self._withheld.append(message)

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
        self._unfinished.difference_update(message.completed)
        self._retirements += len(message.retired)
        for task_id in message.retired:
            wiring = self.rings[task_id.ring].retire_oldest().wiring
            assert wiring is not None
            entries = self.dependencies.retire(wiring)
            if self.journal:
                self.journal.removed(entries, "retired")
