"""One unit of a C++ kernel, from its start through each of its pauses."""

import attrs
from msgspec import structs

from tmr_actors.kernels.cpp.reports import Reports
from tmr_actors.kernels.cpp.spins import Loop, Poll, Spins
from tmr_actors.kernels.handing import unit_on
from tmr_actors.native.kernel_building import KernelBuild
from tmr_actors.native.kernel_process import KernelProcess
from tmr_actors.native.messages import Pause, PauseKind, Ran, Stored
from tmr_actors.native.probes import Verdict
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import COMPARISONS, Task
from tmr_runtime.dispatch.handovers import (
    ABSENT,
    Await,
    FromOtherChip,
    Handover,
    Notify,
    Receive,
    Send,
    UnitWait,
)
from tmr_runtime.memory.memory import Memory
from tmr_runtime.memory.signals import CannotFollow, Signals, as_value
from tmr_runtime.record.observations import Observation

# In the order of SyncCoreType: the first channels, and the lanes that meet at each.
_BARRIERS = (
    ("the barrier of the AIVs", "aiv"),
    ("the barrier of the AICs", "aic"),
    ("the barrier", ""),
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
    unit: int
    seat: int
    build: KernelBuild
    shared: Shared
    is_mid_update: bool = False  # an atomic has seen its cell's value, and has yet to change it
    has_read_arguments: bool = False
    _pause: Pause | None = None
    _next: Handover | None = None
    _phase: int = 0
    _loop: Loop | None = None  # the one in which it is blocked

    def follow(self, ran: Ran, opening: Handover | None = None) -> Observation:
        """What it did since it was started, or resumed with the hand-over ``opening``."""
        assert self.build.library
        reports, self._pause = self.shared.reports, ran.pause
        self.has_read_arguments = ran.has_read_arguments
        self.shared.unlanded[self.task.id, self.unit] = ran.writes
        self._phase += bool(opening or ran.stored)
        seen = reports.observation(ran, self.build.library, bool(self.build.error), self._phase)
        if not (self._phase or ran.pause):
            return seen
        opening = self._implied(ran.stored) if ran.stored else opening
        self._next = self._handover(ran.pause) if ran.pause else None
        pending = self._next if isinstance(self._next, UnitWait) else None
        return structs.replace(seen, opening=opening, goes_on=bool(ran.pause), pending=pending)

    def resume(self) -> Observation:
        """Raises ``CannotFollow`` if it must fall back at its wait."""
        assert self._pause
        shared, opening, self.is_mid_update = self.shared, None, False
        if self._pause.kind is PauseKind.POLL:
            return self._resume_poll(self._pause)
        if isinstance(self._next, FromOtherChip):
            shared.memory.forget_windows()
        if self._next:
            opening = shared.signals.carry_out(self.task, self.unit, self._next)
        return self.follow(shared.process.resume(self.seat), opening)

    def _resume_poll(self, pause: Pause) -> Observation:
        loop = self._loop_at(pause)
        self._loop = loop if loop.pending else None
        if not loop.pending:
            reads = [structs.replace(touch, phase=self._phase) for touch in loop.reads]
            seen = self._go_on(loop.verdict, loop.passed)
            self.is_mid_update = bool(pause.comparison)
            return structs.replace(seen, touches=[*reads, *seen.touches])
        if loop.verdict is not Verdict.TURN:
            return Observation(goes_on=True, pending=loop.pending)
        # It may be stuck only in a later loop, to which this value lets it through.
        return structs.replace(self._go_on(Verdict.TURN, None), pending=loop.pending)

    def _loop_at(self, pause: Pause) -> Loop:
        shared, blocked = self.shared, self._loop
        cell, line = shared.reports.cell(pause), shared.reports.line(pause)
        cell = shared.signals.decidable(self.task, Await(cell, None, 0, line))
        if blocked and blocked.pending and shared.signals.has_given_up(blocked.pending):
            return blocked._replace(verdict=Verdict.RUN_ON, pending=None)
        is_long = bool(pause.value) and not blocked
        poll = Poll(self.task, self.seat, cell, line, bool(pause.comparison), is_long)
        loop = shared.spins.examine(poll)
        if (wait := loop.pending or loop.passed) and cell.buffer in shared.memory.unknowns.windows:
            raise CannotFollow("which another chip may send", wait, "other_chip")
        return Loop(Verdict.LOOP) if blocked and loop.verdict is Verdict.NO_LOOP else loop

    def _go_on(self, verdict: Verdict, passed: Await | None) -> Observation:
        return self.follow(self.shared.process.resume(self.seat, verdict), passed)

    def _handover(self, pause: Pause) -> Handover | None:
        kind, line = pause.kind, self.shared.reports.line(pause)
        if kind is PauseKind.SEND:
            return Send(_channel(pause.offset), line)
        if kind is PauseKind.RECEIVE:
            peers, optional = self._peers(pause)
            return Receive(_channel(pause.offset), peers, pause.value, line, optional)
        cell = self.shared.reports.cell(pause)
        if kind is PauseKind.AWAIT and cell.buffer in self.shared.memory.unknowns.windows:
            return FromOtherChip(cell, line)
        if kind is PauseKind.AWAIT:
            cell = self.shared.signals.look(cell) or cell
            return Await(cell, [*COMPARISONS][pause.comparison], pause.value, line)
        if kind in (PauseKind.ADD, PauseKind.SET):
            return Notify(cell, pause.value, kind is PauseKind.SET, line)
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
        if pause.size and ABSENT in (first, second):  # the device moves a lone aiv1 to aiv0
            return (max(first, second),), None
        return (first, second), second if pause.size else None

    def _implied(self, stored: Stored) -> Notify:
        cell, line = self.shared.reports.cell(stored.cell), self.shared.reports.line(stored.cell)
        before, after = as_value(cell, stored.before), as_value(cell, stored.after)
        value = after if stored.is_set else after - before
        return self.shared.signals.stored(Notify(cell, value, stored.is_set, line, True), before)


def _channel(number: int) -> str:
    if number < len(_BARRIERS):
        return _BARRIERS[number][0]
    flag, is_room = divmod(number - len(_BARRIERS), 2)
    return f"{'room' if is_room else 'a tile'} in pipe {flag}"
