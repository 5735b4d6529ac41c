"""Calls a NumPy kernel within its worker's step."""

import threading
from collections.abc import Callable

import attrs

from tmr_actors.kernels.asynchronous import AsyncUnits
from tmr_actors.kernels.blame import blame
from tmr_actors.kernels.protocol import Done
from tmr_actors.kernels.watchdog import Overdue, Watchdog
from tmr_runtime.calls.call import Task, is_async
from tmr_runtime.dispatch import costs
from tmr_runtime.memory.memory import Memory
from tmr_runtime.memory.signals import Signals
from tmr_runtime.memory.writes.inputs import Seals
from tmr_runtime.memory.writes.windows import Windows
from tmr_runtime.memory.writes.write_buffer import WriteBuffer
from tmr_runtime.record.accesses import seen_writes
from tmr_runtime.record.poison import PoisonWatch
from tmr_runtime.tensors.dtypes import Array


@attrs.define
class Inline:
    memory: Memory
    signals: Signals
    watchdog: Watchdog
    observes: bool
    lands_at_finish: bool  # or else a kernel's writes are in memory as soon as it has been called
    is_overlapped: Callable[[Task], bool]  # if not, nobody could tell when its writes land
    poison: PoisonWatch | None = None
    windows: Windows = attrs.Factory(lambda: Windows({}))
    is_threaded: bool = False
    seals: Seals = attrs.Factory(lambda self: Seals(self.memory), takes_self=True)
    waiting: AsyncUnits = attrs.field(init=False)

    @waiting.default
    def _waiting(self) -> AsyncUnits:
        return AsyncUnits(self.memory, self.signals, self.watchdog, self.lands_at_finish)

    async def run(self, task: Task, unit: int) -> Done:
        # If one lane is async all are run alike, so that hand-overs can order what each does.
        if task.lanes[0][1].is_async or (len(task.lanes) > 1 and is_async(task)):
            if self.poison:
                self.poison.suspect(task)
            return await self.waiting.run(task, unit)
        return self.call(task, unit)

    def call(self, task: Task, unit: int) -> Done:
        """Run a unit that is no ``async def``."""
        kernel, memory, writes = task.unit(unit)[2], self.memory, None
        is_delayed = self.lands_at_finish and self.is_overlapped(task)
        if kernel.body and (self.observes or is_delayed or memory.sharer):
            writes = self.buffered(task, unit, memory.views(task), narrows=not self.is_threaded)
        elif kernel.body:
            self._call(task, unit, memory.views(task))
        try:
            done = Done(costs.duration(task, unit))
        except Exception as error:
            raise blame(task, unit, error, self.watchdog.limit) from error
        if writes and self.poison:
            self.poison.follow(unit, writes)
        if writes and (writes.changed or memory.sharer):
            done.seen_writes = seen_writes(task, unit, writes) if self.observes else ()
            if self.lands_at_finish and not kernel.atomic:
                done.land = writes.landing(memory)
            else:
                writes.landing(memory)()
        return done

    def buffered(
        self, task: Task, unit: int, views: list[Array], *, narrows: bool = False
    ) -> WriteBuffer:
        """Call a unit's kernel, and return its changes, which have not landed.

        If it ``narrows`` the search, a large view may be compared only through a window.
        """

        def window_of(number: int) -> Array | None:
            places = self.windows.places(task, unit, number, views) if narrows else None
            if places is None or not self.observes:
                return places
            return places if self.memory.shadow(task.args[number].tensor.buffer) else None

        writes = WriteBuffer(
            task, views, copies=self.is_threaded, watches=self.observes, window_of=window_of
        )
        if self.observes:
            self.seals.add(task, views)
        self._call(task, unit, writes.arrays)
        writes.seal()
        if self.is_threaded:
            writes.revoke()
        return writes

    def _call(self, task: Task, unit: int, arrays: list[Array]) -> None:
        block, lane, kernel = task.unit(unit)
        assert kernel.body
        calls, thread = self.watchdog.calls, threading.get_ident()
        try:
            calls[thread] = task, unit
            kernel.body.call([*arrays, *task.scalars], block, task.block_num, lane)
            del calls[thread]
        except (Exception, Overdue) as error:
            calls.pop(thread, None)
            raise blame(task, unit, error, self.watchdog.limit) from error
