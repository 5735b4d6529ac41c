"""A program that is a list of calls, without kernels or data."""

from collections.abc import Callable, Mapping, Sequence

import attrs

from tmr_actors.kernels.inline import Inline
from tmr_actors.kernels.protocol import KernelRunner
from tmr_actors.kernels.replayed import Replayed
from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.protocol import Arguments, Program
from tmr_runtime.base.errors import IncompleteError
from tmr_runtime.base.gaps import Gap
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Call, Task
from tmr_runtime.record.observations import Parts


@attrs.define
class RecordedProgram(Program):
    name: str
    title: str
    calls: Sequence[Call]
    observations: Mapping[TaskId, Parts] = attrs.Factory(dict)
    assumptions: Sequence[str] = ()
    stopped: str | None = None  # why there are no more calls, if that was not their real end
    gaps: Sequence[Gap] = ()

    def __attrs_post_init__(self) -> None:
        self.is_observed = bool(self.observations)

    def new_runner(self, inline: Inline, is_delayed: Callable[[Task], bool]) -> KernelRunner:
        return Replayed(self.observations, inline.signals) if self.observations else inline

    async def play(self, actor: OrchestratorActor, arguments: Arguments) -> None:
        for call in self.calls:
            await actor.perform(call)
        if self.stopped:
            await actor.finish(is_early=True)
            errors = map(IncompleteError, self.gaps)
            fix = "record the run again, once it can get further"
            unexplained = IncompleteError.stop("stopped", None, self.stopped, fix)
            raise next((error for error in errors if str(error) == self.stopped), unexplained)
