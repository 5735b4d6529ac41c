"""Observations: all that a unit of a C++ kernel, or of an async one, was seen to do.

A unit that hands over is observed in parts, which are then joined.

A task is *observed* if each of its units ran to its end. Its touches then replace its declared
regions. Otherwise it has *fallen back*: it keeps those, and answers for what was seen as well.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct, structs

from tmr_runtime.base.gaps import Cause
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import INPUT, Task
from tmr_runtime.dispatch.handovers import Cell, Handover, UnitWait
from tmr_runtime.memory.signals import CannotFollow
from tmr_runtime.record.accesses import ASSUMED, DATA, READ, Access, Mode, Use
from tmr_runtime.regions.elements import lies_within
from tmr_runtime.regions.overlap import covers, overlaps
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.buffer import Buffer


class Touch(Struct, frozen=True, gc=False):
    buffer: Buffer
    region: Region
    mode: Mode
    line: Site | None
    is_cached: bool = False  # a scalar store, which goes through its core's cache
    is_written: bool = False  # what it reads had been written, perhaps by this very unit
    phase: int = 0
    use: Use = DATA
    starts_outside: bool = False  # made by reads whose first elements are in none of the views
    exchanged: int | None = None  # the bits that an atomic exchange stores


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
    touches: Sequence[Touch] = ()
    overruns: Sequence[Overrun] = ()
    fallback: Fallback | None = None
    is_simulated: bool = False  # the kernel compiled only on its __CPU_SIM branch
    opening: Handover | None = None  # the hand-over with which this part began
    goes_on: bool = False  # the unit has not ended
    pending: UnitWait | None = None  # what it must wait for first
    defaults: Sequence[DefaultRead] = ()

    @property
    def bytes_touched(self) -> int | None:
        if self.fallback and self.fallback.kind == "not_run":
            return None
        return sum([touch.region.size * touch.buffer.dtype.itemsize for touch in self.touches])


ByUnit = Mapping[int, Observation]
Parts = dict[int, list[Observation]]  # by unit
_View = tuple[int, Region, bool]  # an argument's number, its region, and whether it is writable


def given_up(cause: CannotFollow) -> Observation:
    """The last part of a unit that falls back at a wait."""
    fallback = Fallback("waits", str(cause), cause.wait.line, cause.cause, cause.tensor)
    return Observation(fallback=fallback, pending=cause.wait)


def joined(parts: Sequence[Observation]) -> Observation:
    """All that one unit did."""
    if len(parts) == 1:
        return parts[0]
    touches = [touch for part in parts for touch in part.touches]
    overruns = [overrun for part in parts for overrun in part.overruns]
    defaults = [read for part in parts for read in part.defaults]
    return structs.replace(parts[-1], touches=touches, overruns=overruns, defaults=defaults)


def is_whole(task: Task, units: ByUnit) -> bool:
    return len(units) == task.units and not any(u.fallback or u.goes_on for u in units.values())


def observed_accesses(task: Task, units: ByUnit) -> list[Access]:
    """A task's touches, unit by unit, each with the argument through which it is made."""
    views: dict[Buffer, list[_View]] = {}
    for number, argument in enumerate(task.args):
        buffer, region = argument.tensor.buffer.in_base(argument.tensor.region)
        views.setdefault(buffer, []).append((number, region, argument.kind is not INPUT))
    found = []
    for unit in sorted(units):
        for touch in units[unit].touches:
            through, is_stray = _argument_of(touch, views.get(touch.buffer, []))
            what = (
                touch.buffer,
                touch.region,
                touch.mode,
                unit,
                touch.use is not ASSUMED,
                touch.line,
            )
            more = is_stray, touch.phase, touch.use, touch.starts_outside, touch.exchanged
            found.append(Access(task, through, *what, touch.is_cached, touch.is_written, *more))
    return found


def _argument_of(touch: Touch, views: list[_View]) -> tuple[int | None, bool]:
    """The argument that comes nearest to allowing it, and whether all together fail to."""
    region, is_read = touch.region, touch.mode is READ
    for number, view, is_writable in views:
        if (is_read or is_writable) and covers(view, region):
            return number, False
    allowed = [view for _, view, is_writable in views if is_read or is_writable]
    ranked = [(not overlaps(view, region), not (is_read or may), n) for n, view, may in views]
    return min(ranked)[2] if ranked else None, not lies_within(region, allowed)
