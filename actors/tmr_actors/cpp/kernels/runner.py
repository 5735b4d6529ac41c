"""Runs C++ kernels in their own process, and observes them."""

import functools
import heapq
from collections.abc import Callable

import attrs
import msgspec

from tmr_actors.cpp.build.kernels import KernelBuild, KernelBuilds, KernelSource
from tmr_actors.cpp.kernels.process import KernelProcess, ProcessEnded
from tmr_actors.cpp.kernels.spins import Spins
from tmr_actors.cpp.kernels.unit import CompiledUnit, Reports, Shared
from tmr_actors.cpp.messages import End, Ending
from tmr_actors.cpp.source import Places
from tmr_actors.kernels.numpy.inline import Inline
from tmr_actors.kernels.protocol import Done, duration_of
from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import INPUT, OUTPUT, OUTPUT_EXISTING, Task
from tmr_runtime.dispatch.senders import reaches_windows
from tmr_runtime.findings.coverage import not_compiled, simulated
from tmr_runtime.memory.signals import CannotFollow
from tmr_runtime.record.accesses import (
    NO_SOURCE,
    READ,
    UNKNOWN_INPUT,
    Fallback,
    Observation,
    Views,
    given_up,
)

_NOT_REGISTERED = Fallback("not_run", "its core has no code for it", cause="not_registered")


@attrs.frozen
class _Loaded:
    build: KernelBuild
    number: int = 0
    problem: Fallback | None = None  # why it cannot be run


@attrs.define
class _Running:
    """A task of which some units have yet to run."""

    arguments: bytes
    views: Views
    units_left: int
    has_fallen_back: bool = False


class Compiled:
    """A task that falls back makes all that it may write unknown, once its last unit has run."""

    def __init__(
        self,
        inline: Inline,
        process: KernelProcess,
        is_delayed: Callable[[Task], bool],
        builds: Callable[[], KernelBuilds],
        places: Places,
    ) -> None:
        self._inline, self._memory = inline, inline.memory
        self._process, self._is_delayed = process, is_delayed
        self._builds, self._places = builds, places
        signals = inline.signals
        reports = Reports(process.addresses, inline.memory.unknowns, places)
        self._shared = Shared(inline.memory, process, signals, reports, Spins(process, signals))
        self._paused: dict[tuple[TaskId, int], CompiledUnit] = {}
        self._free_slots: list[int] = []  # a heap, of those that paused units have had
        self._running: dict[TaskId, _Running] = {}
        self._loaded, self._libraries = functools.cache(self._load), 0

    async def run(self, task: Task, unit: int) -> Done:
        if task.id not in self._running:
            arguments = self._process.addresses.arguments_of(task)
            self._running[task.id] = _Running(arguments, Views(task), task.units)
        state = self._running[task.id]
        is_first = (task.id, unit) not in self._paused
        is_numpy = task.unit(unit)[2].body and (
            self._has_known_inputs(task) or self._inline.waiting.is_part_way(task, unit)
        )
        if is_numpy:
            done = await self._inline.run(task, unit)
        else:
            seen = self._start(task, unit, state) if is_first else self._resume(task, unit)
            if self._memory.has_results:
                for write in (access for access in seen.accesses if access.mode is not READ):
                    self._memory.note_write(write.buffer, write.region, write)
            if seen.fallback:
                seen = self._with_what_it_was_given(task, seen)
            done = Done(duration_of(task, unit, seen, is_first), observation=seen)
            if writes := self._shared.unlanded.pop((task.id, unit), None):
                done.land = functools.partial(self._process.land, writes)
            done.is_unbroken = seen.goes_on and self._paused[task.id, unit].is_mid_update
        if done.observation and done.observation.fallback:
            state.has_fallen_back = True
            self._shared.signals.abandon(task)
        if not (done.observation and done.observation.goes_on):
            state.units_left -= 1
            if not state.units_left:
                del self._running[task.id]
        if done.land or state.has_fallen_back or task.id in self._memory.unknowns.guessed:
            done.land = functools.partial(self._land, task, state, done.land)
        return done

    def _with_what_it_was_given(self, task: Task, seen: Observation) -> Observation:
        """Nobody can tell what a task that falls back does with the traces that it may read.

        A kernel that has stopped is a gap already, and may well have left padding unread.
        """
        has_stopped = bool(seen.fallback and seen.fallback.kind != "not_run")
        escapes, where = list(seen.escapes), f"{task}, which is not observed"
        for argument in task.args if self._memory.unknowns.traced else ():
            if argument.kind not in (OUTPUT, OUTPUT_EXISTING):
                place = argument.tensor.buffer, argument.tensor.region
                escapes += self._memory.escapes(*place, where, task.site, has_stopped)
        return msgspec.structs.replace(seen, escapes=escapes)

    def _has_known_inputs(self, task: Task) -> bool:
        reads = (a.tensor for a in task.args if a.kind not in (OUTPUT, OUTPUT_EXISTING))
        return not any(self._memory.why_unknown(tensor.buffer, tensor.region) for tensor in reads)

    def _start(self, task: Task, unit: int, state: _Running) -> Observation:
        block, lane, kernel = task.unit(unit)
        if kernel.misfits(lane):
            return Observation(fallback=_NOT_REGISTERED)
        if not (source := kernel.source):
            return Observation(fallback=UNKNOWN_INPUT if kernel.body else NO_SOURCE)
        builds = self._builds()
        for other_lane, other in task.lanes if len(task.lanes) > 1 else ():  # any of them may poll
            if other.source:
                builds.of(other.source, other_lane[:3])
        slot = self._free_slots[0] if self._free_slots else len(self._paused)
        try:
            loaded = self._loaded(source, source.name, lane[:3])
            if loaded.problem:
                return Observation(fallback=loaded.problem)
            place = block, task.block_num, lane == "aiv1", lane == "aic", bool(loaded.build.error)
            how = builds.may_poll, self._is_delayed(task)
            ran = self._process.run(slot, loaded.number, place, *how, state.arguments)
            running = CompiledUnit(task, state.views, unit, slot, loaded.build, self._shared)
            seen = running.follow(ran)
        except ProcessEnded as ended:
            raise self._failure(task, unit, builds.of(source, lane[:3]), ended.end) from None
        if seen.goes_on:
            self._paused[task.id, unit] = running
            if self._free_slots:
                heapq.heappop(self._free_slots)
        elif not (seen.accesses or seen.overruns or seen.fallback):
            return msgspec.structs.replace(seen, fallback=self._lack_of_body(running, source))
        return seen

    def _resume(self, task: Task, unit: int) -> Observation:
        running = self._paused[task.id, unit]
        try:
            seen = running.resume()
        except CannotFollow as cause:
            seen = given_up(cause)
        except ProcessEnded as ended:
            raise self._failure(task, unit, running.build, ended.end) from None
        if not seen.goes_on:
            heapq.heappush(self._free_slots, self._paused.pop((task.id, unit)).slot)
        return seen

    def _lack_of_body(self, idle: CompiledUnit, source: KernelSource) -> Fallback | None:
        """For a unit that touched nothing: whether that is because a macro removed its work."""
        builds, task = self._builds(), idle.task
        if idle.build.error:
            reason = "its __CPU_SIM branch touches nothing"
            return Fallback("stopped", reason, cause="simulator_branch")
        if not (line := builds.removed_body(idle.build, idle.has_read_arguments)):
            return None
        # One source may serve both kinds of core of a MIX task, and have work for only one.
        for lane, kernel in task.lanes:
            other = kernel.source
            is_twin = (
                other and other.path == source.path and lane[:3] != task.unit(idle.unit)[1][:3]
            )
            if other and is_twin and not builds.removed_body(builds.of(other, lane[:3]), True):
                return None
        reason = "it touches nothing, and a macro has removed its code"
        return Fallback("stopped", reason, self._places.of_line(line), "no_body")

    def _load(self, source: KernelSource, name: str, core: str) -> _Loaded:
        """``name`` is the source's own, which its equality ignores."""
        build = self._builds().of(source, core)
        line = self._places.of_line(build.error_line) if build.error_line else None
        error = self._process.load(build.library) if build.library else build.error
        self._libraries += bool(build.library)
        if error:
            self._memory.unknowns.gaps.add(gap := not_compiled(name, error, line))
            return _Loaded(build, problem=Fallback("not_run", gap.why, line, "not_compiled"))
        if build.error:
            self._memory.unknowns.gaps.add(simulated(name, build.error, line))
        return _Loaded(build, self._libraries - 1)

    def _land(self, task: Task, state: _Running, land: Callable[[], None] | None) -> None:
        """Whichever unit is the last to land, what the task loses is lost after that."""
        if land:
            land()
        if state.units_left:
            return
        memory = self._memory
        is_guessed = task.id in memory.unknowns.guessed
        for argument in task.args if state.has_fallen_back or is_guessed else ():
            if argument.kind is not INPUT:
                memory.forget(argument.tensor.buffer, argument.tensor.region)
        if state.has_fallen_back and reaches_windows(task):
            memory.forget_windows()

    def _failure(self, task: Task, unit: int, build: KernelBuild, end: End) -> KernelError:
        line = self._places.of_stack(build.library, end.stack)
        part = f" in {task.describe_unit(unit)}" if task.units > 1 else ""
        who = f"{task}, submitted{at(task.site)},"
        problem = f"crashed{part}{at(line)}: {end.cause.decode(errors='replace')}"
        if end.how is Ending.STOPPED:
            problem = f"is still running{part}{at(line)} after {self._process.time_limit:g} s"
            problem += "\n  fix    if it is only long, raise --time-limit"
        return KernelError(f"{who} {problem}").of(task.id, line)
