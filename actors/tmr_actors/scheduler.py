"""The scheduler: it owns each task's life, the ready queues and the cores."""

import collections
from collections.abc import Callable

from tmr_actors.machine import Machine
from tmr_actors.messages import Finished, Progress, Ready, Start, Submit
from tmr_actors.worker import Worker
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import ScopeEnd
from tmr_runtime.dispatch import costs
from tmr_runtime.dispatch.cores import Cores
from tmr_runtime.dispatch.lifecycle import Life, Lifecycle


class Scheduler:
    def __init__(self, machine: Machine, on_completed: Callable[[int], None] | None) -> None:
        self.lifecycle = Lifecycle()
        self.busy = {"aic": 0, "aiv": 0}
        self._machine = machine
        self._post = machine.post
        self._log = machine.log_as("scheduler")
        self._on_completed = on_completed
        self._cores = Cores(machine.config.topology)
        self._names = machine.config.topology.names()
        self._workers: dict[int, Worker] = {}
        # The work of the present step.
        self._ready: collections.deque[Life] = collections.deque()
        self._completed: list[TaskId] = []
        self._retired: list[TaskId] = []

    async def run(self) -> None:
        async for message in self._post.scheduler:
            if isinstance(message, Submit):
                self.lifecycle.forget(message.retirements)
                life = self.lifecycle.add(message.task, message.edges)
                if not life.waiting_for:
                    self._release(life)
            elif isinstance(message, Finished):
                self._finished(message)
            elif isinstance(message, Ready):
                self._ready.append(self.lifecycle.lives[message.task.id])
            elif isinstance(message, ScopeEnd):
                self._consumed(self.lifecycle.close(message.scope))
            while self._ready:
                self._take_up(self._ready.popleft())
            self._dispatch()
            if self._completed or self._retired:
                self._report()

    def _release(self, life: Life) -> None:
        if life.task.op == "alloc":
            self._complete(life)
        elif self._post.reorders:
            self._post.send(self._post.scheduler, Ready(life.task))
        else:
            self._ready.append(life)

    def _take_up(self, life: Life) -> None:
        task = life.task
        if self._log:
            self._log("task.ready", task=str(task.id))
        if not task.lanes:
            self._complete(life)
        elif task.predicate and not self._machine.memory.holds(task.predicate):
            if self._log:
                self._log("task.skip", task=str(task.id))
            self._complete(life)
        else:
            if task.predicate and self._machine.recording:
                self._machine.recording.passed.add(task.id)
            self._cores.enqueue(task)

    def _dispatch(self) -> None:
        for task, unit, core in self._cores.dispatch():
            if self._log:
                block, lane, _ = task.unit(unit)
                where = self._names[core]
                self._log("task.dispatch", task=str(task.id), core=where, block=block, lane=lane)
            if core not in self._workers:  # most runs use few of the cores
                self._workers[core] = Worker(self._machine, core)
                self._machine.spawn(self._workers[core].run, self._names[core])
            self._post.send(self._workers[core].inbox, Start(task, unit), costs.DISPATCH_TO_START)

    def _finished(self, report: Finished) -> None:
        self._cores.release(report.core)
        self.busy["aiv" if report.core % 3 else "aic"] += report.duration
        if report.seen and self._machine.recording:
            self._machine.recording.seen.setdefault(report.task.id, {})[report.unit] = report.seen
        life = self.lifecycle.lives[report.task.id]
        life.duration = max(life.duration, report.duration)
        life.units_left -= 1
        if not life.units_left:
            self._complete(life)

    def _complete(self, life: Life) -> None:
        if self._log:
            self._log("task.complete", task=str(life.task.id))
        self._completed.append(life.task.id)
        released, consumed = self.lifecycle.complete(life)
        self._consumed(consumed)
        for waiter in released:
            self._release(waiter)

    def _consumed(self, lives: list[Life]) -> None:
        retired = self.lifecycle.retire() if lives else []
        self._retired += retired
        if self._log:
            for life in lives:
                self._log("task.consume", task=str(life.task.id))
            for task_id in retired:
                self._log("task.retire", task=str(task_id))

    def _report(self) -> None:
        if self._on_completed:
            self._on_completed(len(self._completed))
        self._post.send(self._post.orchestrator, Progress(self._completed, self._retired))
        self._completed, self._retired = [], []
