"""A worker: one core, which runs one kernel at a time."""

import functools

from tmr_actors.machine import Machine
from tmr_actors.messages import Finish, Finished, Start
from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.memory.write_buffer import Stage


class Worker:
    def __init__(self, machine: Machine, core: int) -> None:
        self.inbox = machine.post.open()
        self._machine = machine
        self._post = machine.post
        self._core = core
        self._log = machine.log_as(machine.config.topology.names()[core])
        self._started = 0
        self._stage: Stage | None = None

    async def run(self) -> None:
        async for message in self.inbox:
            if isinstance(message, Finish):
                self._finish(message.task, message.unit)
                continue
            assert isinstance(message, Start)
            task, unit = message.task, message.unit
            self._started = self._post.now()
            self._announce("task.start", task, unit)
            threads = self._machine.threads
            if threads and not task.unit(unit)[2].atomic:  # an atomic kernel is one step
                duration = await threads.run(functools.partial(self._execute, task, unit))
            else:
                duration = self._execute(task, unit)
            # Where only the clock decides when a kernel finishes, the report can be post-dated.
            # The finish then needs a turn only if there is something to land or to log.
            if self._post.keeps_to_the_clock:
                self._report(task, unit, duration, duration)
            if self._stage or self._log or not self._post.keeps_to_the_clock:
                self._post.send(self.inbox, Finish(task, unit), duration)

    def _execute(self, task: Task, unit: int) -> int:
        """Run the kernel, and return how long it takes in virtual time."""
        block, lane, kernel = task.unit(unit)
        machine, stage = self._machine, None
        try:
            if kernel.body:
                arrays = machine.memory.views(task)
                if machine.sees_writes or machine.lands_at_finish:
                    stage = self._stage = Stage(task, arrays)
                    arrays = stage.arrays
                kernel.body.call([*arrays, *task.scalars], block, task.block_num, lane)
            duration = costs.duration(task, unit)
        except Exception as error:
            raise KernelError(_blame(task, unit, error)) from error
        if stage:
            stage.seal()
            if kernel.atomic or not machine.lands_at_finish:
                stage.land()
        return duration

    def _finish(self, task: Task, unit: int) -> None:
        if self._stage:
            self._stage.land()
        self._announce("task.finish", task, unit)
        if not self._post.keeps_to_the_clock:
            self._report(task, unit, self._post.now() - self._started, 0)
        self._stage = None

    def _report(self, task: Task, unit: int, duration: int, time_left: int) -> None:
        seen = self._stage.seen() if self._stage and self._machine.sees_writes else None
        report = Finished(task, unit, self._core, duration, seen)
        self._post.send(self._post.scheduler, report, time_left + costs.FINISH_TO_COMPLETION)

    def _announce(self, event: str, task: Task, unit: int) -> None:
        if self._log:
            block, lane, kernel = task.unit(unit)
            self._log(event, task=str(task.id), kernel=kernel.name, block=block, lane=lane)


def _blame(task: Task, unit: int, error: Exception) -> str:
    block, lane, _ = task.unit(unit)
    part = f" in block {block} on {lane}" if task.units > 1 else ""
    hint = " (INPUT views are read-only: use add_inout)" if "read-only" in str(error) else ""
    return f"{task}, submitted{at(task.site)}, raised {type(error).__name__}{part}: {error}{hint}"
