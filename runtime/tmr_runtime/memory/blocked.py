"""The units that wait on their cores, and which of them can go on."""

import collections

from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch.handovers import Await, Bound, Receive, UnitWait
from tmr_runtime.memory.signals import ANY_CELL, Signals, Topic


class BlockedUnits:
    """Invariant: each core that was added is in ``waits`` or has been put in ``woken``, once."""

    def __init__(self, signals: Signals) -> None:
        self._signals = signals
        self.waits: dict[int, tuple[Task, UnitWait, Topic]] = {}  # by core
        self.woken: collections.deque[int] = collections.deque()
        self.is_cut_short = False

    def add(self, core: int, task: Task, wait: UnitWait) -> None:
        if (topic := self._signals.obstacle(task, wait)) is None:
            self.waits.pop(core, None)
            self.woken.append(core)
        else:
            self.waits[core] = task, wait, topic

    def reconsider(self, changed: Topic | None = None) -> None:
        """Look again at the waits on one topic, or at all."""
        for core, (task, wait, topic) in list(self.waits.items()):
            if changed is None or topic == changed or topic is ANY_CELL:
                self.add(core, task, wait)

    def give_up(self) -> bool:
        """Nothing else can move. Ends any waits that are no deadlock, and says if it did."""
        self.reconsider()  # a plain store may have changed a cell
        for task, wait, _ in () if self.woken else self.waits.values():
            if isinstance(wait, Await) and self.is_cut_short:
                self._signals.abandon(task, "and the run stopped before that was sent")
        self.reconsider()
        if not self.woken:
            self._end_a_bounded_loop()
        return bool(self.woken)

    def _end_a_bounded_loop(self) -> None:
        """Only one, since it may go on to send what the others wait for."""
        for core, (task, wait, _) in self.waits.items():
            if isinstance(wait, Await) and wait.bound is Bound.NEAR:
                self._signals.give_up(wait)
                self.add(core, task, wait)
                break

    def state_of(self, core: int) -> tuple[UnitWait | None, int]:
        """What its unit waits for, with the cell's value or the peer that is late."""
        if core not in self.waits:
            return None, 0
        task, wait, _ = self.waits[core]
        if isinstance(wait, Receive):
            return wait, self._signals.late_peer(task, wait) or 0
        return wait, self._signals.history(self._signals.decidable(task, wait))[-1]
