"""Calls a NumPy kernel within its worker's step."""

import threading

import attrs

from tmr_actors.kernels.asynchronous import AsyncUnits
from tmr_actors.kernels.blame import blame
from tmr_actors.kernels.protocol import Done
from tmr_actors.kernels.watchdog import Overdue, Watchdog
from tmr_runtime.calls.call import Task, is_async
from tmr_runtime.dispatch import costs
from tmr_runtime.memory.signals import Signals
from tmr_runtime.memory.stores import Memory
from tmr_runtime.memory.write_buffer import WriteBuffer
from tmr_runtime.record.accesses import seen_writes


@attrs.define
class Inline:
    memory: Memory
    signals: Signals
    watchdog: Watchdog
    observes: bool
    lands_at_finish: bool  # or else a kernel's writes are in memory as soon as it has been called
    waiting: AsyncUnits = attrs.field(init=False)

    @waiting.default
    def _waiting(self) -> AsyncUnits:
        return AsyncUnits(self.memory, self.signals, self.watchdog, self.lands_at_finish)

    def land_at_once(self) -> None:
        self.lands_at_finish = self.waiting.lands_at_finish = False

    async def run(self, task: Task, unit: int) -> Done:
        return self.call(task, unit)

    def call(self, task: Task, unit: int) -> Done:
        block, lane, kernel = task.unit(unit)
        # If one lane is async all are run alike, so that hand-overs can order what each does.
        if kernel.is_async or (len(task.lanes) > 1 and is_async(task)):
            return self.waiting.run(task, unit)
        writes, calls, thread = None, self.watchdog.calls, threading.get_ident()
        try:
            if kernel.body:
                arrays = self.memory.views(task)
                if self.observes or self.lands_at_finish:
                    writes = WriteBuffer(task, arrays)
                    arrays = writes.arrays
                calls[thread] = arrays
                kernel.body.call([*arrays, *task.scalars], block, task.block_num, lane)
                del calls[thread]
            done = Done(costs.duration(task, unit))
        except (Exception, Overdue) as error:
            calls.pop(thread, None)
            raise blame(task, unit, error, self.watchdog.limit) from error
        if writes and writes.seal():
            done.accesses = seen_writes(task, unit, writes) if self.observes else ()
            if self.lands_at_finish and not kernel.atomic:
                done.writes = writes
            else:
                writes.land()
        return done
