"""The scheduler: it owns the tasks' states, the ready queues and the cores."""

import collections
from collections.abc import Callable

from tmr_actors import messages
from tmr_actors.machine import Machine
from tmr_actors.post import Inbox
from tmr_runtime.calls.call import ScopeEnd
from tmr_runtime.dispatch import costs
from tmr_runtime.dispatch.cores import Cores
from tmr_runtime.dispatch.lifecycle import Lifecycle, TaskState
from tmr_runtime.dispatch.standstill import OnCore, WaitForGraph
from tmr_runtime.memory.signals import BlockedUnits


class Scheduler:
    """Decides when each task runs, and where.

    Invariant: when a step ends, each task that it has taken up is complete, on a core or queued for
    one, and the orchestrator has been sent every completion and retirement.
    """

    def __init__(self, machine: Machine) -> None:
        config, signals = machine.config, machine.signals
        self.inbox, self.lifecycle = machine.post.open(), Lifecycle()
        self._topology, self._post = config.topology, machine.post
        self._memory, self._watch = machine.memory, machine.watch
        self.cores = Cores(config.topology, config.variant.max_ready)
        self._running: dict[int, messages.Start] = {}  # by core
        self._signals, self._blocked = signals, BlockedUnits(signals)
        self._has_waiters = False
        # The work of the present step.
        self._ready: collections.deque[TaskState] = collections.deque()
        self._progress = messages.Progress([], [])

    async def run(self, orchestrator: Inbox, worker_of: Callable[[int], Inbox]) -> None:
        """Take a step for each message, until its launch has ended."""
        async for message in self.inbox:
            if isinstance(message, messages.Submit):
                self.lifecycle.forget(message.retirements)
                state = self.lifecycle.add(message.task, message.edges)
                if not state.waiting_for:
                    self._release(state)
            elif isinstance(message, messages.Finished):
                self._finished(message)
            elif isinstance(message, messages.Ready):
                self._ready.append(self.lifecycle.states[message.task.id])
            elif isinstance(message, ScopeEnd):
                self._consumed(self.lifecycle.close(message.scope))
            elif isinstance(message, messages.Waiting):
                self._blocked.add(message.core, self._running[message.core].task, message.wait)
                self._announce_waiters(orchestrator)
            elif isinstance(message, messages.Sent):
                self._blocked.reconsider(message.topic)
            elif isinstance(message, messages.CutShort):
                self._blocked.is_cut_short = True
            elif self._is_stuck(message):
                self._post.send(orchestrator, self._standstill())
            while self._blocked.woken:
                start = self._running[core := self._blocked.woken.popleft()]
                self._post.send(worker_of(core), messages.GoOn(start.task, start.unit))
            while self._ready:
                self._take_up(self._ready.popleft())
            for task, unit, core in self.cores.dispatch():
                self._watch.unit_dispatched(task, unit, core)
                start = self._running[core] = messages.Start(task, unit)
                self._post.send(worker_of(core), start, costs.DISPATCH_TO_START)
            if self._progress.completed or self._progress.retired:
                self._post.send(orchestrator, self._progress)
                self._progress = messages.Progress([], [])

    def _announce_waiters(self, orchestrator: Inbox) -> None:
        if not self._has_waiters:
            self._has_waiters = True
            self._post.send(orchestrator, messages.Progress([], [], has_waiters=True))

    def _is_stuck(self, message: messages.Message) -> bool:
        """After ``Idle`` or ``Polling``. First it ends any waits that are no deadlock."""
        if isinstance(message, messages.Idle):
            return not self._blocked.give_up()
        assert isinstance(message, messages.Polling)
        self._blocked.reconsider()
        are_all_blocked = 0 < len(self._blocked.waits) == len(self._running)
        return are_all_blocked and not self._blocked.give_up() and message.is_endless

    def _release(self, state: TaskState) -> None:
        """The task's producers have all completed."""
        if state.task.op == "alloc":
            self._complete(state)
        elif self._post.reorders:
            self._post.send(self.inbox, messages.Ready(state.task))
        else:
            self._ready.append(state)

    def _take_up(self, state: TaskState) -> None:
        """Queue a ready task for cores, or complete it if it has nothing to run."""
        task = state.task
        runs = bool(task.lanes) and (not task.predicate or self._memory.passes(task))
        self._watch.task_ready(task, runs)
        if runs:
            self.cores.enqueue(task)
        else:
            self._complete(state)

    def _finished(self, report: messages.Finished) -> None:
        self.cores.release(report.core, report.duration)
        del self._running[report.core]
        if len(report.task.lanes) > 1:
            self._signals.end_unit(report.task, report.unit)
        if self._blocked.waits:  # its writes, or its falling back, may end any of them
            self._blocked.reconsider()
        state = self.lifecycle.states[report.task.id]
        if report.duration > state.duration:
            state.duration = report.duration
        state.units_left -= 1
        if not state.units_left:
            self._complete(state)

    def _complete(self, state: TaskState) -> None:
        self._watch.task_completed(state.task)
        if self._signals.is_in_use:
            self._signals.forget(state.task)
        self._progress.completed.append(state.task.id)
        released, consumed = self.lifecycle.complete(state)
        self._consumed(consumed)
        for waiter in released:
            self._release(waiter)

    def _consumed(self, states: list[TaskState]) -> None:
        if states:
            retired = self.lifecycle.retire()
            self._progress.retired.extend(retired)
            self._watch.tasks_consumed([state.task.id for state in states], retired)

    def _standstill(self) -> messages.Standstill:
        names = self._topology.names()
        units = [
            OnCore(start.task, start.unit, names[core], *self._blocked.state_of(core))
            for core, start in self._running.items()
        ]
        return messages.Standstill(WaitForGraph(self.lifecycle.states.values(), units).stuck)
