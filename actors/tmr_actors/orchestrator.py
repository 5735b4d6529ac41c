"""The orchestrator: it carries out calls, and owns the scopes, the TensorMap and the rings.

It listens to the scheduler whenever it waits: for room, for the completions that an accessor
needs, or for a call's cost in virtual time to pass.
"""

import contextlib
import functools
import zlib
from collections.abc import Awaitable, Callable
from typing import Any, Self

import attrs
import trio

from tmr_actors import messages
from tmr_actors.machine import Context
from tmr_actors.post import Inbox
from tmr_runtime.base.errors import FatalError, IncompleteError, misuse
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Accessor, Call, External, ScopeBegin, ScopeEnd, Task
from tmr_runtime.calls.scopes import (
    Scopes,
    validate_accessor,
    validate_host_accessor,
    validate_task,
)
from tmr_runtime.dispatch import costs
from tmr_runtime.dispatch.cores import GraphLimits
from tmr_runtime.record.token import AccessorId
from tmr_runtime.rings.deadlocks import deadlock, scope_deadlock
from tmr_runtime.rings.ring import Ledger, Shortage, Slot, heap_bytes_of
from tmr_runtime.tensors.tensor import Run

_MANY_GETS, MOST_GETS = 100, 100_000  # in a row, while kernels wait


class OrchestratorActor:
    """Under ``tensormap_and_ringbuffer``, where tasks run while the program goes on.

    Invariant: the ledger reflects the calls that were accepted and the ``Progress`` that has been
    heard, and nothing else. So it may lag behind the scheduler, but is never ahead of it.
    """

    def __init__(self, context: Context, scheduler: Inbox) -> None:
        machine, self.launch = context.machine, context.launch
        self.machine, self.scheduler, self.inbox = machine, scheduler, machine.post.open()
        self.config, self.post = context.config, machine.post
        self.memory, self.watch = machine.memory, context.watch
        self.scopes, self.ledger = Scopes(self.config, self.launch), Ledger(self.config)
        self.identity = Run(self.config.profile_name == "device")
        self._resume = messages.Resume(self.launch.number)
        self._spinning = False  # there has been no submit since the last accessor
        self._has_waiters = False
        self._gets = 0  # since the last submit or set
        self._last_get: Accessor | None = None

    async def run(self, play: Callable[[Self], Awaitable[None]], chip: Inbox) -> None:
        """Have ``play`` make the calls of one launch, and tell the chip when that has ended."""
        await anext(self.inbox)
        try:
            await play(self)
        except IncompleteError as stop:  # by now its tasks have retired, and other launches go on
            self.machine.stops.append(stop)
            self.post.send(chip, messages.End(self.launch, is_whole=False))
        else:
            if self.machine.is_ending:  # the program has caught the failure
                return
            await self.finish()
            self.post.send(chip, messages.End(self.launch, is_whole=True))
        async for _ in self.inbox:  # which ends this step
            pass

    async def perform(self, call: Call) -> Any:
        """Carry out one call, and return an accessor's element.

        Any error ends the run, even if the caller catches it. So does cancelling the call.

        Raises:
            FatalError: the rules reject the call, or it would wait for ever.
            TimeoutError: the run has used up the calls that it was allowed.
        """
        try:
            self.machine.calls_left -= 1
            if self.machine.calls_left < 0:
                raise TimeoutError("under this schedule the orchestration seems never to end")
            if isinstance(call, Task):
                return await self._submit(call)
            if isinstance(call, Accessor):
                return await self._access(call)
            self.perform_now(call)
            return await self._give_way(self._resume, 0)
        except trio.Cancelled:
            site = call.site if isinstance(call, Task | Accessor) else self.scopes.current.site
            self.machine.fail(misuse("this call was cancelled, and cannot be half done", site))
            raise
        except Exception as error:
            if isinstance(error, FatalError):
                self.watch.call_failed(call)
                await self.drain(error)
            self.machine.fail(error)
            raise

    def perform_now(self, call: External | ScopeBegin | ScopeEnd) -> None:
        """Carry out a call that never waits, without ending the present step."""
        if isinstance(call, ScopeBegin):
            self.scopes.check_nesting(call.scope)
        elif isinstance(call, External):
            call = attrs.evolve(call, launch=self.launch.number)
        self._accept(call)
        if isinstance(call, ScopeEnd):
            self._tell_scheduler(call, 0)

    def has_tasks_running(self) -> bool:
        """Whether some task may yet run before the program makes another submit."""
        return self.config.variant.concurrent and bool(self.ledger.unfinished)

    def may_see_changes(self) -> bool:
        """Whether anything could still change what the program reads."""
        return self.has_tasks_running() or self.machine.launches_running > 1

    async def finish(self, *, is_early: bool = False) -> None:
        """Close what is open, the root scope last, and listen until every task has retired.

        If it ``is_early``, a unit that waits for a signal which never comes falls back.

        Raises:
            FatalError: some task can never complete.
        """
        if is_early:
            self._tell_scheduler(messages.CutShort(), 0)
        while self.scopes.current.depth:
            self.perform_now(self.scopes.end())
        self._close_root()
        await self._listen_while(lambda: self.ledger.retirements < self.scopes.tasks, None)

    async def drain(self, error: FatalError) -> None:
        """Before ``error`` ends a run that observes kernels, let the tasks so far be observed."""
        if self.machine.observes_kernels and self.machine.failure is None:
            self.machine.failure = error  # so that nothing which fails meanwhile takes its place
            with contextlib.suppress(FatalError):
                await self._listen_while(self.has_tasks_running, None)

    async def _submit(self, task: Task) -> None:
        ledger, post = self.ledger, self.post
        validate_task(task, self.scopes, self.config)
        ring, heap_bytes = ledger.rings[task.id.ring], heap_bytes_of(task)
        if ring.shortage(task, heap_bytes):
            await self._stall(task, lambda: ring.shortage(task, heap_bytes))
        slot = ledger.claim(task, heap_bytes)
        submit = messages.Submit(task, slot.wiring.edges, ledger.retirements)
        if heap_bytes:
            self.memory.place(task, slot.address)
        if ledger.pool_shortage(slot):
            await self._stall(task, lambda: ledger.pool_shortage(slot))
        self._commit(slot)
        self._accept(task)
        self._spinning, self._gets = False, 0
        self.watch.task_submitted(slot)
        # Both are due at the same time. Stored tokens depend on the pause being sent first.
        post.pause(self.inbox, self._resume, costs.SUBMIT)
        self._tell_scheduler(submit, costs.SUBMIT)
        await self._until_resumed()
        if task.op == "alloc":
            await self._completion_of(task.id, task)

    def _commit(self, slot: Slot) -> None:
        self.ledger.commit(slot)

    async def _stall(self, task: Task, shortage: Callable[[], Shortage | None]) -> None:
        rings, config = self.ledger.rings, self.config
        ring = rings[task.id.ring]
        if self.scopes.owned >= ring.usable_slots:
            raise scope_deadlock(task, rings, config)

        def lacks(resource: str) -> bool:
            return (lack := shortage()) is not None and lack.resource == resource

        while lack := shortage():
            self.watch.submit_stalled(task, lack)
            began = self.post.now()
            freed = await self._listen_while(functools.partial(lacks, lack.resource), task)
            waited = self.post.now() - began
            ring.stalls += 1
            ring.stalled_time += waited
            self.ledger.stalled_by_cause[lack.resource] += waited
            if not freed:
                raise deadlock(task, shortage() or lack, rings, config)
            self.watch.submit_resumed(task, lack.resource, waited)

    async def _access(self, call: Accessor) -> Any:
        validate_accessor(call, self.scopes)
        await self._await_producers(call)
        value = self.memory.access(call)
        self._accept(call)
        self.watch.accessor_done(call, value)
        if call.op == "get" and value is not None:
            self.machine.got = zlib.crc32(value.tobytes(), self.machine.got)
        if self._has_waiters:
            self._remember_waiters(call)
        cost, self._spinning = costs.REPEATED_ACCESSOR if self._spinning else 0, True
        number = self.launch.number
        await self._give_way(messages.Resume(number, AccessorId(call.order, number)), cost)
        return value

    def _remember_waiters(self, call: Accessor) -> None:
        """While the orchestration polls, the run is never idle, so nothing else would wake them."""
        if call.op == "set":
            self._gets = 0
            self._tell_scheduler(messages.Sent(None), 0)
            return
        self._gets, self._last_get = self._gets + 1, call
        if self._gets % _MANY_GETS == 0:
            self._tell_scheduler(messages.Polling(self._gets >= MOST_GETS), 0)

    async def _await_producers(self, call: Accessor) -> None:
        waits = self.ledger.dependencies.waits(call)
        if pending := [wait for wait in waits if wait.task in self.ledger.unfinished]:
            self.watch.accessor_waiting(call, pending)
            began = self.post.now()
            for wait in pending:
                await self._completion_of(wait.task, call)
            self.ledger.stalled_by_cause["accessor"] += self.post.now() - began

    async def _completion_of(self, task: TaskId, waiter: Task | Accessor) -> None:
        await self._listen_while(lambda: task in self.ledger.unfinished, waiter, task)

    def _accept(self, call: Call) -> None:
        self.scopes.follow(call)
        self.watch.call_accepted(call)

    def _tell_scheduler(self, message: messages.Message, delay: int) -> None:
        self.post.send(self.scheduler, message, delay)

    def _close_root(self) -> None:
        self._tell_scheduler(self.scopes.end(), 0)

    async def _give_way(self, resume: messages.Resume, cost: int) -> None:
        """Let time pass, or let a schedule choose who goes next."""
        if cost or self.post.reorders:
            self.post.pause(self.inbox, resume, cost)
            await self._until_resumed()

    async def _until_resumed(self) -> None:
        while not isinstance(message := await anext(self.inbox), messages.Resume):
            self._hear(message)

    async def _listen_while(
        self, waiting: Callable[[], bool], call: Task | Accessor | None, task: TaskId | None = None
    ) -> bool:
        """Hear progress while ``call`` waits, perhaps for one ``task``. Every wait comes here.

        Returns false if all tasks have completed and that was not enough.

        Raises:
            FatalError: nothing can move, and some task has not completed.
        """
        while waiting():
            message = await anext(self.inbox)
            if isinstance(message, messages.Standstill):
                if message.graph:
                    raise message.graph.error(self.launch.number, call, task)
                return False
            self._hear(message)
        return True

    def _hear(self, message: messages.Message) -> None:
        if isinstance(message, messages.Standstill) and message.graph:  # after a ``Polling``
            raise message.graph.error(self.launch.number, self._last_get, None)
        assert isinstance(message, messages.Progress)
        self._has_waiters |= message.has_waiters
        self.ledger.complete(message.completed)
        for task_id in message.retired:
            slot, entries = self.ledger.retire(task_id)
            if slot.heap_bytes:
                self.memory.reclaim(slot.task)
            self.watch.room_freed(task_id, entries)


class GraphBuildingActor(OrchestratorActor):
    """Under ``host_build_graph``. The scheduler gets nothing until the end, so nothing can wait."""

    def __init__(self, context: Context, scheduler: Inbox) -> None:
        super().__init__(context, scheduler)
        self._graph: list[messages.Message] = []
        self._limits = GraphLimits(self.config)

    def _commit(self, slot: Slot) -> None:
        self._limits.admit(slot.task, slot.wiring.edges)
        super()._commit(slot)

    def _tell_scheduler(self, message: messages.Message, delay: int) -> None:
        self._graph.append(message)

    def _close_root(self) -> None:
        for message in [*self._graph, self.scopes.end()]:
            super()._tell_scheduler(message, 0)

    async def _stall(self, task: Task, shortage: Callable[[], Shortage | None]) -> None:
        if lack := shortage():
            raise deadlock(task, lack, self.ledger.rings, self.config)

    async def _await_producers(self, call: Accessor) -> None:
        waits = self.ledger.dependencies.look_up(call)
        validate_host_accessor(call, [w.task for w in waits if w.role in ("creator", "writer")])

    async def _completion_of(self, task: TaskId, waiter: Task | Accessor) -> None:
        """Only an alloc awaits a completion here, and its outputs are usable at once."""
