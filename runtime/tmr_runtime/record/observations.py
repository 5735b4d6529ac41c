"""Observations: all that a unit of a C++ kernel was seen to touch.

A task is *observed* if each of its units ran to its end. Its touches then replace its declared
regions. Otherwise it has *fallen back*: it keeps those, and answers for what was seen as well.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import INPUT, Task
from tmr_runtime.record.accesses import READ, Access, Mode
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


class Overrun(Struct, frozen=True, gc=False):
    """The lowest and the highest byte that one line touches beside a buffer, from its start."""

    buffer: Buffer
    first_byte: int
    last_byte: int
    mode: Mode
    line: Site | None


FallbackKind = Literal["not_run", "stopped", "waits"]


class Fallback(Struct, frozen=True, gc=False):
    kind: FallbackKind
    reason: str  # a clause about the kernel, such as "it has no source"
    line: Site | None = None


class Observation(Struct, frozen=True):
    touches: Sequence[Touch] = ()
    overruns: Sequence[Overrun] = ()
    fallback: Fallback | None = None
    is_simulated: bool = False  # the kernel compiled only on its __CPU_SIM branch

    @property
    def bytes_touched(self) -> int | None:
        if self.fallback and self.fallback.kind == "not_run":
            return None
        return sum([touch.region.size * touch.buffer.dtype.itemsize for touch in self.touches])


ByUnit = Mapping[int, Observation]
_View = tuple[int, Region, bool]  # an argument's number, its region, and whether it is writable


def is_whole(task: Task, units: ByUnit) -> bool:
    return len(units) == task.units and not any(unit.fallback for unit in units.values())


def may_wait(units: ByUnit) -> bool:
    """If it does, the order among its units is not known."""
    return any(unit.fallback and unit.fallback.kind == "waits" for unit in units.values())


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
            what = touch.buffer, touch.region, touch.mode, unit, True, touch.line
            found.append(Access(task, through, *what, touch.is_cached, touch.is_written, is_stray))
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
