"""A program that is a list of calls, without kernels or data."""

from collections.abc import Sequence

import attrs

from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.protocol import Arguments, Program
from tmr_runtime.calls.call import Call


@attrs.define
class RecordedProgram(Program):
    name: str
    title: str
    calls: Sequence[Call]

    async def play(self, actor: OrchestratorActor, arguments: Arguments) -> None:
        for call in self.calls:
            await actor.perform(call)
