"""Sizes the rings from one run with no limits, then confirms the answers by running at them."""

from typing import Any

import attrs

from tmr_actors.emulator import Run, Settings, conduct
from tmr_actors.messages import Progress, Submit
from tmr_actors.programs.python import ScriptMaker
from tmr_actors.schedules.protocol import Letter, message_in
from tmr_actors.schedules.timed import Timed
from tmr_runtime.base.config import MAX_SIZE
from tmr_runtime.base.ids import RINGS
from tmr_runtime.checks.checker import check
from tmr_runtime.findings.finding import LIFETIMES, Finding
from tmr_runtime.record.token import Token
from tmr_runtime.rings.sizing import Floors, Sizes, highest_floors, sizes_for

_TIMED = Token("timed", lands_at_finish=False)


@attrs.frozen
class Sizing:
    minimum: Sizes
    no_stall: Sizes
    doubts: list[str]  # what the confirming runs did that they should not have
    lifetimes: list[Finding]  # bugs that large rings hide


async def size_rings(new_script: ScriptMaker, settings: Settings) -> tuple[Run, Sizing | None]:
    """The unlimited run, and the sizes unless even that failed."""
    config, watcher = settings.config, _Watcher()
    limits: dict[str, Any] = dict.fromkeys(
        ["task_window", "heap", "dep_pool", "tensormap_pool"], MAX_SIZE
    )
    unlimited = attrs.evolve(
        settings,
        config=attrs.evolve(config, **limits),
        plan=_TIMED,
        record=True,
        reuse_memory=False,
        order=watcher,
    )
    run = await conduct(new_script(), unlimited)
    if run.error or not run.recording:
        return run, None
    calls = run.recording.calls
    floors = highest_floors(calls, config)
    minimum = sizes_for(calls, floors, config)
    no_stall = sizes_for(calls, watcher.floors, config) if config.variant.reclaims else minimum
    doubts = []
    for name, sizes in ("minimum", minimum), ("no_stall", no_stall):
        sized = attrs.evolve(config, **sizes.settings())
        trial = await conduct(new_script(), Settings(sized, _TIMED))
        if trial.error:
            doubts.append(f"the run at the {name} sizes failed: {trial.error}")
        elif name == "no_stall" and any(ring.stalls for ring in trial.stats.rings):
            doubts.append("the run at the no_stall sizes stalled")
    findings = check(run.recording, settings.suppressions).findings
    return run, Sizing(minimum, no_stall, doubts, [f for f in findings if f.kind in LIFETIMES])


class _Watcher(Timed[Any]):
    """Notes how many retirements the orchestrator had heard of at each submit."""

    def __init__(self) -> None:
        super().__init__()
        self.floors: list[Floors] = []
        self._heard = [0] * RINGS

    def hold(self, letter: Letter[Any]) -> None:
        if isinstance(message_in(letter), Submit):
            self.floors.append(tuple(self._heard))
        super().hold(letter)

    def next(self) -> Letter[Any] | None:
        letter = super().next()
        if letter and isinstance(message := message_in(letter), Progress):
            for task in message.retired:
                self._heard[task.ring] += 1
        return letter
