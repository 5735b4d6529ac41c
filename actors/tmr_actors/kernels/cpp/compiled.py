"""Runs C++ kernels in their own process, and observes them."""

import functools
from collections.abc import Callable, Mapping

import attrs
import msgspec

from tmr_actors.kernels.cpp.compiled_unit import CompiledUnit, Shared
from tmr_actors.kernels.cpp.launches import launch_of
from tmr_actors.kernels.cpp.remote_memory import RemoteMemory
from tmr_actors.kernels.cpp.reports import Reports
from tmr_actors.kernels.cpp.spins import Spins
from tmr_actors.kernels.inline import Inline
from tmr_actors.kernels.protocol import Done
from tmr_actors.kernels.replayed import duration_of
from tmr_actors.native.kernel_building import KernelBuild, KernelBuilds, KernelSource
from tmr_actors.native.kernel_process import Ended
from tmr_actors.native.messages import End, Ending
from tmr_actors.native.places import Places
from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import INPUT, OUTPUT, OUTPUT_EXISTING, Task, is_async
from tmr_runtime.memory.signals import CannotFollow
from tmr_runtime.record.observations import UNKNOWN_INPUT, Fallback, Observation, given_up


@attrs.frozen
class _Loaded:
    build: KernelBuild
    number: int = 0
    problem: Fallback | None = None  # why it cannot be run


@attrs.define
class _Running:
    """A task of which some units have yet to run."""

    launch: bytes
    units_left: int
    has_touched: bool = False
    has_fallen_back: bool = False


class Compiled:
    """A task that falls back makes all that it may write unknown, once its last unit has run."""

    def __init__(
        self,
        inline: Inline,
        memory: RemoteMemory,
        sources: Mapping[int, KernelSource],
        builds: Callable[[], KernelBuilds],
        places: Places,
    ) -> None:
        self._inline, self._memory = inline, memory
        inline.land_at_once()
        self._sources, self._builds, self._places = sources, builds, places
        signals = inline.signals
        self._shared = Shared(memory, signals, Reports(memory, places), Spins(memory, signals))
        self._paused: dict[tuple[TaskId, int], CompiledUnit] = {}
        self._running: dict[TaskId, _Running] = {}
        self._loaded, self._libraries = functools.cache(self._load), 0

    async def run(self, task: Task, unit: int) -> Done:
        if task.id not in self._running:
            self._running[task.id] = _Running(launch_of(task, self._memory), task.units)
        state = self._running[task.id]
        is_first = (task.id, unit) not in self._paused
        is_numpy = task.unit(unit)[2].body and (
            self._has_known_inputs(task) or self._inline.waiting.is_part_way(task, unit)
        )
        if is_numpy:
            done, state.has_touched = self._inline.call(task, unit), True
            if not is_async(task):
                self._memory.take_back(task)
        else:
            seen = self._start(task, unit, state) if is_first else self._resume(task, unit)
            state.has_touched |= bool(
                seen.touches or seen.overruns or seen.fallback or seen.goes_on
            )
            done = Done(duration_of(task, unit, seen, is_first), observation=seen)
            done.is_unbroken = seen.goes_on and self._paused[task.id, unit].is_mid_update
        if done.observation and done.observation.fallback:
            state.has_fallen_back = True
            self._shared.signals.abandon(task)
        if not (done.observation and done.observation.goes_on):
            state.units_left -= 1
            if not state.units_left:
                self._end(task, self._running.pop(task.id))
        return done

    def _has_known_inputs(self, task: Task) -> bool:
        reads = (a.tensor for a in task.args if a.kind not in (OUTPUT, OUTPUT_EXISTING))
        return not any(self._memory.why_unknown(tensor.buffer, tensor.region) for tensor in reads)

    def _start(self, task: Task, unit: int, state: _Running) -> Observation:
        block, lane, kernel = task.unit(unit)
        if kernel.number is None or kernel.number not in self._sources:
            why = UNKNOWN_INPUT if kernel.body else Fallback("not_run", "it has no source")
            return Observation(fallback=why)
        source, builds = self._sources[kernel.number], self._builds()
        for other_lane, other in task.lanes if len(task.lanes) > 1 else ():  # any of them may poll
            if other.number is not None and other.number in self._sources:
                builds.of(self._sources[other.number], other_lane[:3])
        seat = min({*range(len(self._paused) + 1)} - {each.seat for each in self._paused.values()})
        try:
            loaded = self._loaded(source, lane[:3])
            if loaded.problem:
                return Observation(fallback=loaded.problem)
            place = block, task.block_num, int(lane == "aiv1")
            ran = self._memory.process.run(
                seat, loaded.number, place, builds.may_poll, state.launch
            )
            seen = (running := CompiledUnit(task, unit, seat, loaded.build, self._shared)).follow(
                ran
            )
        except Ended as ended:
            raise self._failure(task, unit, builds.of(source, lane[:3]), ended.end) from None
        if seen.goes_on:
            self._paused[task.id, unit] = running
        elif not (seen.touches or seen.overruns or seen.fallback) and self._is_idle(task, state):
            return msgspec.structs.replace(seen, fallback=self._idleness(loaded.build))
        return seen

    def _resume(self, task: Task, unit: int) -> Observation:
        running = self._paused[task.id, unit]
        try:
            seen = running.resume()
        except CannotFollow as cause:
            seen = given_up(cause)
        except Ended as ended:
            raise self._failure(task, unit, running.build, ended.end) from None
        if not seen.goes_on:
            del self._paused[task.id, unit]
        return seen

    def _is_idle(self, task: Task, state: _Running) -> bool:
        """Whether its last unit is ending, and none has touched what it was given to write."""
        is_untouched = state.units_left == 1 and not state.has_touched
        return is_untouched and any(argument.kind is not INPUT for argument in task.args)

    def _load(self, source: KernelSource, core: str) -> _Loaded:
        build = self._builds().of(source, core)
        if not build.library:
            line = self._places.of_line(build.error_line) if build.error_line else None
            return _Loaded(
                build, problem=Fallback("not_run", f"it does not compile: {build.error}", line)
            )
        problem = self._memory.process.load(build.library)
        self._libraries += 1
        return _Loaded(
            build, self._libraries - 1, Fallback("not_run", problem) if problem else None
        )

    def _idleness(self, build: KernelBuild) -> Fallback:
        if not build.error:
            return Fallback("stopped", "it touches nothing, although it has writable arguments")
        line = self._places.of_line(build.error_line) if build.error_line else None
        reason = (
            f"its __CPU_SIM branch touches nothing, and its own does not compile: {build.error}"
        )
        return Fallback("stopped", reason, line)

    def _end(self, task: Task, state: _Running) -> None:
        memory = self._memory
        is_guessed = id(task.predicate) in memory.guessed
        memory.guessed.discard(id(task.predicate))
        for argument in task.args if state.has_fallen_back or is_guessed else ():
            if argument.kind is not INPUT:
                memory.lose(argument.tensor.buffer, argument.tensor.region)
        if state.has_fallen_back:
            memory.lose_windows()  # it may have waited for a peer to write one

    def _failure(self, task: Task, unit: int, build: KernelBuild, end: End) -> KernelError:
        line = self._places.of_stack(build.library, end.stack)
        part = f" in {task.describe_unit(unit)}" if task.units > 1 else ""
        who = f"{task}, submitted{at(task.site)},"
        if end.how is Ending.STOPPED:
            limit = f"{self._memory.process.time_limit:g} s"
            fix = "  fix    if it is only long, raise --time-limit"
            return KernelError(f"{who} is still running{part}{at(line)} after {limit}\n{fix}")
        return KernelError(f"{who} crashed{part}{at(line)}: {end.cause.decode(errors='replace')}")
