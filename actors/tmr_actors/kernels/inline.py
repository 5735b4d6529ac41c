"""Calls a NumPy kernel within its worker's step."""

import attrs

from tmr_actors.kernels.protocol import Done
from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.memory.stores import Memory
from tmr_runtime.memory.write_buffer import WriteBuffer
from tmr_runtime.record.accesses import seen_writes


@attrs.frozen
class Inline:
    memory: Memory
    observes: bool
    lands_at_finish: bool  # or else a kernel's writes are in memory as soon as it has been called

    async def run(self, task: Task, unit: int) -> Done:
        return self.call(task, unit)

    def call(self, task: Task, unit: int) -> Done:
        block, lane, kernel = task.unit(unit)
        writes = None
        try:
            if kernel.body:
                arrays = self.memory.views(task)
                if self.observes or self.lands_at_finish:
                    writes = WriteBuffer(task, arrays)
                    arrays = writes.arrays
                kernel.body.call([*arrays, *task.scalars], block, task.block_num, lane)
            done = Done(costs.duration(task, unit))
        except Exception as error:
            raise KernelError(_blame(task, unit, error)) from error
        if writes and writes.seal():
            done.accesses = seen_writes(task, unit, writes) if self.observes else ()
            if self.lands_at_finish and not kernel.atomic:
                done.writes = writes
            else:
                writes.land()
        return done


def _blame(task: Task, unit: int, error: Exception) -> str:
    block, lane, _ = task.unit(unit)
    part = f" in block {block} on {lane}" if task.units > 1 else ""
    hint = " (INPUT views are read-only: use add_inout)" if "read-only" in str(error) else ""
    return f"{task}, submitted{at(task.site)}, raised {type(error).__name__}{part}: {error}{hint}"
