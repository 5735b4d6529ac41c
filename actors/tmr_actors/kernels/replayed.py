"""Runs no kernel, and gives what an earlier run observed of it. Its waits really wait."""

from collections.abc import Mapping

import attrs
from msgspec import structs

from tmr_actors.kernels.protocol import Done
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.dispatch.handovers import Await, UnitWait
from tmr_runtime.memory.signals import CannotFollow, Signals
from tmr_runtime.record.observations import Fallback, Observation, Parts, given_up


@attrs.frozen
class Replayed:
    observations: Mapping[TaskId, Parts]
    signals: Signals
    _played: dict[tuple[TaskId, int], int] = attrs.Factory(dict)  # of units that are part-way

    async def run(self, task: Task, unit: int) -> Done:
        if not (parts := self.observations.get(task.id, {}).get(unit)):
            return Done(costs.duration(task, unit))
        number = self._played.pop((task.id, unit), 0)
        seen = parts[number] if number < len(parts) else self._after_the_last(parts[-1])
        try:
            if seen.opening:
                self.signals.carry_out(task, unit, seen.opening)
        except CannotFollow as cause:
            seen = given_up(cause)
        if seen.goes_on:
            self._played[task.id, unit] = number + 1
            if number + 1 < len(parts):
                seen = structs.replace(seen, pending=_wait_between(seen, parts[number + 1]))
        return Done(duration_of(task, unit, seen, is_first=not number), observation=seen)

    def _after_the_last(self, last: Observation) -> Observation:
        if _is_vague(last.pending):  # nothing says what would end it
            assert isinstance(last.pending, Await)
            again = structs.replace(last.pending, value=self.signals.notifies)
            return Observation(goes_on=True, pending=again)
        return Observation(fallback=Fallback("stopped", "its recorded run ends before it does"))


def _wait_between(part: Observation, following: Observation) -> UnitWait | None:
    """A loop that polls is pending on any change, and its real test is known once it has passed."""
    wait = following.opening or (part.pending if following.goes_on else None)
    return wait if isinstance(wait, UnitWait) and not _is_vague(wait) else None


def _is_vague(wait: UnitWait | None) -> bool:
    return isinstance(wait, Await) and wait.comparison is None


def duration_of(task: Task, unit: int, seen: Observation, is_first: bool) -> int:
    if is_first:
        return costs.duration(task, unit, seen.bytes_touched)
    return costs.going_on(seen.bytes_touched or 0)
