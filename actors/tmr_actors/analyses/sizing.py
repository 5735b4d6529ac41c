"""Sizes the rings from one run with no limits, then confirms the answers by running at them."""

from typing import Any

import attrs

from tmr_actors.emulator import Settings, execute
from tmr_actors.instruments.recorder import Recorder
from tmr_actors.programs.protocol import Program
from tmr_runtime.base.config import MAX_SIZE
from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.checks.checker import check
from tmr_runtime.edges.tensormap import Entry
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.result import Result
from tmr_runtime.findings.rules import LIFETIMES
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.token import Token
from tmr_runtime.rings.ring import Slot
from tmr_runtime.rings.sizing import Floors, Need, Sizes, highest_floors, needs_of, of_each

_TIMED = Token("timed", lands_at_finish=False)


@attrs.frozen
class Sizing:
    needs: dict[str, Sizes[Need]]  # "minimum" and "no_stall"
    any_heap_from: list[int]
    doubts: list[str]  # what the confirming runs did that they should not have
    lifetimes: list[Finding]  # bugs that large rings hide


async def size_rings(program: Program, settings: Settings) -> tuple[Result, Sizing | None]:
    """The unlimited run, and the sizes unless even that failed."""
    config, recording = settings.config, Recording(settings.config, program.has_data)
    recorder = _FloorRecorder(recording)
    limits: dict[str, Any] = dict.fromkeys(attrs.fields_dict(Sizes), MAX_SIZE)
    roomy = attrs.evolve(config, **limits)
    unlimited = attrs.evolve(settings, config=roomy, plan=_TIMED, reuse_memory=False)
    instruments = [*settings.instruments, recorder]
    result = await execute(program, attrs.evolve(unlimited, instruments=instruments))
    if result.error:
        return result, None
    calls, result.arrays = recording.calls, {}
    minimum, any_heap_from = needs_of(calls, highest_floors(calls, config), config)
    needs = {"minimum": minimum, "no_stall": needs_of(calls, recorder.floors, config)[0]}
    doubts = []
    for name, need in needs.items():
        sized = attrs.evolve(config, **attrs.asdict(of_each(need, lambda need: need.size)))
        trial = await execute(program, Settings(sized, _TIMED))
        if trial.error:
            doubts.append(f"the run at the {name} sizes failed: {trial.error}")
        elif name == "no_stall" and any(ring.stalls for ring in trial.stats.rings):
            doubts.append("the run at the no_stall sizes stalled")
    findings = check(recording, settings.suppressions).findings
    lifetimes = [finding for finding in findings if finding.kind in LIFETIMES]
    return result, Sizing(needs, any_heap_from, doubts, lifetimes)


class _FloorRecorder(Recorder):
    """Also notes, at each submit, how many tasks of each ring are known to have retired."""

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        self.floors: list[Floors] = []
        self._retired = [0] * RINGS

    def task_submitted(self, slot: Slot) -> None:
        self.floors.append(tuple(self._retired))

    def room_freed(self, task: TaskId, entries: list[Entry]) -> None:
        self._retired[task.ring] += 1
