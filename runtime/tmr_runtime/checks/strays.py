"""Finds what kernels touch without declaring it: outside their views, or beside a tensor."""

import functools

from tmr_runtime.base.wording import at, many
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side, origin_of
from tmr_runtime.findings.rules import Severity
from tmr_runtime.fixes.races import declaring_fix, declaring_root, is_inside_input
from tmr_runtime.record.accesses import READ, Access, Overrun
from tmr_runtime.regions.region import overlaps, whole


class StrayCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if isinstance(call, Accessor):
            return
        units = self.recording.observations.get(call.id, {})
        if not units and call.id not in self.recording.seen_writes:
            return
        origin, counted = origin_of(call), set()
        strays = [access for access in accesses if access.is_stray]
        overhanging = _overhanging(call, accesses) if strays else set()
        for access in strays:
            kind = f"undeclared_{access.verb}"
            is_overhang = access.mode is READ and _reader(access) in overhanging
            severity: Severity = "warning" if is_overhang else "error"
            key = self.groups.key(kind, origin, origin, access.argument, severity)
            example = functools.partial(_undeclared, access, severity)
            self.groups.add_many(key, key not in counted, example)
            self.groups.pairs[key].add(call.name, call.name)
            counted.add(key)
        for unit in sorted(units):
            for overrun in units[unit].overruns:
                self.groups.add(_out_of_bounds(call, unit, overrun))


def _reader(read: Access) -> tuple[object, ...]:
    """One read may have been recorded in several pieces, which all have this in common."""
    return read.unit, read.line, read.buffer, read.starts_outside


def _overhanging(task: Task, accesses: list[Access]) -> set[tuple[object, ...]]:
    """The readers of which some element lies inside a view."""
    views = [argument.tensor.buffer.in_base(argument.tensor.region) for argument in task.args]
    inside: set[tuple[object, ...]] = set()
    for read in accesses:
        is_new = read.mode is READ and read.observed and _reader(read) not in inside
        if is_new and any(b is read.buffer and overlaps(view, read.region) for b, view in views):
            inside.add(_reader(read))
    return inside


def _undeclared(stray: Access, severity: Severity) -> Finding:
    if is_inside_input(stray):
        cause, where = "input", "which it takes as an INPUT"
    elif stray.argument is None:
        cause, where = "outside_views", "and that tensor is none of its arguments"
    elif stray.mode is READ and severity == "error":
        cause, where = "outside_views", f"none of which is in its view, {stray.tensor}"
    else:
        cause, where = "outside_views", f"which goes outside its view, {stray.tensor}"
    claim = "nothing" if stray.argument is None else str(stray.tensor)
    return Finding(
        kind=f"undeclared_{stray.verb}",
        severity=severity,
        summary=f"{stray.who_exactly} {stray.verb}s {stray.what}, {where}",
        tensor=stray.buffer.name,
        first=Side.of(stray.but(line=None), "claim", claim),
        second=Side.of(stray),
        cause=cause,
        why=f"edges come only from arguments, so nothing orders this {stray.verb} by itself",
        fix=declaring_fix(stray)
        + (", unless the values are never used" if severity == "warning" else ""),
        root=declaring_root(stray),
    )


def _out_of_bounds(task: Task, unit: int, overrun: Overrun) -> Finding:
    buffer = overrun.buffer
    size = buffer.size * buffer.dtype.itemsize
    numbers = (
        n for n, a in enumerate(task.args) if buffer in (a.tensor.buffer, a.tensor.buffer.base)
    )
    access = Access(
        task, next(numbers, None), buffer, whole(buffer.shape), overrun.mode, unit, True
    )
    what = f"bytes {overrun.first_byte:,} to {overrun.last_byte:,} of {buffer.name}"
    is_padding = (
        bool(buffer.owner) and 0 <= overrun.first_byte <= overrun.last_byte < buffer.padded_bytes
    )
    return Finding(
        kind="out_of_bounds",
        severity="warning" if is_padding else "error",
        summary=f"{access.who_exactly} {access.verb}s {what}, which has {many(size, 'byte')}",
        tensor=buffer.name,
        first=Side.of(access, "claim"),
        second=Side.of(access.but(line=overrun.line), region=what),
        cause="padding" if is_padding else "beside_tensor",
        why="only the padding of a new output, to 1,024 bytes, makes that harmless"
        if is_padding
        else "on the device, that memory belongs to something else",
        fix=f"keep the extent and the offset{at(overrun.line)} within {buffer.name}, or enlarge it",
    )
