"""What an instrument is: an object that is told of each thing that happens in a run."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Accessor, Call, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.checks.checker import Doing
from tmr_runtime.dispatch.handovers import UnitWait
from tmr_runtime.dispatch.slots import InSlot
from tmr_runtime.edges.dependencies import Entry, Wait
from tmr_runtime.findings.report import Result
from tmr_runtime.record.accesses import Access, Observation
from tmr_runtime.rings.ring import Shortage, Slot


class Instrument:
    """Override the hooks that you need, as with Trio's instruments.

    A hook is called within the step of the actor that did the thing, so hooks come in the run's own
    order. It must not change what it is given. If it raises, the run ends with that error.
    """

    def of_launch(self, launch: Launch) -> "Instrument":
        """What is to be told of one launch, if it is not this very instrument."""
        return self

    def run_ended(self, result: Result) -> None:
        """The run has finished, failed or been interrupted, and any check and reruns are done."""

    def doing(self, what: str, done: int, total: int | None) -> None:
        """Work that is no part of the run itself has got so far: compiling, checking or reruns."""

    # From the host and its chips.

    def launch_submitted(self, launch: Launch) -> None:
        """The host has taken it on."""

    def launch_ready(self, launch: Launch) -> None:
        """Those that it follows have ended, and it has joined its queue."""

    def launch_began(self, launch: Launch) -> None:
        """It has its chip, and its arguments are about to be copied in."""

    def launch_ended(self, launch: Launch) -> None:
        """Its results have been copied back."""

    # From the orchestrator.

    def call_accepted(self, call: Call) -> None:
        """A call of any kind has been carried out."""

    def call_failed(self, call: Call) -> None:
        """The rules rejected this call, or it would have waited for ever."""

    def task_submitted(self, slot: Slot) -> None:
        """An accepted task has this slot, with its heap block and its live edges."""

    def submit_stalled(self, task: Task, shortage: Shortage) -> None:
        """A submit begins to wait for room."""

    def submit_resumed(self, task: Task, resource: str, waited: int) -> None:
        """That resource has room again."""

    def accessor_waiting(self, call: Accessor, waits: list[Wait]) -> None:
        """An accessor begins to wait for these unfinished tasks."""

    def accessor_done(self, call: Accessor, value: Any) -> None:
        """An accepted accessor has read or written this value, or ``None`` if there is no data."""

    def room_freed(self, task: TaskId, entries: list[Entry]) -> None:
        """The orchestrator has heard that a task retired, and removed its last map entries."""

    def user_event(self, level: str, fields: dict[str, Any]) -> None:
        """The orchestration logged something of its own."""

    # From the scheduler.

    def task_ready(self, task: Task, runs: bool) -> None:
        """Its producers have completed. It ``runs`` unless it is a dummy or its predicate fails."""

    def unit_queued(self, slot: InSlot) -> None:
        """It has been given a core on which it cannot start yet."""

    def unit_dispatched(self, task: Task, unit: int, core: int) -> None:
        """One block of one lane has been sent to a core, to start there."""

    def task_completed(self, task: Task) -> None:
        """All its units have finished, or it had nothing to run."""

    def tasks_consumed(self, consumed: list[TaskId], retired: list[TaskId]) -> None:
        """Nothing pins the ``consumed`` tasks any longer, which has let the others retire."""

    # From a worker.

    def unit_started(self, task: Task, unit: int, core: int) -> None:
        """Its kernel is about to be called."""

    def unit_observed(self, task: Task, unit: int, core: int, seen: Observation) -> None:
        """Its C++ or async kernel has been run up to a hand-over or its end, or has fallen back."""

    def unit_waiting(self, task: Task, unit: int, core: int, wait: UnitWait) -> None:
        """It cannot go on yet, and keeps its core."""

    def unit_woken(self, task: Task, unit: int, core: int) -> None:
        """That wait is over."""

    def unit_finished(self, task: Task, unit: int, core: int, seen: Sequence[Access]) -> None:
        """Its writes are in memory. ``seen`` are those that a NumPy kernel was seen to make."""


def combined(instruments: Sequence[Instrument]) -> Instrument:
    """One instrument that tells each of these in turn, leaving out the hooks that they inherit."""
    together = Instrument()
    for name in (name for name in vars(Instrument) if name[0] != "_" and name != "of_launch"):
        owners = [i for i in instruments if getattr(type(i), name) is not vars(Instrument)[name]]
        if hooks := [getattr(instrument, name) for instrument in owners]:
            setattr(together, name, functools.partial(_each, hooks) if hooks[1:] else hooks[0])
    return together


def _each(hooks: list[Callable[..., None]], *arguments: object) -> None:
    for hook in hooks:
        hook(*arguments)


class TaskProgress(Instrument):
    def __init__(self, advance: Callable[[], object]) -> None:
        self._advance = advance

    def task_completed(self, task: Task) -> None:
        self._advance()


KERNELS_COMPILED = "kernels compiled"


class Activity(Instrument):
    def __init__(self, show: Doing) -> None:
        self._show = show

    def doing(self, what: str, done: int, total: int | None) -> None:
        self._show(what, done, total)
