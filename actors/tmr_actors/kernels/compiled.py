"""Runs C++ kernels in their own process, and observes them. Each unit runs whole at its start."""

import functools
from collections.abc import Callable, Mapping

import attrs
import msgspec

from tmr_actors.kernels.inline import Inline
from tmr_actors.kernels.launches import launch_of
from tmr_actors.kernels.protocol import Done
from tmr_actors.kernels.remote_memory import RemoteMemory
from tmr_actors.kernels.reports import Reports
from tmr_actors.native.kernel_building import KernelBuild, KernelBuilds, KernelSource
from tmr_actors.native.kernel_process import Ended
from tmr_actors.native.messages import End, Ending
from tmr_actors.native.places import Places
from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import INPUT, OUTPUT, OUTPUT_EXISTING, Task
from tmr_runtime.dispatch import costs
from tmr_runtime.record.observations import Fallback, Observation
from tmr_runtime.regions.region import whole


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
        self._inline, self._memory = attrs.evolve(inline, lands_at_finish=False), memory
        self._sources, self._builds, self._places = sources, builds, places
        self._reports = Reports(memory, places)
        self._running: dict[TaskId, _Running] = {}
        self._loaded, self._libraries = functools.cache(self._load), 0

    async def run(self, task: Task, unit: int) -> Done:
        if task.id not in self._running:
            self._running[task.id] = _Running(launch_of(task, self._memory), task.units)
        state = self._running[task.id]
        state.units_left -= 1
        if task.unit(unit)[2].body and self._has_known_inputs(task):
            done, state.has_touched = self._inline.call(task, unit), True
            self._memory.take_back(task)
        else:
            seen = self._observe(task, unit, state)
            state.has_fallen_back |= seen.fallback is not None
            done = Done(costs.duration(task, unit, seen.bytes_touched), observation=seen)
        if not state.units_left:
            self._end(task, self._running.pop(task.id))
        return done

    def _has_known_inputs(self, task: Task) -> bool:
        reads = (a.tensor for a in task.args if a.kind not in (OUTPUT, OUTPUT_EXISTING))
        return not any(self._memory.why_unknown(tensor.buffer, tensor.region) for tensor in reads)

    def _observe(self, task: Task, unit: int, state: _Running) -> Observation:
        block, lane, kernel = task.unit(unit)
        if kernel.number is None or kernel.number not in self._sources:
            reason = "its input is unknown" if kernel.body else "it has no source"
            return Observation(fallback=Fallback("not_run", reason))
        source, process = self._sources[kernel.number], self._memory.process
        try:
            loaded = self._loaded(source, lane[:3])
            if loaded.problem or not loaded.build.library:
                return Observation(fallback=loaded.problem)
            ran = process.run(loaded.number, block, task.block_num, lane == "aiv1", state.launch)
            seen = self._reports.observation(ran, loaded.build.library, bool(loaded.build.error))
        except Ended as ended:
            raise self._failure(
                task, unit, self._builds().of(source, lane[:3]), ended.end
            ) from None
        state.has_touched |= bool(seen.touches or seen.overruns or seen.fallback)
        is_idle = not (state.units_left or state.has_touched or state.has_fallen_back)
        if is_idle and any(argument.kind is not INPUT for argument in task.args):
            return msgspec.structs.replace(seen, fallback=self._idleness(loaded.build))
        return seen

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
        for window in memory.windows if state.has_fallen_back else ():
            memory.lose(window, whole(window.shape))  # it may have waited for a peer to write it

    def _failure(self, task: Task, unit: int, build: KernelBuild, end: End) -> KernelError:
        line = self._places.of_stack(build.library, end.stack)
        part = f" in {task.describe_unit(unit)}" if task.units > 1 else ""
        who = f"{task}, submitted{at(task.site)},"
        if end.how is Ending.STOPPED:
            limit = f"{self._memory.process.time_limit:g} s"
            fix = "  fix    if it is only long, raise --time-limit"
            return KernelError(f"{who} is still running{part}{at(line)} after {limit}\n{fix}")
        return KernelError(f"{who} crashed{part}{at(line)}: {end.cause.decode(errors='replace')}")
