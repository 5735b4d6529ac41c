"""One unit of a C++ kernel: each report of its process becomes accesses and a hand-over."""

import functools
from collections.abc import Iterator
from pathlib import Path

import attrs
from msgspec import structs

from tmr_actors.cpp import messages
from tmr_actors.cpp.addresses import Addresses
from tmr_actors.cpp.build.kernels import KernelBuild
from tmr_actors.cpp.connection import CORRUPT
from tmr_actors.cpp.kernels.faults import FaultReader
from tmr_actors.cpp.kernels.process import KernelProcess, ProcessEnded, Verdict
from tmr_actors.cpp.kernels.spins import Loop, Poll, Spins
from tmr_actors.cpp.messages import Pause, PauseKind, Ran, Stored, Why
from tmr_actors.cpp.source import Places
from tmr_actors.kernels.numpy.handing import unit_on
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import COMPARISONS, Task
from tmr_runtime.dispatch import handovers
from tmr_runtime.dispatch.deferred import MOST_CONDITIONS, refused_condition
from tmr_runtime.memory.mapping import UNKNOWN
from tmr_runtime.memory.memory import Memory
from tmr_runtime.memory.signals import Signals, as_value
from tmr_runtime.memory.unknowns import Escape, Unknowns
from tmr_runtime.record.accesses import (
    READ,
    Access,
    DefaultRead,
    Fallback,
    FallbackCause,
    Observation,
    Overrun,
    Use,
    Views,
)
from tmr_runtime.regions.region import Region, span, strided

_UNSEEN = "code that cannot be followed, such as a library function,"
_REASONS: dict[Why, tuple[FallbackCause, str]] = {
    Why.UNKNOWN_TENSOR: ("unknown_value", "it reads {element}, which nobody computed"),
    Why.UNKNOWN_TILE: ("unknown_value", "it reads a value from a tile, and nobody computed that"),
    Why.UNKNOWN_COPY: ("unknown_value", "it needs a float that nobody computed"),
    Why.OTHER_CHIP: (
        "other_chip",
        "it uses the workspace of the engine that copies between chips",
    ),
    Why.FAR_OUTSIDE: ("stopped", "it goes on outside a tensor"),
    Why.UNSUPPORTED: ("stopped", "it makes {instruction}"),
    Why.NO_ARGUMENT: ("no_argument", "it reads args[{word}]"),
    Why.UNSEEN_ACCESS: ("unseen_access", f"{_UNSEEN} touches a tensor"),
    Why.UNSEEN_CHANGE: ("unseen_access", f"{_UNSEEN} changes {{element}}"),
}


class Reports:
    def __init__(self, addresses: Addresses, unknowns: Unknowns, places: Places) -> None:
        self._addresses, self._unknowns, self._places = addresses, unknowns, places
        self._lines: list[Site | None] = []  # by the process's number for each place
        # Each task of a kernel has the same faults, and so shares their records.
        self._fault = functools.lru_cache(1 << 10)(
            FaultReader(addresses.buffers, self._lines).fault
        )

    def observation(
        self, ran: messages.Ran, build: KernelBuild, views: Views, unit: int, phases: list[int]
    ) -> Observation:
        """``phases`` has that of each part of the unit's run, of which ``ran`` is the last.

        Raises:
            ProcessEnded: the report makes no sense, as after a wild store.
        """
        library, phase = build.library, phases[-1]
        assert library
        if ran.new_places:
            self._learn(ran.new_places, library)
        buffers, lines = self._addresses.buffers, self._lines
        try:
            accesses = [
                views.access(
                    unit,
                    buffers[t.address],
                    _region(t.offset, t.form),
                    t.mode,
                    lines[t.place],
                    phase,
                    t.use,
                    *t.marks,
                    phases[t.cached_in - 1] if t.cached_in else None,
                )
                for t in (ran.touches + ran.left_dirty if ran.left_dirty else ran.touches)
            ]
            faults = list(map(self._fault, ran.faults)) if ran.faults else ()
            overruns = [
                Overrun(buffers[o.address], o.first_byte, o.last_byte, o.mode, lines[o.place])
                for o in ran.overruns
            ]
            fallback = self._fallback(ran.stop, library) if ran.stop else None
            defaults = list(self._defaults(ran.stand_ins)) if ran.stand_ins else ()
            escapes = list(self._escapes(ran.stand_ins, views.task)) if ran.stand_ins else ()
        except LookupError:
            raise ProcessEnded(CORRUPT) from None
        dirty = accesses[len(ran.touches) :] or ()
        del accesses[len(ran.touches) :]
        seen = accesses, overruns or (), fallback, bool(build.error)
        return Observation(*seen, defaults=defaults, escapes=escapes, faults=faults, dirty=dirty)

    def line(self, pause: messages.Pause) -> Site | None:
        return self._lines[pause.place]

    def cell(self, pause: messages.Pause) -> handovers.Cell:
        return handovers.Cell(self._addresses.buffers[pause.address], pause.offset, pause.size)

    def _learn(self, places: list[messages.Line | int], library: Path) -> None:
        addresses = [place for place in places if isinstance(place, int)]
        inlined = iter(self._places.of_addresses(library, addresses) if addresses else ())
        for place in places:
            if isinstance(place, int):
                self._lines.append(next(iter(next(inlined)), None))
            else:
                self._lines.append(self._places.of_line(place))

    def _defaults(self, uses: list[messages.StandInUse]) -> Iterator[DefaultRead]:
        for use in uses:
            if use.flag < UNKNOWN and (tensor := self._unknowns.use(use.flag)):
                place = self._addresses.holding(use.cell) if use.cell else None
                cell = handovers.Cell(*place, 1) if place else None
                yield DefaultRead(tensor, self._lines[use.place], cell)

    def _escapes(self, uses: list[messages.StandInUse], task: Task) -> Iterator[Escape]:
        for use in (use for use in uses if use.flag > UNKNOWN):
            tensor, line = self._addresses.buffers.get(use.cell), self._lines[use.place]
            if not tensor:
                yield Escape(use.flag, f"a branch or an address in {task}", line)
                continue
            self._unknowns.traced.add(tensor)
            if not tensor.owner:
                yield Escape(use.flag, f"the argument {tensor.name}, by a store of {task}", line)

    def _fallback(self, stop: messages.Stop, library: Path) -> Fallback:
        cause, reason = _REASONS[stop.why]
        line = self._lines[stop.place] if cause != "unseen_access" else None
        if cause == "unseen_access" and stop.stack:
            line = self._places.of_stack(library, stop.stack)
        element, tensor = "", None
        if stop.address and (cause == "unknown_value" or stop.why is Why.UNSEEN_CHANGE):
            buffer, offset = self._addresses.around(stop.address)
            element = buffer.describe(span(offset // buffer.dtype.itemsize, 1))
            tensor = buffer.name if cause == "unknown_value" else None
        instruction = stop.instruction.decode(errors="replace")
        reason = reason.format(element=element, instruction=instruction, word=stop.address)
        if tensor and stop.why is Why.UNKNOWN_TILE:
            reason += f": it was loaded from {tensor}"
        return Fallback("stopped", reason, line, cause, tensor)


@functools.lru_cache(maxsize=1 << 14)  # so that equal regions share their memory too
def _region(offset: int, form: tuple[int, int, int, int, int]) -> Region:
    copies, step, rows, pitch, length = form
    loops = [loop for loop in ((copies, step), (rows, pitch)) if loop[0] > 1] + [(length, 1)]
    return strided(offset, *zip(*loops, strict=True))


# In the order of SyncCoreType: the first channels, and the lanes that meet at each.
_BARRIERS = (
    ("the barrier of the AIVs", "aiv"),
    ("the barrier of the AICs", "aic"),
    ("the barrier", ""),
)


# In the order of Refusal, in child/kernels/deferred.cpp.
_REFUSALS = (
    "reports that its completion cannot be deferred",
    "registers a condition with a null address",
    "registers a condition of an unknown kind",
    "starts a copy with no workspace",
    f"registers more than {MOST_CONDITIONS} conditions in one call",
)


@attrs.frozen
class Shared:
    """What all the C++ units of a run have in common."""

    memory: Memory
    process: KernelProcess
    signals: Signals
    reports: Reports
    spins: Spins
    unlanded: dict[tuple[TaskId, int], int] = attrs.Factory(dict)  # by unit, as in ``Ran``


@attrs.define
class CompiledUnit:
    task: Task
    views: Views
    unit: int
    slot: int
    build: KernelBuild
    shared: Shared
    is_mid_update: bool = False  # an atomic has seen its cell's value, and has yet to change it
    has_read_arguments: bool = False
    _pause: Pause | None = None
    _next: handovers.Handover | None = None
    _phase: int = 0
    _phases: list[int] = attrs.Factory(list)  # of each part so far
    _loop: Loop | None = None  # the one in which it is blocked

    def follow(self, ran: Ran, opening: handovers.Handover | None = None) -> Observation:
        """What it did since it was started, or resumed with the hand-over ``opening``."""
        reports, self._pause = self.shared.reports, ran.pause
        self.has_read_arguments = ran.has_read_arguments
        self.shared.unlanded[self.task.id, self.unit] = ran.writes
        self._phase += bool(opening or ran.stored)
        self._phases.append(self._phase)
        seen = reports.observation(ran, self.build, self.views, self.unit, self._phases)
        if not (self._phase or ran.pause):
            return seen
        opening = self._implied(ran.stored) if ran.stored else opening
        self._next = self._handover(ran.pause) if ran.pause else None
        pending = self._next if isinstance(self._next, handovers.UnitWait) else None
        seen = structs.replace(seen, opening=opening, goes_on=bool(ran.pause), pending=pending)
        has_returned = ran.pause and ran.pause.kind is PauseKind.RETURN
        return (
            structs.replace(seen, conditions=ran.pause.value)
            if ran.pause and has_returned
            else seen
        )

    def resume(self) -> Observation:
        """Raises ``CannotFollow`` if it must fall back at its wait."""
        assert self._pause
        shared, opening, self.is_mid_update = self.shared, None, False
        if self._pause.kind is PauseKind.POLL:
            return self._resume_poll(self._pause)
        if self._next:
            opening = shared.signals.carry_out(self.task, self.unit, self._next)
        return self.follow(shared.process.resume(self.slot), opening)

    def _resume_poll(self, pause: Pause) -> Observation:
        loop = self._loop_at(pause)
        self._loop = loop if loop.pending else None
        if not loop.pending:
            reads = [self._read(cell, use, pause) for cell, use in loop.reads]
            seen = self._go_on(loop.verdict, loop.passed)
            self.is_mid_update = bool(pause.comparison)
            return structs.replace(seen, accesses=[*reads, *seen.accesses])
        if loop.verdict is not Verdict.TURN:
            return Observation(goes_on=True, pending=loop.pending)
        # It may be stuck only in a later loop, to which this value lets it through.
        return structs.replace(self._go_on(Verdict.TURN, None), pending=loop.pending)

    def _read(self, cell: handovers.Cell, use: Use, poll: Pause) -> Access:
        place, line = (cell.buffer, cell.region), self.shared.reports.line(poll)
        return self.views.access(self.unit, *place, READ, line, self._phase, use).but(
            is_written=True
        )

    def _loop_at(self, pause: Pause) -> Loop:
        shared, blocked = self.shared, self._loop
        cell, line = shared.reports.cell(pause), shared.reports.line(pause)
        cell = shared.signals.decidable(self.task, handovers.Await(cell, None, 0, line))
        if blocked and blocked.pending and shared.signals.has_given_up(blocked.pending):
            return blocked._replace(verdict=Verdict.RUN_ON, pending=None)
        marks = bool(pause.comparison), bool(pause.value & 1) and not blocked, pause.value > 1
        poll = Poll(self.task, self.slot, cell, line, *marks)
        loop = shared.spins.examine(poll)
        return Loop(Verdict.LOOP) if blocked and loop.verdict is Verdict.NO_LOOP else loop

    def _go_on(self, verdict: Verdict, passed: handovers.Await | None) -> Observation:
        return self.follow(self.shared.process.resume(self.slot, verdict), passed)

    def _handover(self, pause: Pause) -> handovers.Handover | None:
        kind, line = pause.kind, self.shared.reports.line(pause)
        if kind is PauseKind.SEND:
            return handovers.Send(_channel(pause.offset), line)
        if kind is PauseKind.RECEIVE:
            peers, optional = self._peers(pause)
            return handovers.Receive(_channel(pause.offset), peers, pause.value, line, optional)
        if kind is PauseKind.RETURN:
            return None
        if kind is PauseKind.REFUSED:
            raise refused_condition(self.task, pause.value, _REFUSALS[pause.offset], line)
        cell = self.shared.reports.cell(pause)
        if kind is PauseKind.CONDITION:
            return handovers.deferred_wait(
                self.shared.signals.look(cell) or cell, pause.value, line
            )
        if kind is PauseKind.AWAIT:
            cell = self.shared.signals.look(cell) or cell
            return handovers.Await(cell, [*COMPARISONS][pause.comparison], pause.value, line)
        if kind in (PauseKind.ADD, PauseKind.SET):
            return handovers.Notify(cell, pause.value, kind is PauseKind.SET, line)
        return None

    def _peers(self, pause: Pause) -> tuple[tuple[int, ...], int | None]:
        """Whose sends it needs, and which of those may have ended instead."""
        task, unit = self.task, self.unit
        if pause.offset < len(_BARRIERS):
            kind = _BARRIERS[pause.offset][1]
            return tuple(n for n in range(task.units) if task.unit(n)[1].startswith(kind)), None
        if task.unit(unit)[1] != "aic":
            return (unit_on(task, unit, "aic"),), None
        first, second = unit_on(task, unit, "aiv0"), unit_on(task, unit, "aiv1")
        if pause.size and handovers.ABSENT in (
            first,
            second,
        ):  # the device moves a lone aiv1 to aiv0
            return (max(first, second),), None
        return (first, second), second if pause.size else None

    def _implied(self, stored: Stored) -> handovers.Notify:
        cell, line = self.shared.reports.cell(stored.cell), self.shared.reports.line(stored.cell)
        before, after = as_value(cell, stored.before), as_value(cell, stored.after)
        value = after if stored.is_set else after - before
        return self.shared.signals.stored(
            handovers.Notify(cell, value, stored.is_set, line, True), before
        )


def _channel(number: int) -> str:
    if number < len(_BARRIERS):
        return _BARRIERS[number][0]
    flag, is_room = divmod(number - len(_BARRIERS), 2)
    return f"{'room' if is_room else 'a tile'} in pipe {flag}"
