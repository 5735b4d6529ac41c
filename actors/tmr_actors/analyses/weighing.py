"""One side of a comparison: its checked run, and all its calls even if that run failed."""

from typing import Any

import attrs

from tmr_actors.analyses.explorer import explore_program
from tmr_actors.analyses.sizing import minimum_sizes
from tmr_actors.emulator import Settings, execute
from tmr_actors.programs.protocol import Program
from tmr_runtime.base.config import MAX_SIZE
from tmr_runtime.base.errors import FatalError
from tmr_runtime.calls.call import Accessor, ScopeBegin, Task
from tmr_runtime.calls.rejections import rejections
from tmr_runtime.checks.checker import check
from tmr_runtime.findings.report import Report
from tmr_runtime.findings.result import Result
from tmr_runtime.record.recording import Recording
from tmr_runtime.rings.sizing import Sizes


@attrs.frozen
class Weighing:
    """The last three are missing if no sizes of ring let it finish under its rules."""

    run: Result
    rejected: list[tuple[Task | Accessor | ScopeBegin, FatalError]] = attrs.Factory(list)
    recording: Recording | None = None
    report: Report | None = None
    minimum: Sizes[int] | None = None


async def weigh(program: Program, settings: Settings) -> Weighing:
    checked, config = await explore_program(program, settings), settings.config
    run, recording, report = checked.first, checked.first.recording, checked.report
    if run.error:
        if not isinstance(run.error, FatalError):
            return Weighing(run)
        # Rings with no limit, and the rules that refuse the least, may let it reach its end.
        lenient: dict[str, Any] = dict.fromkeys(attrs.fields_dict(Sizes), MAX_SIZE)
        lenient = {"config": attrs.evolve(config, manual_scope="bypass", **lenient), "log": None}
        again = await execute(program, attrs.evolve(settings, reuse_memory=False, **lenient))
        recording = attrs.evolve(again.recording, config=config)
        if (rejected := list(rejections(recording.calls, config))) or again.error:
            return Weighing(run, rejected)
        report = check(recording, settings.suppressions)
    return Weighing(run, [], recording, report, minimum_sizes(recording))
