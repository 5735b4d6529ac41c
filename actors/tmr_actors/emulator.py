"""One run: wires the actors together, plays a program on them, and gathers what came of it."""

import contextlib
import functools
import gc
import math
import sys
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import trio
from msgspec import structs

from tmr_actors.chip import Chip
from tmr_actors.host import Host
from tmr_actors.instruments.log import LogWriter
from tmr_actors.instruments.protocol import Instrument, combined
from tmr_actors.instruments.recorder import DeviceTypes, Recorder, StallTimer
from tmr_actors.kernels.numpy.failures import NUMPY_TIME_LIMIT, Watchdog
from tmr_actors.kernels.numpy.inline import Inline, Threaded
from tmr_actors.kernels.protocol import KernelRunner
from tmr_actors.machine import Machine, Slots
from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.post import Inbox, LivePost, Post
from tmr_actors.programs.protocol import Program, WrongElements
from tmr_actors.schedules import Plan, base_order, overlapped_tasks
from tmr_actors.schedules.held import Held
from tmr_runtime.base.config import Config, size_warnings
from tmr_runtime.base.errors import BuildError, Gap, IncompleteError, RunError, distinct
from tmr_runtime.base.sites import raised_at
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.checks.checker import check
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.report import Result
from tmr_runtime.findings.rules import Suppression, unaccepted
from tmr_runtime.formats.log.writing import Logger, open_logger
from tmr_runtime.host.copies import HostMemory
from tmr_runtime.host.plan import HostPlan, SubWork
from tmr_runtime.memory.externals import arrays_among
from tmr_runtime.memory.memory import Memory
from tmr_runtime.memory.shadows import Windows
from tmr_runtime.memory.signals import Signals
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.poison import PoisonWatch
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.stats import in_total, of_nothing
from tmr_runtime.tensors.dtypes import other_poison_byte

_OBJECTS_PER_COLLECTION = 100_000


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
    experiment: Callable[[Task, Inline], None] | None = None  # comes before each NumPy task
    suspects: Mapping[str, int] = attrs.Factory(dict)  # by buffer, an element to find a writer of
    max_calls: float = math.inf
    instruments: Sequence[Instrument] = ()
    time_limit: float = attrs.field(default=NUMPY_TIME_LIMIT, validator=attrs.validators.gt(0))
    report_log: Path | None = None  # a log to make a report of, as the user's may not be a file
    fixed_sizes: Collection[str] = ()  # the fields of ``config`` that win over a launch's own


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
        with _seldom_collecting():
            watch, result = emulation.watch, await emulation.run()
        del emulation  # its memory may be large
        try:
            yield result
        finally:
            watch.run_ended(result)


@contextlib.contextmanager
def _seldom_collecting() -> Iterator[None]:
    """A run makes millions of objects that last, and Python would search them again and again."""
    youngest, *older = gc.get_threshold()
    if not 0 < youngest < _OBJECTS_PER_COLLECTION:  # as when another run is under way
        yield
        return
    gc.set_threshold(_OBJECTS_PER_COLLECTION, *older)
    try:
        yield
    finally:
        gc.set_threshold(youngest, *older)


class _Emulation:
    """Owns what belongs to the run as a whole. Each chip's own state is inside its actors."""

    def __init__(self, program: Program, settings: Settings, loggers: list[Logger]) -> None:
        self._program, self._settings, self._arguments = program, settings, program.arguments()
        self._recording = Recording(settings.config, program.has_data)
        self._values: dict[int, Any] = {}  # by launch
        self._plan, refusal = self._plan_of_host()
        launches = self._recording.launches = self._launches() if not refusal else []

        post = self._new_post(is_watched=bool(loggers or settings.instruments))
        memory = program.new_memory(_roomiest(settings.config, launches), settings.reuse_memory)
        poison = self._watch_for_poison(memory)
        self._instruments = list(self._new_instruments(post, poison, loggers))
        self.watch = combined(self._instruments)
        shared = settings.config, post, memory, Signals(memory), self._watch_of, self._slots()
        self._machine = Machine(*shared, settings.max_calls, program.is_observed, failure=refusal)
        self._machine.host_memory = HostMemory(self._plan, memory) if self._plan else None

        kernels = self._new_kernels(poison)
        self._host = Host(self._machine, launches)
        self._chips = {launch.chip: Chip(self._machine, kernels, self._play) for launch in launches}

    def _plan_of_host(self) -> tuple[HostPlan | None, Exception | None]:
        try:
            return self._program.host_plan(self._arguments, self._settings.config), None
        except Exception as error:  # the run's own, as one of an orchestration would be
            return None, error

    def _launches(self) -> list[Launch]:
        fixed = self._settings.fixed_sizes
        return [
            structs.replace(launch, sizes={k: v for k, v in launch.sizes.items() if k not in fixed})
            for launch in (self._plan or self._program).launches
        ]

    def _slots(self) -> Slots:
        """The default schedule avoids hangs where it has the choice, so that a check gets far."""
        plan = self._settings.plan
        if not (self._settings.config.has_slots and (plan == "live" or plan.has_slots)):
            return "one"
        return "avoid_waits" if plan == "live" or plan.base == "timed" else "seek_waits"

    def _watch_of(self, launch: Launch) -> Instrument:
        if launch.is_alone:
            return self.watch
        return combined([instrument.of_launch(launch) for instrument in self._instruments])

    def _new_post(self, is_watched: bool) -> Post:
        plan = self._settings.plan
        order = base_order(plan, is_watched)
        self._held = Held[Inbox](order, plan.holds) if plan != "live" and plan.holds else None
        return LivePost(order) if plan == "live" else Post(self._held or order)

    def _watch_for_poison(self, memory: Memory) -> PoisonWatch | None:
        if memory.poison and self._settings.other_poison:
            memory.poison = other_poison_byte
        if not (memory.poison and self._settings.check):
            return None
        return PoisonWatch(memory.poison, self._recording.poison_reads)

    def _new_instruments(
        self, post: Post, poison: PoisonWatch | None, loggers: list[Logger]
    ) -> Iterator[Instrument]:
        settings = self._settings
        yield from settings.instruments
        if settings.check:
            yield Recorder(self._recording, poison)
        if settings.check and settings.plan != "live" and not post.reorders:
            yield StallTimer(post.now, self._recording.long_stalls)
        self._types = DeviceTypes()
        if settings.config.profile_name == "device":
            yield self._types
        for logger in loggers:
            log = LogWriter(logger, post.now, settings.config)
            log.start(self._program.name, str(settings.plan), settings.check)
            yield log

    def _new_kernels(self, poison: PoisonWatch | None) -> KernelRunner:
        settings, machine, plan = self._settings, self._machine, self._settings.plan
        delays = settings.check if plan == "live" else plan.lands_at_finish
        delays_cpp = delays if plan == "live" else plan.cpp_lands_at_finish
        is_overlapped = overlapped_tasks(plan)
        self._inline = inline = Inline(
            machine.memory,
            machine.signals,
            Watchdog(settings.time_limit),
            observes=settings.check,
            lands_at_finish=delays,
            is_overlapped=is_overlapped,
            poison=poison,
            windows=Windows(settings.suspects),
            experiment=settings.experiment,
        )
        kernels = self._program.new_runner(inline, lambda task: delays_cpp and is_overlapped(task))
        self._threads: Threaded | None = None
        if kernels is inline and plan == "live" and self._program.has_data:
            kernels = self._threads = Threaded(inline)
        return kernels

    async def run(self) -> Result:
        try:
            await self._run_actors()
            result = self._result(self._machine.failure)
            if self._settings.check:
                self._inline.memory.shadows.close()
                self._recording.strays = self._inline.memory.shadows.strays
                result.report = check(
                    self._recording, self._settings.suppressions, self.watch.doing
                )
                result.report.amend(list(map(self._with_origins, result.report.findings)))
                result.warnings += result.report.sourceless
                result.incomplete = result.report.incomplete
            # Results that were not all computed would be wrong, whatever the program does.
            if not result.error and self._recording.is_computed and self._program.has_reference:
                result.was_compared = True
                result.mismatch = self._program.mismatch(self._arguments | result.arrays)
                if isinstance(result.mismatch, WrongElements):
                    self._name_writers(result.mismatch)
        except BaseException as interruption:
            if not isinstance(interruption, Exception | KeyboardInterrupt | trio.Cancelled):
                interruption.add_note(raised_at(interruption))  # such as the user's SystemExit
            self.watch.run_ended(self._result(interruption))
            raise
        finally:
            # These refer to this object, whose memory may be large.
            self._chips.clear()
            del self._machine.watch_of
        if isinstance(error := result.error, RunError):
            error.schedule = result.schedule
            error.findings = result.findings if result.report else []
        return result

    def _name_writers(self, wrong: WrongElements) -> None:
        lines = []
        for line, element in zip(str(wrong).split("\n"), wrong.worst.items(), strict=False):
            lines.append(line)
            if isinstance(write := self._machine.memory.last_writer(*element), Access):
                who = f"{write.who_exactly}, submitted{at(write.call.site)},"
                lines.append(f"  {who} wrote that last{at(write.line)}")
        wrong.args = ("\n".join(lines),)

    def _with_origins(self, finding: Finding) -> Finding:
        sides = finding.first, finding.second
        first, second = (attrs.evolve(s, origin=self._program.origin_of(s)) for s in sides)
        return attrs.evolve(finding, first=first, second=second)

    async def _run_actors(self) -> None:
        """Run the actors until all have ended, or one has failed."""
        machine = self._machine
        try:
            if self._program.has_data:
                self._inline.watchdog.start()
            for call in (
                machine.host_memory.open() if machine.host_memory else self._program.lasting
            ):
                self.watch.call_accepted(call)
            await machine.run("host", self._host.run, functools.cache(self._start_chip))
            if machine.host_memory and not machine.failure:
                machine.host_memory.close()
        finally:
            self._inline.waiting.close()
            machine.memory.close()
            if self._threads:
                interrupted = isinstance(machine.failure or sys.exception(), KeyboardInterrupt)
                self._threads.join(patience=0.5 if interrupted else None)
            self._inline.watchdog.stop()
        failure = machine.failure
        if isinstance(failure, BuildError) or not isinstance(failure, Exception | None):
            raise failure

    def _start_chip(self, number: int | None) -> Inbox:
        inbox = self._machine.post.open()
        self._machine.start(f"chip {number}", self._chips[number].run, inbox, self._host.inbox)
        return inbox

    async def _play(self, orchestrator: OrchestratorActor) -> None:
        launch, host_memory = orchestrator.launch, self._machine.host_memory
        arguments, code = self._arguments, None
        if self._plan and host_memory:
            arguments, copies = host_memory.copy_in(launch, orchestrator.identity)
            for copy in copies:
                orchestrator.perform_now(copy)
            if isinstance(code := self._plan.jobs[launch.number].code, SubWork):
                return host_memory.do(launch, code)
        self._values[launch.number] = await self._program.play(orchestrator, arguments, code)
        return None

    def _result(self, error: BaseException | None) -> Result:
        memory, recording = self._machine.memory, self._recording
        recording.sort_by_launch()
        recording.finished = error is None
        recording.was_stopped = isinstance(error, IncompleteError)
        recording.interrupted_kernels = self._program.compiled_kernels if error else ()
        recording.assumptions = [*self._program.assumptions, *memory.unknowns.assumptions()]
        recording.unmatched_assumptions = self._program.unmatched_assumptions(memory, error)
        recording.got, recording.reuses_heap = self._machine.got, bool(memory.heaps)
        self._note_what_is_lacking(error)
        by_launch = {n: own for chip in self._chips.values() for n, own in chip.stats().items()}
        each = list(by_launch.values()) or [of_nothing(recording.config)]
        stats = in_total(each, self._machine.post.now(), len(self._chips.keys() - {None}))
        values = [self._values.get(launch.number) for launch in recording.launches]
        value = values if self._plan else next(iter(values), None)
        unkept = [str(hold) for hold in self._held.unkept()] if self._held else []
        schedule, arrays = str(self._settings.plan), arrays_among(self._arguments)
        arrays |= sorted(memory.results.items())
        warnings = [*self._types.warnings.values(), *size_warnings(recording.config)]
        result = Result(value, stats, schedule, unkept, warnings, arrays, recording, error)
        result.stats_by_launch, result.leftovers = by_launch, memory.leftovers
        # The checker adds the rest. These alone keep a run without it from doing its job.
        stops = [stop.gap for stop in self._machine.stops]
        own = [
            g for g in recording.gaps if g in stops or g.cause in ("not_compiled", "not_verified")
        ]
        result.incomplete = unaccepted(own, self._settings.suppressions)
        return result

    def _note_what_is_lacking(self, error: BaseException | None) -> None:
        program, recording, memory = self._program, self._recording, self._machine.memory
        gaps, lacking = [*program.gaps, *memory.unknowns.gaps], program.why_not_computed(memory)
        recording.limits, recording.is_computed = [*program.limits], not lacking
        gaps += [stop.gap for stop in self._machine.stops]
        recording.escapes = memory.unknowns.escapes
        recording.skips_reference = program.has_reference and program.is_too_large
        is_excused = error or program.is_declared or program.is_too_large
        if lacking and program.has_reference and not is_excused:
            gaps.append(_not_verified(lacking))
        elif lacking and (recording.has_data or recording.parts):
            recording.limits.append(f"{lacking}, so no result is verified and no witness is run")
        recording.gaps = distinct(gaps)


def _roomiest(config: Config, launches: Sequence[Launch]) -> Config:
    """With heaps that are large enough for every launch."""
    if not (own := [each.configured(config) for each in launches if "heap" in each.sizes]):
        return config
    heaps = zip(*(each.sizes("heap") for each in (config, *own)), strict=True)
    return attrs.evolve(
        config, heap=tuple(map(max, heaps)) if config.variant.rings > 1 else max(map(max, heaps))
    )


def _not_verified(lacking: str) -> Gap:
    return Gap(
        cause="not_verified",
        what="whether the results are right",
        why=f"verify and reference cannot be applied without {lacking}",
        fix="give each input its values, and each kernel a source or a NumPy stand-in",
    )
