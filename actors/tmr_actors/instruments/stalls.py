"""Finds the stalls that the device would take for a deadlock."""

from collections.abc import Callable

from tmr_actors.instruments.protocol import Instrument
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.edges.tensormap import Entry
from tmr_runtime.record.recording import Stall
from tmr_runtime.rings.ring import Shortage


class StallTimer(Instrument):
    """Only costs that the user gave say anything of the device, so all other time is left out."""

    def __init__(self, now: Callable[[], int], found: list[Stall]) -> None:
        self._now, self._found = now, found
        self._stalled: tuple[Task, str] | None = None
        self._since = 0  # the stall's start, or the last retirement
        self._ran: list[Task] = []

    def submit_stalled(self, task: Task, shortage: Shortage) -> None:
        self._stalled, self._since, self._ran = (task, shortage.resource), self._now(), []

    def submit_resumed(self, task: Task, resource: str, waited: int) -> None:
        self._stalled = None

    def task_completed(self, task: Task) -> None:
        if self._stalled and task.lanes:
            self._ran.append(task)

    def room_freed(self, task: TaskId, entries: list[Entry]) -> None:
        if not self._stalled:
            return
        stalled, resource = self._stalled
        if task.ring == stalled.id.ring or resource == "tensormap_pool":
            if (length := self._now() - self._since) > costs.DEVICE_TIME_OUT:
                self._judge(stalled, resource, length)
            self._since, self._ran = self._now(), []

    def _judge(self, stalled: Task, resource: str, length: int) -> None:
        given = [task for task in self._ran if any(k.cost is not None for _, k in task.lanes)]
        guessed = sum(map(_longest, self._ran)) - sum(map(_longest, given))
        if given and length - guessed > costs.DEVICE_TIME_OUT:
            self._found.append(Stall(stalled, resource, length, max(given, key=_longest)))


def _longest(task: Task) -> int:
    return max(costs.duration(task, unit) for unit in range(task.units))
