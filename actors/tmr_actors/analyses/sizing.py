"""Sizes the rings from a run with no limits, and confirms that. Weighs a side of a comparison."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from tmr_actors.analyses.explorer import explore_program
from tmr_actors.emulator import Settings, execute
from tmr_actors.instruments.recorder import Recorder
from tmr_actors.programs.protocol import Program
from tmr_runtime.base.config import MAX_SIZE, Config, size_warnings
from tmr_runtime.base.errors import FatalError
from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.calls.call import Accessor, ScopeBegin, Task
from tmr_runtime.calls.scopes import rejections
from tmr_runtime.checks.checker import check
from tmr_runtime.edges.dependencies import Entry
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.report import Report, Result
from tmr_runtime.findings.rules import LIFETIMES
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import Overwrite, Reuse, sure_floors
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.token import Token
from tmr_runtime.rings.ring import Slot
from tmr_runtime.rings.sizing import Demand, Floors, Need, Sizes, highest_floors, of_each
from tmr_runtime.tensors.tensor import ALIGNMENT

# The gaps that make sizes worthless: where some kernel can wait, and in any program.
_HIDE_WAITS = "unknown_value", "undecided_wait", "unseen_access", "simulator_branch"
_CHANGE_SIZES = (
    "no_body",
    "not_assembled",
    "not_compiled",
    "default_values",
    "no_tasks",
)
_TIMED = Token("timed", lands_at_finish=False)


@attrs.frozen
class Appetite:
    """What one program asks of the rings."""

    least: Demand  # to complete
    timed: Demand  # never to wait, under the timed schedule
    reuse: Reuse | None  # if it has a lifetime bug, even a silenced one


@attrs.frozen
class Sizing:
    appetite: Appetite
    needs: dict[str, Sizes[Need]]  # "minimum", "safe" and "no_stall"
    doubts: list[str]  # what the confirming runs did that they should not have
    lifetimes: list[Finding]  # bugs that large rings hide
    overwrite: Overwrite | None  # the first that the minimum allows


async def size_rings(program: Program, settings: Settings) -> tuple[Result, Sizing | None]:
    """The unlimited run, and the sizes unless even that failed."""
    config, recording = settings.config, Recording(settings.config, program.has_data)
    recorder = _FloorRecorder(recording)
    limits: dict[str, Any] = dict.fromkeys(attrs.fields_dict(Sizes), MAX_SIZE)
    roomy = attrs.evolve(config, **limits)
    unlimited = attrs.evolve(settings, config=roomy, plan=_TIMED, reuse_memory=False)
    instruments = [*settings.instruments, recorder]
    result = await execute(program, attrs.evolve(unlimited, instruments=instruments))
    result.warnings = [text for text in result.warnings if text not in size_warnings(roomy)]
    if result.error:
        return result, None
    calls, result.arrays = recording.calls, {}
    recording.finished, recording.gaps = True, result.recording.gaps
    report = check(recording, settings.suppressions)
    may_wait = program.may_wait() or recording.handovers
    causes = *_CHANGE_SIZES, *(_HIDE_WAITS if may_wait else ())
    result.incomplete = [gap for gap in report.incomplete if gap.cause in causes]
    has_bug = any(finding.kind in LIFETIMES for finding in [*report.findings, *report.silenced])
    reuse = Reuse(Graph(recording)) if has_bug else None
    demands = (Demand(calls, f, config) for f in (_floors_of(recording), recorder.floors))
    appetite = Appetite(next(demands), next(demands), reuse)
    needs, doubts = needs_of([appetite]), []
    for name in "safe", "no_stall":  # where the minimum is not safe, a run at it proves nothing
        trial = await execute(program, Settings(_sized(config, needs[name]), _TIMED))
        if trial.error:
            doubts.append(f"the run at the {name} sizes failed: {trial.error}")
        elif name == "no_stall" and any(ring.stalls for ring in trial.stats.rings):
            doubts.append("the run at the no_stall sizes stalled")
    lifetimes = [finding for finding in report.findings if finding.kind in LIFETIMES]
    overwrites = reuse.overwrites(reuse.room_of(_sized(config, needs["minimum"]))) if reuse else ()
    return result, Sizing(appetite, needs, doubts, lifetimes, next(iter(overwrites), None))


def _floors_of(recording: Recording) -> list[Floors]:
    if not recording.handovers:
        return highest_floors(recording.calls, recording.config)
    return sure_floors(Graph(recording))


def minimum_sizes(recording: Recording) -> Sizes[int]:
    """The least at which a finished run's calls complete under every schedule."""
    least = _least_for([Demand(recording.calls, _floors_of(recording), recording.config)], [])
    return of_each(least, lambda need: need.size)


def needs_of(appetites: Sequence[Appetite]) -> dict[str, Sizes[Need]]:
    """Sizes that serve all these programs. The largest of their own sizes might not."""
    least, timed = [each.least for each in appetites], [each.timed for each in appetites]
    reuses = [each.reuse for each in appetites if each.reuse]
    minimum = _least_for(least, [])
    return {
        "minimum": minimum,
        "safe": attrs.evolve(minimum, heap=_heaps(least, reuses, minimum.task_window)),
        "no_stall": _least_for(timed + least, reuses),
    }


def _least_for(demands: list[Demand], reuses: list[Reuse]) -> Sizes[Need]:
    windows = _greatest_by_ring(demand.windows() for demand in demands)
    slots = [window.size for window in windows]
    pools = _greatest_by_ring(demand.dep_pools(slots) for demand in demands)
    entries = _greatest(demand.tensormap() for demand in demands)
    return Sizes(windows, _heaps(demands, reuses, windows), pools, entries)


def _heaps(demands: list[Demand], reuses: list[Reuse], windows: list[Need]) -> list[Need]:
    """A heap that has grown to meet one condition may break another, so go on until none grows."""
    heaps, before = [Need(ALIGNMENT)] * RINGS, None
    while heaps != before:
        before = heaps
        for demand in demands:
            heaps = [demand.heap_from(ring, heap) for ring, heap in enumerate(heaps)]
        for reuse in reuses:
            heaps = reuse.safer_heaps([window.size for window in windows], heaps)
    return heaps


def _greatest(needs: Iterable[Need]) -> Need:
    return max(needs, key=lambda need: (need.size, need.scope is not None))


def _greatest_by_ring(needs: Iterable[list[Need]]) -> list[Need]:
    return list(map(_greatest, zip(*needs, strict=True)))


def _sized(config: Config, needs: Sizes[Need]) -> Config:
    sizes = attrs.asdict(of_each(needs, lambda need: need.size))
    if config.variant.rings == 1:
        sizes |= {name: value[0] for name, value in sizes.items() if isinstance(value, list)}
    return attrs.evolve(config, **sizes)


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
