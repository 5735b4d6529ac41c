"""A worker: one core, which runs one unit of a task at a time.

A kernel that returns with conditions frees its core. A worker that has none then awaits those.
"""

import attrs

from tmr_actors.kernels.protocol import Done, KernelRunner
from tmr_actors.machine import Context
from tmr_actors.messages import Finish, Finished, GoOn, Sent, Start, Waiting
from tmr_actors.post import Inbox
from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.dispatch.handovers import Notify, Send, UnitWait
from tmr_runtime.memory.signals import topic_of
from tmr_runtime.record.accesses import Observation

MOST_HANDOVERS = 100_000


@attrs.frozen
class Worker:
    core: int
    inbox: Inbox
    scheduler: Inbox
    context: Context
    kernels: KernelRunner

    async def run(self) -> None:
        """Run each unit that is dispatched to this core, until its launch has ended.

        A kernel is called at its start. Its finish is a later step, so that a schedule can put
        other work in between; only then do buffered writes land, and is the scheduler told.

        Raises:
            KernelError: a kernel failed.
        """
        core, inbox, watch = self.core, self.inbox, self.context.watch
        post = self.context.machine.post
        async for start in inbox:
            assert isinstance(start, Start)
            task, unit, started = start.task, start.unit, post.now()
            watch.unit_started(task, unit, core)
            done = await self.kernels.run(task, unit)
            if done.observation:
                done = await self._to_its_end(task, unit, done)
            post.send(inbox, Finish(task, unit, bool(done.land or done.seen_writes)), done.duration)
            await anext(inbox)
            if done.land:
                done.land()
            watch.unit_finished(task, unit, core, done.seen_writes)
            conditions = done.observation.conditions if done.observation else 0
            report = Finished(task, unit, core, started, post.now(), conditions)
            post.send(self.scheduler, report, costs.FINISH_TO_COMPLETION)

    async def await_conditions(self) -> None:
        """Take each unit that it is given from its kernel's return to its end."""
        post = self.context.machine.post
        async for message in self.inbox:
            assert isinstance(message, GoOn)
            task, unit = message.task, message.unit
            done = await self._to_its_end(task, unit, await self.kernels.run(task, unit))
            if done.land:
                done.land()
            post.send(self.scheduler, Finished(task, unit, self.core, 0, 0), costs.HANDOVER)

    async def _to_its_end(self, task: Task, unit: int, done: Done) -> Done:
        """Take a unit through its hand-overs, each in a step of its own. Returns its last part."""
        for _ in range(MOST_HANDOVERS):
            assert done.observation
            self._report(task, unit, seen := done.observation)
            if not seen.goes_on or seen.conditions:
                return done
            if not done.is_unbroken:
                self.context.machine.post.send(self.inbox, GoOn(task, unit), done.duration)
                await anext(self.inbox)
            if done.land:
                done.land()
            if seen.pending:
                await self._wait(task, unit, seen.pending)
            done = await self.kernels.run(task, unit)
        line = seen.opening.line if seen.opening else None
        raise KernelError(
            f"{task}, submitted{at(task.site)}, seems never to end: "
            f"it has made {MOST_HANDOVERS:,} hand-overs, the last{at(line)}"
        )

    def _report(self, task: Task, unit: int, seen: Observation) -> None:
        machine, made = self.context.machine, seen.opening
        self.context.watch.unit_observed(task, unit, self.core, seen)
        if isinstance(made, Notify | Send):
            peers = machine.listeners.get(made.cell.buffer, {}) if isinstance(made, Notify) else {}
            for scheduler in {self.scheduler: None} | peers:
                machine.post.send(scheduler, Sent(topic_of(task, unit, made)))

    async def _wait(self, task: Task, unit: int, wait: UnitWait) -> None:
        machine, watch = self.context.machine, self.context.watch
        if machine.signals.obstacle(task, wait) is None:
            return
        watch.unit_waiting(task, unit, self.core, wait)
        # The cell may have moved on again by the time that it is woken.
        while machine.signals.obstacle(task, wait) is not None:
            machine.post.send(self.scheduler, Waiting(self.core, wait))
            await anext(self.inbox)
        watch.unit_woken(task, unit, self.core)
