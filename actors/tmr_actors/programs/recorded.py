"""A program that is a list of calls. Its kernels do what an earlier run saw, and really wait."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
from msgspec import structs

from tmr_actors.kernels.numpy.inline import Inline
from tmr_actors.kernels.protocol import Done, KernelRunner, duration_of
from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.protocol import Arguments, Program
from tmr_runtime.base.errors import Gap, IncompleteError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Call, External, Task, by_launch
from tmr_runtime.calls.launch import ALONE, Launch
from tmr_runtime.dispatch import costs
from tmr_runtime.dispatch.handovers import Await, UnitWait
from tmr_runtime.memory.signals import CannotFollow, Signals
from tmr_runtime.record.accesses import Fallback, Observation, Parts, given_up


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


@attrs.define(slots=False)
class RecordedProgram(Program):
    name: str
    title: str
    calls: Sequence[Call]
    observations: Mapping[TaskId, Parts] = attrs.Factory(dict)
    assumptions: Sequence[str] = ()
    stopped: str | None = None  # why there are no more calls, if that was not their real end
    gaps: Sequence[Gap] = ()
    launches: Sequence[Launch] = (ALONE,)

    def __attrs_post_init__(self) -> None:
        self.is_observed = bool(self.observations)
        self._by_launch = by_launch(self.calls)
        self.lasting = [call for call in self._by_launch[None] if isinstance(call, External)]

    def new_runner(self, inline: Inline, is_delayed: Callable[[Task], bool]) -> KernelRunner:
        return Replayed(self.observations, inline.signals) if self.observations else inline

    async def play(self, actor: OrchestratorActor, arguments: Arguments, code: Any = None) -> None:
        for call in self._by_launch[actor.launch.number]:
            await actor.perform(call)
        if self.stopped and actor.launch.number == self.launches[-1].number:
            await actor.finish(is_early=True)
            errors = map(IncompleteError, self.gaps)
            fix = "record the run again, once it can get further"
            unexplained = IncompleteError.stop("stopped", None, self.stopped, fix)
            raise next((error for error in errors if str(error) == self.stopped), unexplained)
