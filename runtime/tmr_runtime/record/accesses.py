"""Accesses, and the observations in which they come. An access is one region that a call touches.

An access is *declared* if it comes from an argument's view or footprint, and *observed* if a kernel
was seen to make it. Of a NumPy kernel only writes can be observed; of a C++ kernel, all can.
Whoever sees an access makes its record, and that same record goes to the log and to every check.

A unit that hands over is observed in parts, which are then joined.

A task is *observed* if each of its units ran to its end. Its accesses then replace its declared
regions. Otherwise it has *fallen back*: it keeps those, and answers for what was seen as well.
"""

import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct, structs

from tmr_runtime.base.errors import Cause
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import INPUT, NO_DEP, Accessor, Kind, Task
from tmr_runtime.dispatch.handovers import Cell, Handover, UnitWait
from tmr_runtime.memory.signals import CannotFollow
from tmr_runtime.memory.unknowns import Escape
from tmr_runtime.memory.write_buffer import WriteBuffer
from tmr_runtime.record.faults import Fault
from tmr_runtime.regions.elements import Runs, lies_within
from tmr_runtime.regions.region import Region, covers, overlaps, span
from tmr_runtime.tensors.tensor import Buffer, Tensor


class Mode(enum.IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2


READ, WRITE, ATOMIC = Mode


class Use(enum.IntEnum):
    DATA = 0
    SIGNAL = 1  # a wait or a notify. Two of these never conflict.
    SLOT = 2  # a pipe's own transfer
    ASSUMED = 3  # a read by an async kernel, which cannot be seen
    UNFOLLOWED = 4  # a volatile one, by a line that has had all its tries at being a hand-over


DATA, SIGNAL, SLOT, ASSUMED, UNFOLLOWED = Use


class Access(Struct, frozen=True, gc=False):
    call: Task | Accessor
    argument: int | None  # None for an accessor, an operand, and a tensor that is no argument
    buffer: Buffer
    region: Region
    mode: Mode
    unit: int | None = None  # None for the task as a whole
    observed: bool = False
    line: Site | None = None  # within the kernel, where its runner can tell
    is_stray: bool = False  # the task's arguments do not allow it
    phase: int = 0  # how many hand-overs its unit had made
    use: Use = DATA
    is_cached: bool = False  # a scalar store, which goes through its core's cache
    is_written: bool = False  # what it reads had been written, perhaps by this very unit
    starts_outside: bool = False  # made by reads whose first elements are in none of the views
    exchanged: int | None = None  # the bits that an atomic exchange stores
    trace: int = 0  # a read of unwritten memory matters only if this has an ``Escape``
    is_late: bool = False  # it repeats one of an earlier phase, which had not landed by then
    is_direct: bool = False  # a tile store or an st_dev, which passes its core's cache by
    is_async: bool = False  # one side of an asynchronous copy
    cached_in: int | None = None  # it repeats a scalar load, whose line that earlier phase cached
    runs: Runs | None = None  # of a scattered write, the only parts of ``region`` that it changes

    def but(self, **changes: Any) -> "Access":
        return structs.replace(self, **changes)

    def parts(self) -> Iterator["Access"]:
        """Itself, or one for each region of its ``runs``."""
        if self.runs is None:
            return iter([self])
        return (self.but(region=region, runs=None) for region in self.runs)

    @property
    def kind(self) -> Kind | None:
        if isinstance(self.call, Accessor) or self.argument is None:
            return None
        return self.call.args[self.argument].kind

    @property
    def tensor(self) -> Tensor:
        """The view through which it is made."""
        if isinstance(self.call, Accessor):
            return self.call.tensor
        if self.argument is not None:
            return self.call.args[self.argument].tensor
        if self.is_operand and self.call.predicate:
            return self.call.predicate.tensor
        return Tensor(self.buffer, self.region)

    @property
    def is_operand(self) -> bool:
        return self.argument is None and isinstance(self.call, Task) and not self.observed

    @property
    def is_exact(self) -> bool:
        """Whether it surely happens, rather than being only allowed by an argument."""
        return self.observed or self.argument is None

    @property
    def verb(self) -> str:
        return "read" if self.mode is Mode.READ else "write"

    @property
    def what(self) -> str:
        return self.buffer.describe(self.region)

    @property
    def who(self) -> str:
        if isinstance(self.call, Accessor):
            return "the orchestration"
        return f"the predicate of {self.call}" if self.is_operand else str(self.call)

    @property
    def who_exactly(self) -> str:
        """With its block and lane, if the task has several."""
        if isinstance(self.call, Task) and self.unit is not None and self.call.units > 1:
            return f"{self.call.describe_unit(self.unit)} of {self.call}"
        return self.who

    @property
    def is_repeat(self) -> bool:
        return self.is_late or self.cached_in is not None

    @property
    def name(self) -> str:
        """Of its tensor."""
        return self.buffer.name_of(self.region)

    def in_base(self) -> "Access":
        if not self.buffer.base:
            return self
        buffer, region = self.buffer.in_base(self.region)
        return self.but(buffer=buffer, region=region)

    def place(self) -> tuple[object, Region]:
        """Its storage and its region there. Arrays that share memory are compared in bytes."""
        return self.buffer.place(self.region)


def declared_accesses(task: Task) -> list[Access]:
    """What a task's arguments say that its kernels touch."""
    found = []
    for number, argument in enumerate(task.args):
        kind, tensor = argument.kind, argument.tensor
        if argument.atomic and kind is not INPUT:
            mode = ATOMIC
        else:
            mode = READ if kind is INPUT or kind is NO_DEP else WRITE
        for region in (tensor.region,) if argument.touches is None else argument.touches:
            if region.end != region.offset:
                found.append(Access(task, number, tensor.buffer, region, mode))
    return found


def seen_writes(task: Task, unit: int, writes: WriteBuffer) -> list[Access]:
    """What a NumPy unit changed, on each argument whose declaration does not tell it all."""
    found = []
    for number in writes.changed:
        argument = task.args[number]
        if task.units > 1 or argument.kind in (INPUT, NO_DEP) or argument.touches is not None:
            buffer, view = argument.tensor.buffer, argument.tensor.region
            write = Access(
                task, number, buffer, view, WRITE, unit, True, None, argument.kind is INPUT
            )
            if isinstance(changed := writes.regions(number), Runs):
                start, end = int(changed.starts[0]), int(changed.ends[-1])
                found.append(write.but(region=span(start, end - start), runs=changed))
            else:
                found += [write.but(region=region) for region in changed]
    return found


class Views:
    """A task's arguments, among which a kernel's accesses find the one that they go through."""

    def __init__(self, task: Task) -> None:
        self.task = task
        # By buffer: an argument's number, its region, and whether it is writable.
        self._views: dict[Buffer, list[tuple[int, Region, bool]]] = {}
        for number, argument in enumerate(task.args):
            buffer, region = argument.tensor.buffer.in_base(argument.tensor.region)
            self._views.setdefault(buffer, []).append((number, region, argument.kind is not INPUT))

    def access(
        self,
        unit: int,
        buffer: Buffer,
        region: Region,
        mode: Mode,
        line: Site | None,
        phase: int,
        use: Use = DATA,
        *marks: Any,
    ) -> Access:
        """``marks`` are the fields of an ``Access`` that follow its ``use``."""
        argument, is_stray = self._argument_of(buffer, region, mode is READ)
        what = self.task, argument, buffer, region, mode, unit, use is not ASSUMED
        return Access(*what, line, is_stray, phase, use, *marks)

    def _argument_of(
        self, buffer: Buffer, region: Region, is_read: bool
    ) -> tuple[int | None, bool]:
        """The argument that comes nearest to allowing it, and whether all together fail to."""
        views = self._views.get(buffer, ())
        for number, view, is_writable in views:
            if (is_read or is_writable) and covers(view, region):
                return number, False
        if buffer.window and not buffer.window.is_context:  # all of which is open to every task
            return None, False
        allowed = [view for _, view, is_writable in views if is_read or is_writable]
        ranked = [(not overlaps(view, region), not (is_read or may), n) for n, view, may in views]
        return min(ranked)[2] if ranked else None, not lies_within(region, allowed)


class DefaultRead(Struct, frozen=True, gc=False):
    """A scalar or an index that is zero only because ``tensor`` was given no values."""

    tensor: str
    line: Site | None
    cell: Cell | None = None  # of a volatile load, which may be a wait


class Overrun(Struct, frozen=True, gc=False):
    """The lowest and the highest byte that one line touches beside a buffer, from its start."""

    buffer: Buffer
    first_byte: int
    last_byte: int
    mode: Mode
    line: Site | None


FallbackKind = Literal["not_run", "stopped", "waits"]
# The others make no gap: the user has chosen the first two, and a finding reports the last two.
FallbackCause = Cause | Literal["no_source", "unknown_input", "not_registered", "no_argument"]


class Fallback(Struct, frozen=True, gc=False):
    kind: FallbackKind
    reason: str  # a clause about the kernel, such as "it has no source"
    line: Site | None = None
    cause: FallbackCause = "stopped"
    tensor: str | None = None  # whose values it lacked


NO_SOURCE = Fallback("not_run", "it has no source", cause="no_source")
UNKNOWN_INPUT = Fallback("not_run", "its input is unknown", cause="unknown_input")  # a NumPy kernel


class Observation(Struct, frozen=True):
    accesses: Sequence[Access] = ()
    overruns: Sequence[Overrun] = ()
    fallback: Fallback | None = None
    is_simulated: bool = False  # the kernel compiled only on its __CPU_SIM branch
    opening: Handover | None = None  # the hand-over with which this part began
    goes_on: bool = False  # the unit has not ended
    pending: UnitWait | None = None  # what it must wait for first
    defaults: Sequence[DefaultRead] = ()
    escapes: Sequence[Escape] = ()
    faults: Sequence[Fault] = ()
    dirty: Sequence[Access] = ()  # scalar stores that were never written back
    conditions: int = 0  # its kernel has returned with so many, so the next parts need no core

    @property
    def bytes_touched(self) -> int | None:
        if self.fallback and self.fallback.kind == "not_run":
            return None
        return sum(
            [a.region.size * a.buffer.dtype.itemsize for a in self.accesses if not a.is_repeat]
        )


ByUnit = Mapping[int, Observation]
Parts = dict[int, list[Observation]]  # by unit


def given_up(cause: CannotFollow) -> Observation:
    """The last part of a unit that falls back at a wait."""
    fallback = Fallback("waits", str(cause), cause.wait.line, cause.cause, cause.tensor)
    return Observation(fallback=fallback, pending=cause.wait)


def joined(parts: Sequence[Observation]) -> Observation:
    """All that one unit did."""
    if len(parts) == 1:
        return parts[0]
    lists = {
        name: [item for part in parts for item in getattr(part, name)]
        for name in ("accesses", "overruns", "defaults", "escapes", "faults", "dirty")
    }
    return structs.replace(parts[-1], **lists)


def is_whole(task: Task, units: ByUnit) -> bool:
    return len(units) == task.units and not any(u.fallback or u.goes_on for u in units.values())
