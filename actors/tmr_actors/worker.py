"""A worker: one core, which runs one unit of a task at a time."""

import attrs

from tmr_actors.kernels.protocol import Done, KernelRunner
from tmr_actors.machine import Machine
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
    machine: Machine
    kernels: KernelRunner

    async def run(self) -> None:
        """Run each unit that is dispatched to this core, until its launch has ended.

        A kernel is called at its start. Its finish is a later step, so that a schedule can put
        other work in between; only then do buffered writes land, and is the scheduler told.

        Raises:
            KernelError: a kernel failed.
        """
        core, inbox, post, watch = self.core, self.inbox, self.machine.post, self.machine.watch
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
            report = Finished(task, unit, core, post.now() - started)
            post.send(self.scheduler, report, costs.FINISH_TO_COMPLETION)

    async def _to_its_end(self, task: Task, unit: int, done: Done) -> Done:
        """Take a unit through its hand-overs, each in a step of its own. Returns its last part."""
        for _ in range(MOST_HANDOVERS):
            assert done.observation
            self._report(task, unit, seen := done.observation)
            if not seen.goes_on:
                return done
            if not done.is_unbroken:
                self.machine.post.send(self.inbox, GoOn(task, unit), done.duration)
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
        self.machine.watch.unit_observed(task, unit, self.core, seen)
        if isinstance(seen.opening, Notify | Send):
            self.machine.post.send(self.scheduler, Sent(topic_of(task, unit, seen.opening)))

    async def _wait(self, task: Task, unit: int, wait: UnitWait) -> None:
        if self.machine.signals.obstacle(task, wait) is None:
            return
        self.machine.watch.unit_waiting(task, unit, self.core, wait)
        # The cell may have moved on again by the time that it is woken.
        while self.machine.signals.obstacle(task, wait) is not None:
            self.machine.post.send(self.scheduler, Waiting(self.core, wait))
            await anext(self.inbox)
        self.machine.watch.unit_woken(task, unit, self.core)
