"""Runs ``async def`` kernels. The worker drives each coroutine itself, so none needs a thread.

A kernel runs on its own copies until it awaits. Each hand-over on the way cuts off a *part*, with
the writes made so far, and the worker is then given these parts one at a time. Atomic updates land
as soon as they are made, since a copy that had waited its turn would undo those of others.
"""

import collections
import contextlib
import functools
import inspect
import threading
import types
from collections.abc import Coroutine, Generator
from typing import Any, NamedTuple

import attrs
import msgspec
import trio

from tmr_actors.kernels.numpy.failures import ONLY_THE_BLOCK, Overdue, Watchdog, blame
from tmr_actors.kernels.numpy.handing import Pipes, UnitHanding
from tmr_actors.kernels.protocol import Done
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import INPUT, OUTPUT, OUTPUT_EXISTING, Task
from tmr_runtime.dispatch import costs
from tmr_runtime.dispatch.handovers import Await, Handover, Notify, Send, UnitWait
from tmr_runtime.memory.memory import Memory
from tmr_runtime.memory.shadows import Change
from tmr_runtime.memory.signals import CannotFollow, Signals
from tmr_runtime.memory.write_buffer import WriteBuffer
from tmr_runtime.record.accesses import (
    ASSUMED,
    ATOMIC,
    DATA,
    READ,
    SIGNAL,
    WRITE,
    Access,
    Observation,
    Views,
    given_up,
    seen_writes,
)
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.tensor import Buffer


class _Part(NamedTuple):
    accesses: list[Access]
    changes: dict[int, Change]  # by argument
    then: Handover | None


@attrs.define
class AsyncUnits:
    memory: Memory
    signals: Signals
    watchdog: Watchdog
    lands_at_finish: bool
    _running: dict[tuple[TaskId, int], "_Unit"] = attrs.Factory(dict)
    _pipes: dict[TaskId, Pipes] = attrs.Factory(dict)
    _ended: collections.Counter[TaskId] = attrs.Factory(collections.Counter)

    def is_part_way(self, task: Task, unit: int) -> bool:
        return (task.id, unit) in self._running

    async def run(self, task: Task, unit: int) -> Done:
        if not task.unit(unit)[2].body:
            return Done(costs.duration(task, unit))
        try:
            if (task.id, unit) not in self._running:
                pipes = self._pipes.setdefault(task.id, collections.defaultdict(collections.deque))
                self._running[task.id, unit] = _Unit(task, unit, self, pipes)
            done = await self._running[task.id, unit].advance()
        except CannotFollow as cause:
            done = self._fall_back(task, cause)
        except (Exception, Overdue) as error:
            raise blame(task, unit, error, self.watchdog.limit) from error
        if done.observation and not done.observation.goes_on:
            self._running.pop((task.id, unit)).close()
            self._ended[task.id] += 1
            if self._ended[task.id] == task.units:
                del self._ended[task.id], self._pipes[task.id]
        return done

    def close(self) -> None:
        """The run is over, so end the kernels that still wait."""
        while self._running:
            self._running.popitem()[1].close()

    def _fall_back(self, task: Task, cause: CannotFollow) -> Done:
        self.signals.abandon(task)
        self.memory.unknowns.skipped_tasks += 1
        for argument in task.args:
            if argument.kind is not INPUT:
                self.memory.forget(argument.tensor.buffer, argument.tensor.region, task)
        return Done(costs.HANDOVER, observation=given_up(cause))


class _Unit:
    def __init__(self, task: Task, unit: int, context: AsyncUnits, pipes: Pipes) -> None:
        self._task, self._unit, self._context = task, unit, context
        self._kernel = task.unit(unit)[2]
        self._buffer = WriteBuffer(task, context.memory.views(task), copies=True, watches=True)
        self._handing = UnitHanding(task, unit, self._buffer, pipes, self._cut)
        self._coroutine: Coroutine[Any, None, None] | None = None
        self._parts: collections.deque[_Part] = collections.deque()
        self._next: Handover | None = None
        self._access = functools.partial(Views(task).access, unit)
        self._phase = 0
        self._reading_phase = 0  # the last that follows a wait, or may pass on what was read
        self._cost, self._seen = costs.duration(task, unit), list[Access]()

    async def advance(self) -> Done:
        context, signals = self._context, self._context.signals
        opening = self._next and (
            signals.carry_out(self._task, self._unit, self._next) or self._next
        )
        memory = context.memory
        if isinstance(opening, UnitWait) and any(memory.why_unknown(*p) for p in self._reads()):
            raise CannotFollow("and nobody computed what it then reads", opening)
        if not self._parts:
            await self._run()
        accesses, changes, self._next = self._parts.popleft()
        pending = self._next if isinstance(self._next, UnitWait) else None
        if isinstance(pending, Await):  # so that a recording of a deadlock has the cell's value
            pending = msgspec.structs.replace(
                pending, cell=signals.look(pending.cell) or pending.cell
            )
        goes_on = self._next is not None
        writes = any(access.use is DATA for access in accesses)
        done = Done(costs.HANDOVER, () if goes_on else self._seen)
        done.observation = Observation(accesses, opening=opening, goes_on=goes_on, pending=pending)
        if writes or not goes_on:  # its cost is spent where it first writes
            done.duration, self._cost = self._cost, costs.HANDOVER
        if context.lands_at_finish and not self._kernel.atomic:
            done.land = functools.partial(self._land, changes)
        else:
            self._land(changes)
        return done

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the kernel's own clean-up may try to wait again
            if self._coroutine:
                self._coroutine.close()
        self._buffer.revoke()

    def _land(self, changes: dict[int, Change]) -> None:
        if changes:
            self._context.memory.land(self._task, self._context.memory.views(self._task), changes)

    async def _run(self) -> None:
        """Up to its next ``await``, or its end."""
        if self._coroutine:
            self._buffer.refresh(self._context.memory.views(self._task))
        self._coroutine = self._coroutine or self._call()
        calls, thread = self._context.watchdog.calls, threading.get_ident()
        calls[thread] = self._task, self._unit
        try:
            worker, deadline = trio.lowlevel.current_task(), trio.current_effective_deadline()
            wait = self._coroutine.send(None)
            uses_trio = worker.child_nurseries or trio.current_effective_deadline() != deadline
            if uses_trio or not isinstance(wait, UnitWait):
                await _refuse(self._coroutine, wait)
            self._cut(wait)
        except StopIteration:
            self._handing.check_awaited()
            self._cut(None)
        finally:
            del calls[thread]

    async def _call(self) -> None:
        task, body, (block, lane, _) = self._task, self._kernel.body, self._task.unit(self._unit)
        assert body
        arguments = [*self._buffer.arrays, *task.scalars]
        if inspect.isawaitable(
            result := body.call(arguments, block, task.block_num, lane, self._handing)
        ):
            await result

    def _cut(self, then: Handover | None) -> None:
        task, buffer, accesses = self._task, self._buffer, []
        buffer.seal()
        self._seen += seen_writes(task, self._unit, buffer)
        for number in buffer.changed:
            mode = ATOMIC if number in self._kernel.atomic else WRITE
            for region in buffer.regions(number):
                place = task.args[number].tensor.buffer.in_base(region)
                accesses.append(self._access(*place, mode, None, self._phase))
        if accesses or isinstance(then, Send):
            self._reading_phase = self._phase
        if isinstance(then, Notify | Await):
            mode = ATOMIC if isinstance(then, Notify) else READ
            cell = then.cell.buffer, then.cell.region
            accesses.append(self._access(*cell, mode, then.line, self._phase, SIGNAL))
        elif then is None:
            for place in self._reads():
                accesses.append(self._access(*place, READ, None, self._reading_phase, ASSUMED))
        self._land(self._changes(are_atomic=True))
        self._parts.append(_Part(accesses, self._changes(are_atomic=False), then))
        buffer.go_on()
        self._phase += 1
        if isinstance(then, UnitWait):
            self._reading_phase = self._phase

    def _changes(self, *, are_atomic: bool) -> dict[int, Change]:
        return {
            number: change
            for number, change in self._buffer.changed.items()
            if self._task.args[number].kind is not INPUT
            if (number in self._kernel.atomic) == are_atomic
        }

    def _reads(self) -> list[tuple[Buffer, Region]]:
        """All that it may read: by its own footprint, or the task's, or else the whole view."""
        places = []
        for number, argument in enumerate(self._task.args):
            is_update = number in self._kernel.atomic and argument.kind is not INPUT
            if argument.kind not in (OUTPUT, OUTPUT_EXISTING) and not is_update:
                regions = argument.footprint_of(self._unit)
                for region in (argument.tensor.region,) if regions is None else regions:
                    if not region.is_empty:
                        places.append(argument.tensor.buffer.in_base(region))
        return places


@types.coroutine
def _refuse(kernel: Coroutine[Any, Any, None], awaited: object) -> Generator[object, Any, None]:
    """End a kernel that has used Trio, by raising ``TypeError`` in it.

    Its time-outs and nurseries belong to its worker's Trio task, so they must close in good order.
    Only Trio can close a nursery: that is cancelled, and what it awaits is passed on.
    """
    with contextlib.suppress(Exception, trio.Cancelled):
        while True:
            nurseries = trio.lowlevel.current_task().child_nurseries
            for nursery in nurseries:
                nursery.cancel_scope.cancel()
            if nurseries and not isinstance(awaited, UnitWait):
                awaited = kernel.send((yield awaited))
            else:
                awaited = kernel.throw(TypeError(ONLY_THE_BLOCK))
    raise TypeError(ONLY_THE_BLOCK)
