"""Sizes the rings from a run with no limits, and confirms that. Weighs a side of a comparison."""

import collections
import itertools
from collections.abc import Callable, Iterable, Sequence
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
    """What one launch asks of the rings."""

    least: Demand  # to complete
    timed: Demand  # never to wait, under the timed schedule
    reuse: Reuse | None  # if it has a lifetime bug, even a silenced one


@attrs.frozen
class Sizing:
    appetites: dict[int, Appetite]  # by launch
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
    unlimited = attrs.evolve(
        settings, config=roomy, plan=_TIMED, reuse_memory=False, fixed_sizes=limits
    )
    instruments = [*settings.instruments, recorder]
    result = await execute(program, attrs.evolve(unlimited, instruments=instruments))
    result.warnings = [text for text in result.warnings if text not in size_warnings(roomy)]
    if result.error:
        return result, None
    result.arrays, recording.launches = {}, result.recording.launches
    recording.finished, recording.gaps = True, result.recording.gaps
    recording.sort_by_launch()
    report = check(recording, settings.suppressions)
    may_wait = program.may_wait() or recording.handovers
    causes = *_CHANGE_SIZES, *(_HIDE_WAITS if may_wait else ())
    result.incomplete = [gap for gap in report.incomplete if gap.cause in causes]
    has_bug = any(finding.kind in LIFETIMES for finding in [*report.findings, *report.silenced])
    appetites = {}
    for graph in Graph(recording).each_launch():
        calls, number = graph.recording.calls, graph.recording.launches[0].number
        least, timed = (
            Demand(calls, f, config) for f in (sure_floors(graph), recorder.floors[number])
        )
        appetites[number] = Appetite(least, timed, Reuse(graph) if has_bug else None)
    needs, doubts = needs_of(list(appetites.values())), []
    for name in "safe", "no_stall":  # where the minimum is not safe, a run at it proves nothing
        trial = await execute(
            program, Settings(_sized(config, needs[name]), _TIMED, fixed_sizes=limits)
        )
        if trial.error:
            doubts.append(f"the run at the {name} sizes failed: {trial.error}")
        elif name == "no_stall" and any(ring.stalls for ring in trial.stats.rings):
            doubts.append("the run at the no_stall sizes stalled")
    lifetimes = [finding for finding in report.findings if finding.kind in LIFETIMES]
    smallest, reuses = _sized(config, needs["minimum"]), (each.reuse for each in appetites.values())
    overwrites = (o for reuse in reuses if reuse for o in reuse.overwrites(reuse.room_of(smallest)))
    return result, Sizing(appetites, needs, doubts, lifetimes, next(overwrites, None))


def minimum_sizes(recording: Recording) -> Sizes[int]:
    """The least at which a finished launch's calls complete under every schedule."""
    calls, config = recording.calls, recording.config
    floors = sure_floors(Graph(recording)) if recording.handovers else highest_floors(calls, config)
    least = _least_for([Demand(calls, floors, config)], [])
    return of_each(least, lambda need: need.size)


def needs_of(appetites: Sequence[Appetite]) -> dict[str, Sizes[Need]]:
    """Sizes that serve all these launches. The largest of their own sizes might not."""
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
        self.floors = collections.defaultdict[int, list[Floors]](list)  # these two by launch
        self._retired = collections.defaultdict[int, list[int]](lambda: [0] * RINGS)

    def task_submitted(self, slot: Slot) -> None:
        launch = slot.task.id.launch
        self.floors[launch].append(tuple(self._retired[launch]))

    def room_freed(self, task: TaskId, entries: list[Entry]) -> None:
        self._retired[task.launch][task.ring] += 1


@attrs.frozen
class Weighing:
    """The last three are missing if no sizes of ring let it finish under its rules."""

    run: Result
    rejected: list[tuple[Task | Accessor | ScopeBegin, FatalError]] = attrs.Factory(list)
    recording: Recording | None = None
    report: Report | None = None
    minimum: Sizes[int] | None = None


async def weigh(
    program: Program, settings: Settings, pick: Callable[[list[Recording]], Recording]
) -> Weighing:
    """``pick`` chooses the launch whose edges and sizes are wanted."""
    checked, config = await explore_program(program, settings), settings.config
    run, recording, report = checked.first, checked.first.recording, checked.report
    if run.error:
        if not isinstance(run.error, FatalError):
            return Weighing(run)
        # Rings with no limit, and the rules that refuse the least, may let it reach its end.
        lenient: dict[str, Any] = dict.fromkeys(attrs.fields_dict(Sizes), MAX_SIZE)
        roomy = attrs.evolve(config, manual_scope="bypass", **lenient)
        lenient = {"config": roomy, "log": None, "fixed_sizes": lenient}
        again = await execute(program, attrs.evolve(settings, reuse_memory=False, **lenient))
        recording = attrs.evolve(again.recording, config=config)
        each = (rejections(r.calls, config, r.launches[0]) for r in recording.each_launch())
        if (rejected := list(itertools.chain.from_iterable(each))) or again.error:
            return Weighing(run, rejected)
        report = check(recording, settings.suppressions)
    own = pick(list(recording.each_launch()))
    return Weighing(run, [], own, report, minimum_sizes(own))
