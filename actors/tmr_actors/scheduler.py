"""The scheduler: it owns the tasks' states, the ready queues and the cores."""

import collections
import itertools
from collections.abc import Callable

from tmr_actors import messages
from tmr_actors.machine import Context
from tmr_actors.post import Inbox
from tmr_runtime.calls.call import ScopeEnd
from tmr_runtime.dispatch import deferred
from tmr_runtime.dispatch.cores import Cores
from tmr_runtime.dispatch.handovers import Await
from tmr_runtime.dispatch.lifecycle import Lifecycle, TaskState
from tmr_runtime.dispatch.slots import Slots
from tmr_runtime.dispatch.standstill import OnCore, Stalled, WaitForGraph
from tmr_runtime.memory.signals import BlockedUnits
from tmr_runtime.tensors.tensor import Buffer


class Scheduler:
    """Decides when each task runs, and where.

    Invariant: when a step ends, each task that it has taken up is complete, on a core or queued for
    one, and the orchestrator has been sent every completion and retirement.
    """

    def __init__(self, context: Context, host: Inbox) -> None:
        machine, config = context.machine, context.config
        self.inbox, self.lifecycle = machine.post.open(), Lifecycle()
        self._context, self._host, self._post = context, host, machine.post
        self._memory, self._watch = machine.memory, context.watch
        self._signals, self._blocked = machine.signals, BlockedUnits(machine.signals)
        self._slots: Slots | None = None
        if machine.slots != "one":
            seeks = machine.slots == "seek_waits"
            self._slots = Slots(config, self._blocked.waits, seeks, self._watch.unit_queued)
        self.cores = self._slots or Cores(config.topology, config.variant.max_ready)
        # By core. Numbers past the last core's are those of the workers that await conditions.
        self._running: dict[int, messages.Start] = {}
        self._core_count = len(config.topology.names())
        self._listening: set[Buffer] = set()
        self._has_waiters = self._has_all_tasks = False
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
                elif self._slots:
                    states = self.lifecycle.states
                    self._slots.submit(state.task, (states[edge.pred] for edge in message.edges))
            elif isinstance(message, messages.Finished):
                self._finished(message, worker_of)
            elif isinstance(message, messages.Ready):
                self._ready.append(self.lifecycle.states[message.task.id])
            elif isinstance(message, ScopeEnd):
                self._has_all_tasks = not message.scope.depth
                self._consumed(self.lifecycle.close(message.scope))
            elif isinstance(message, messages.Waiting):
                self._block(message, orchestrator)
            elif isinstance(message, messages.Sent):
                self._blocked.reconsider(message.topic)
            elif isinstance(message, messages.CutShort):
                self._signals.is_cut_short = True
            else:
                self._answer(message, orchestrator)
            while self._blocked.woken:
                start = self._running[core := self._blocked.woken.popleft()]
                self._post.send(worker_of(core), messages.GoOn(start.task, start.unit))
            while self._ready:
                self._take_up(self._ready.popleft())
            for task, unit, core, delay in self.cores.dispatch():
                self._watch.unit_dispatched(task, unit, core)
                start = self._running[core] = messages.Start(task, unit)
                self._post.send(worker_of(core), start, delay)
            if self._progress.completed or self._progress.retired:
                self._post.send(orchestrator, self._progress)
                self._progress = messages.Progress([], [])

        for window in self._listening:
            del self._context.machine.listeners[window][self.inbox]

    def _block(self, waiting: messages.Waiting, orchestrator: Inbox) -> None:
        core, wait, task = waiting.core, waiting.wait, self._running[waiting.core].task
        self._blocked.add(core, task, wait)
        for cell in (wait.cell, *wait.others) if isinstance(wait, Await) else ():
            if cell.buffer.window:
                self._listening.add(cell.buffer)
                self._context.machine.listeners[cell.buffer][self.inbox] = None
        if core >= self._core_count:
            waits = self._blocked.waits.items()
            if (
                len({t.id for c, (t, *_) in waits if c >= self._core_count})
                > deferred.MOST_DEFERRED
            ):
                raise deferred.too_many_deferred(task)
        if not self._has_waiters:
            self._has_waiters = True
            self._post.send(orchestrator, messages.Progress([], [], has_waiters=True))

    def _answer(self, message: messages.Message, orchestrator: Inbox) -> None:
        """To ``Idle`` or ``Polling``. First it ends any waits that are no deadlock."""
        if isinstance(message, messages.Idle):
            if not self._blocked.give_up():
                self._post.send(self._host, messages.Nothing(self._stalled()))
            return
        assert isinstance(message, messages.Polling)
        self._blocked.reconsider()
        are_all_blocked = 0 < len(self._blocked.waits) == len(self._running)
        if are_all_blocked and not self._blocked.give_up() and message.is_endless:
            self._post.send(orchestrator, messages.Standstill(WaitForGraph([self._stalled()], {})))

    def _release(self, state: TaskState) -> None:
        """The task's producers have all completed."""
        if state.task.op == "alloc":
            self._complete(state)
        # Which block gets a second slot depends on the order of the queues, so that must be true.
        elif self._post.reorders and (state.task.predicate or not self._slots):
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

    def _finished(self, report: messages.Finished, worker_of: Callable[[int], Inbox]) -> None:
        state = self.lifecycle.states[report.task.id]
        if report.core < self._core_count:
            self.cores.release(report.core, report.ended - report.started)
            state.note_run(report.started, report.ended)
        start = self._running.pop(report.core)
        if len(report.task.lanes) > 1:
            self._signals.end_unit(report.task, report.unit)
        if self._blocked.waits:  # its writes, or its falling back, may end any of them
            self._blocked.reconsider()
        if report.conditions:
            state.conditions += report.conditions
            if state.conditions > deferred.MOST_CONDITIONS:
                raise deferred.too_many_conditions(state.task, state.conditions)
            spare = next(n for n in itertools.count(self._core_count) if n not in self._running)
            self._running[spare] = start
            self._post.send(worker_of(spare), messages.GoOn(start.task, start.unit))
            return
        state.units_left -= 1
        if not state.units_left:
            self._complete(state)

    def _complete(self, state: TaskState) -> None:
        if self._slots:
            self._slots.forget(state.task)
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

    def _stalled(self) -> Stalled:
        units = [
            OnCore(s.task, s.unit, n if n < self._core_count else None, *self._blocked.state_of(n))
            for n, s in self._running.items()
        ]
        states = [state for state in self.lifecycle.states.values() if not state.completed]
        own = Stalled(self._context.launch, self._context.config, states, units)
        if self._slots:
            own = own._replace(in_slots=self._slots.queued, in_the_way=self._slots.in_the_way)
        return own._replace(has_all_tasks=self._has_all_tasks)
