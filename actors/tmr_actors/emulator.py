"""One run: wires the actors together, plays a program on them, and gathers what came of it."""

import contextlib
import functools
import math
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import trio

from tmr_actors.instruments.device_types import DeviceTypes
from tmr_actors.instruments.log import Log
from tmr_actors.instruments.protocol import Instrument, combined
from tmr_actors.instruments.recorder import Recorder
from tmr_actors.instruments.stalls import StallTimer
from tmr_actors.kernels.experiments.masking import Masking
from tmr_actors.kernels.experiments.swapping import Swapping
from tmr_actors.kernels.inline import Inline
from tmr_actors.kernels.threads import Threaded
from tmr_actors.kernels.watchdog import NUMPY_TIME_LIMIT, Watchdog
from tmr_actors.orchestrator import GraphBuildingActor, OrchestratorActor
from tmr_actors.post import Inbox, LivePost, Post
from tmr_actors.programs.protocol import Program
from tmr_actors.scheduler import Scheduler
from tmr_actors.schedules import Plan, base_order, overlapped_tasks
from tmr_actors.schedules.held import Held
from tmr_actors.worker import Worker
from tmr_runtime.base.config import Config, size_warnings
from tmr_runtime.base.errors import BuildError, IncompleteError, RunError
from tmr_runtime.base.gaps import Gap, distinct
from tmr_runtime.base.sites import raised_at
from tmr_runtime.checks.checker import check
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.result import Result
from tmr_runtime.findings.suppression import Suppression, unaccepted
from tmr_runtime.formats.log.writing import Logger, open_logger
from tmr_runtime.memory.externals import arrays_among
from tmr_runtime.memory.signals import Signals
from tmr_runtime.memory.writes.windows import Windows
from tmr_runtime.record.extents import Extents
from tmr_runtime.record.poison import PoisonWatch
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.stats import measure
from tmr_runtime.tensors.dtypes import other_poison_byte


@attrs.frozen
class Settings:
    """How to run a program."""

    config: Config
    plan: Plan
    check: bool = False
    suppressions: Sequence[Suppression] = ()
    log: Any = None
    reuse_memory: bool = True  # or else every output has bytes of its own
    other_poison: bool = False  # new outputs start with other bytes than usual
    swaps_units: bool = False  # each task's units are also tried in reverse
    extents: Extents | None = None  # to be filled in, by trying each task on masked views
    suspects: Mapping[str, int] = attrs.Factory(dict)  # by buffer, an element to find a writer of
    max_calls: float = math.inf
    instruments: Sequence[Instrument] = ()
    time_limit: float = attrs.field(default=NUMPY_TIME_LIMIT, validator=attrs.validators.gt(0))
    report_log: Path | None = None  # a log to make a report of, as the user's may not be a file


async def execute(program: Program, settings: Settings) -> Result:
    """Run ``program`` once. If it fails, the error is in the result.

    Only a ``BuildError``, Ctrl-C, ``SystemExit`` and cancellation are raised, once the log has been
    ended.
    """
    async with executed(program, settings) as result:
        return result


@contextlib.asynccontextmanager
async def executed(program: Program, settings: Settings) -> AsyncIterator[Result]:
    """As ``execute``, but the log ends after the block, with what that has added to the result."""
    with open_logger(settings.log) as log, open_logger(settings.report_log) as report_log:
        emulation = _Emulation(program, settings, [x for x in (log, report_log) if x is not None])
        watch, result = emulation.watch, await emulation.run()
        del emulation  # its memory may be large
        try:
            yield result
        finally:
            watch.run_ended(result)


class _Emulation:
    """Owns what belongs to the run as a whole. The chip's own state is inside the actors."""

    def __init__(self, program: Program, settings: Settings, loggers: list[Logger]) -> None:
        self._program, self._settings, self._arguments = program, settings, program.arguments()
        config, plan = settings.config, settings.plan
        lands_at_finish = settings.check if plan == "live" else plan.lands_at_finish
        order = base_order(plan, is_watched=bool(loggers or settings.instruments))
        self._held = Held[Inbox](order, plan.holds) if plan != "live" and plan.holds else None
        self._post = post = LivePost(order) if plan == "live" else Post(self._held or order)
        self._recording = Recording(config, program.has_data)
        memory, poison = program.new_memory(config, settings.reuse_memory), None
        if memory.poison and settings.other_poison:
            memory.poison = other_poison_byte
        if memory.poison and settings.check:
            poison = PoisonWatch(memory.poison, self._recording.poison_reads)
        self._recording.reuses_heap = bool(memory.heaps)
        instruments = [*settings.instruments, *[Recorder(self._recording, poison)] * settings.check]
        if settings.check and plan != "live" and not post.reorders:
            instruments.append(StallTimer(post.now, self._recording.long_stalls))
        self._types = DeviceTypes()
        if config.profile_name == "device":
            instruments.append(self._types)
        for logger in loggers:
            instruments.append(log := Log(logger, post.now, config))
            log.start(program.name, str(plan), settings.check)
        self.watch = watch = combined(instruments)
        self._cancel_scope, self._value = trio.CancelScope(), None

        signals, watchdog = Signals(memory), Watchdog(settings.time_limit)
        landing = lands_at_finish, overlapped_tasks(plan)
        inline = Inline(
            memory, signals, watchdog, settings.check, *landing, poison, Windows(settings.suspects)
        )
        self._inline = inline
        delays_cpp = lands_at_finish if plan == "live" else plan.cpp_lands_at_finish
        self._kernels = program.new_runner(inline, lambda task: delays_cpp and landing[1](task))
        if self._kernels is inline and plan == "live" and program.has_data:
            self._kernels = Threaded(inline)
        if settings.swaps_units:
            self._kernels = Swapping(self._kernels, inline, self._recording.clashes)
        if settings.extents is not None:
            self._kernels = Masking(self._kernels, inline, settings.extents)
        self._scheduler = Scheduler(config, post, memory, signals, watch)
        kind = OrchestratorActor if config.variant.concurrent else GraphBuildingActor
        links = post, self._scheduler.inbox, memory, watch, self._cancel_scope.cancel
        self._orchestrator = kind(config, *links, settings.max_calls, program.is_observed)

    async def run(self) -> Result:
        try:
            await self._run_actors()
            result = self._result(self._orchestrator.failure)
            if self._settings.check:
                self._recording.broken_seals = self._inline.seals.broken()
                self._inline.memory.shadows.close()
                self._recording.strays = self._inline.memory.shadows.strays
                result.report = check(self._recording, self._settings.suppressions)
                result.report.amend(list(map(self._with_origins, result.report.findings)))
                result.warnings += result.report.sourceless
                result.incomplete = result.report.incomplete
            # Results that were not all computed would be wrong, whatever the program does.
            if not result.error and self._recording.is_computed and self._program.has_reference:
                result.was_compared = True
                result.mismatch = self._program.mismatch(self._arguments)
        except BaseException as interruption:
            if not isinstance(interruption, Exception | KeyboardInterrupt | trio.Cancelled):
                interruption.add_note(raised_at(interruption))  # such as the user's SystemExit
            self.watch.run_ended(self._result(interruption))
            raise
        if isinstance(error := result.error, RunError):
            error.schedule = result.schedule
            error.findings = result.findings if result.report else []
        return result

    def _with_origins(self, finding: Finding) -> Finding:
        sides = finding.first, finding.second
        first, second = (attrs.evolve(s, origin=self._program.origin_of(s)) for s in sides)
        return attrs.evolve(finding, first=first, second=second)

    async def _run_actors(self) -> None:
        """Run the actors until all have ended, or one has failed."""
        orchestrator = self._orchestrator
        try:
            if self._program.has_data:
                self._inline.watchdog.start()
            with self._cancel_scope:
                async with trio.open_nursery() as self._nursery:
                    workers = functools.cache(self._start_worker)  # most runs use few of the cores
                    self._start("orchestrator", self._orchestrate)
                    self._start("scheduler", self._scheduler.run, orchestrator.inbox, workers)
        except BaseExceptionGroup as group:
            # Actors hand their errors to fail(), so this is Ctrl-C or the caller's cancellation.
            raise _first_cause(group) from None
        finally:
            self._inline.waiting.close()
            orchestrator.memory.close()
            if isinstance(self._kernels, Threaded):
                interrupted = isinstance(orchestrator.failure or sys.exception(), KeyboardInterrupt)
                self._kernels.join(patience=0.5 if interrupted else None)
            self._inline.watchdog.stop()
        failure = orchestrator.failure
        if isinstance(failure, BuildError) or not isinstance(failure, Exception | None):
            raise failure

    async def _orchestrate(self) -> None:
        self._value = await self._program.play(self._orchestrator, self._arguments)
        if self._orchestrator.failure is None:  # the program may have caught it
            await self._orchestrator.finish()
            self._post.close()

    def _start_worker(self, core: int) -> Inbox:
        inbox, name = self._post.open(), self._settings.config.topology.names()[core]
        links = inbox, self._scheduler.inbox, self._post, self._kernels
        self._start(name, Worker(core, *links, self._inline.signals, self.watch).run)
        return inbox

    def _start(self, name: str, actor: Callable[..., Awaitable[None]], *args: object) -> None:
        async def reporting_failure() -> None:
            try:
                await actor(*args)
            except BaseException as error:
                if BaseExceptionGroup("", [error]).split(trio.Cancelled)[1] is None:
                    raise
                self._orchestrator.fail(error)

        self._nursery.start_soon(reporting_failure, name=name)

    def _result(self, error: BaseException | None) -> Result:
        actor, scheduler = self._orchestrator, self._scheduler
        recording = self._recording
        recording.finished = error is None
        recording.was_stopped = isinstance(error, IncompleteError)
        recording.interrupted_kernels = self._program.compiled_kernels if error else ()
        recording.assumptions = [*self._program.assumptions, *actor.memory.unknowns.assumptions()]
        recording.unmatched_assumptions = self._program.unmatched_assumptions(actor.memory, error)
        recording.got = actor.got
        self._note_what_is_lacking(error)
        stats = measure(actor.ledger, scheduler.lifecycle, scheduler.cores, self._post.now())
        unkept = [str(hold) for hold in self._held.unkept()] if self._held else []
        schedule, arrays = str(self._settings.plan), arrays_among(self._arguments)
        warnings = [*self._types.warnings.values(), *size_warnings(recording.config)]
        result = Result(self._value, stats, schedule, unkept, warnings, arrays, recording, error)
        # The checker adds the rest. These alone keep a run without it from doing its job.
        stop = getattr(error, "gap", None)
        own = [
            g for g in recording.gaps if g is stop or g.cause in ("not_compiled", "not_verified")
        ]
        result.incomplete = unaccepted(own, self._settings.suppressions)
        return result

    def _note_what_is_lacking(self, error: BaseException | None) -> None:
        program, recording, memory = self._program, self._recording, self._orchestrator.memory
        gaps, lacking = [*program.gaps, *memory.unknowns.gaps], program.why_not_computed(memory)
        recording.limits, recording.is_computed = [*program.limits], not lacking
        if isinstance(error, IncompleteError):
            gaps.append(error.gap)
        if lacking and program.has_reference and not (error or program.is_declared):
            gaps.append(_not_verified(lacking))
        elif lacking and (recording.has_data or recording.parts):
            recording.limits.append(f"{lacking}, so no result is verified and no witness is run")
        recording.gaps = distinct(gaps)


def _not_verified(lacking: str) -> Gap:
    return Gap(
        cause="not_verified",
        what="whether the results are right",
        why=f"verify and reference cannot be applied without {lacking}",
        fix="give each kernel that has no source, or does tile arithmetic, a NumPy stand-in",
    )


def _first_cause(error: BaseException) -> BaseException:
    """One exception to stand for a group: Ctrl-C if it is there."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(KeyboardInterrupt) or error).exceptions[0]
    return error
