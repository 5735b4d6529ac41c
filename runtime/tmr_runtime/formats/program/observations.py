"""Turns observations into rows, and back."""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import handovers
from tmr_runtime.memory.unknowns import Escape
from tmr_runtime.record import rows
from tmr_runtime.record.accesses import (
    NO_SOURCE,
    UNKNOWN_INPUT,
    Access,
    DefaultRead,
    Fallback,
    Mode,
    Observation,
    Overrun,
    Parts,
    Use,
    Views,
)
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.tensor import Buffer

_NAMES: tuple[rows.ModeName, ...] = "read", "write", "atomic"  # in the order of Mode
_USES: tuple[rows.UseName, ...] = "data", "signal", "slot", "assumed", "unfollowed"


def observation_row(unit: int, seen: Observation) -> rows.ObservationRow:
    overruns = tuple(
        rows.OverrunRow(o.buffer.key, _NAMES[o.mode], o.first_byte, o.last_byte, _text(o.line))
        for o in seen.overruns
    )
    fallback = _fallback_row(seen.fallback) if seen.fallback else None
    defaults = tuple(
        rows.DefaultReadRow(read.tensor, _text(read.line), read.cell and cell_row(read.cell))
        for read in seen.defaults
    )
    touches = tuple(map(_touch_row, seen.accesses))
    opening, pending = seen.opening, seen.pending
    escapes = tuple(
        rows.EscapeRow(e.trace, e.where, _text(e.line), e.is_doubtful) for e in seen.escapes
    )
    onward = handover_row(opening), seen.goes_on, handover_row(pending), defaults, escapes
    inside = tuple(f.with_lines(str) for f in seen.faults), tuple(map(_touch_row, seen.dirty))
    head = unit, touches, overruns, fallback, seen.is_simulated
    return rows.ObservationRow(*head, *onward, *inside, seen.conditions)


def parts_from(
    observed: Sequence[rows.ObservationRow],
    task: Task,
    buffer_of: Callable[[str], Buffer],
    region_of: Callable[[Buffer, rows.View], Region],
) -> Parts:
    """Raises ``ValueError`` for rows that no run of this task can give."""
    parts: Parts = {}
    units, views = task.units, Views(task)
    phases = collections.Counter[int]()
    for row in observed:
        earlier = parts.setdefault(row.unit, [])
        if row.unit >= units or (earlier and not earlier[-1].goes_on):
            rule = f"names each unit at most once, from 0 to {units - 1}, unless that `goes_on`"
            raise ValueError(f"`observed` {rule}")
        if row.conditions and (not row.goes_on or any(part.conditions for part in earlier)):
            raise ValueError("a unit has `conditions` at most once, in a part that `goes_on`")
        if row.opening and not earlier:
            raise ValueError("a unit's first observation has no `opening`")
        phases[row.unit] += row.opening is not None
        if any(
            max(touch.phase, touch.cached_in or 0) > phases[row.unit]
            for touch in row.touches + row.dirty
        ):
            raise ValueError(
                "a touch's `phase` is at most the number of its unit's openings so far"
            )
        for wait in row.opening, row.pending:
            peers = wait.peers if isinstance(wait, rows.ReceiveRow) else ()
            if not all(handovers.ABSENT <= peer < units for peer in peers):
                raise ValueError(f"`peers` are units, from 0 to {units - 1}")
        earlier.append(_observation(row, views, buffer_of, region_of))
    return parts


def _observation(
    row: rows.ObservationRow,
    views: Views,
    buffer_of: Callable[[str], Buffer],
    region_of: Callable[[Buffer, rows.View], Region],
) -> Observation:
    def accesses_of(touches: Sequence[rows.TouchRow]) -> Iterator[Access]:
        for t in touches:
            buffer, region = (given := buffer_of(t.tensor)).in_base(region_of(given, t))
            how = Mode[t.mode.upper()], _site(t.line), t.phase, Use[t.use.upper()]
            marks = t.cached, t.written, t.starts_outside, t.exchanged, t.trace, t.late, t.direct
            if not region.is_empty:
                yield views.access(
                    row.unit, buffer, region, *how, *marks, t.asynchronous, t.cached_in
                )

    overruns = [
        Overrun(buffer_of(o.tensor), o.first_byte, o.last_byte, Mode[o.mode.upper()], _site(o.line))
        for o in row.overruns
    ]
    fallback = _fallback(row.fallback) if row.fallback else None
    defaults = [
        DefaultRead(r.tensor, _site(r.line), cell_from(r.cell, buffer_of) if r.cell else None)
        for r in row.defaults
    ]
    opening, pending = (
        handover_from(r, buffer_of) if r else None for r in (row.opening, row.pending)
    )
    escapes = [Escape(e.trace, e.where, _site(e.line), e.doubtful) for e in row.escapes]
    faults, dirty = [f.with_lines(Site) for f in row.faults], list(accesses_of(row.dirty))
    onward = opening, row.goes_on, pending, defaults, escapes, faults, dirty, row.conditions
    return Observation(list(accesses_of(row.touches)), overruns, fallback, row.simulated, *onward)


def _fallback_row(stop: Fallback) -> rows.FallbackRow:
    return rows.FallbackRow(stop.kind, stop.reason, _text(stop.line), stop.cause, stop.tensor)


def _fallback(row: rows.FallbackRow) -> Fallback:
    """A row with no cause tells by its reason whether the user chose not to run the kernel."""
    chosen = {each.reason: each.cause for each in (NO_SOURCE, UNKNOWN_INPUT)}
    cause = row.cause or chosen.get(row.reason, "stopped")
    return Fallback(row.kind, row.reason, _site(row.line), cause, row.tensor)


def _touch_row(touch: Access) -> rows.TouchRow:
    offset, shape, strides, _ = touch.region
    how = _NAMES[touch.mode], _text(touch.line), touch.is_cached, touch.is_written
    when = touch.phase, _USES[touch.use]
    marks: Any = touch.starts_outside, touch.exchanged, touch.trace, touch.is_late, touch.is_direct
    marks += touch.is_async, touch.cached_in
    view: Any = {"offset": offset, "shape": shape, "strides": strides}
    return rows.TouchRow(touch.buffer.key, *how, *when, *marks, **view)


def _text(site: Site | None) -> str | None:
    return None if site is None else str(site)


def _site(text: str | None) -> Site | None:
    return None if text is None else Site(text)


def handover_row(made: handovers.Handover | None) -> Any:
    if made is None:
        return None
    line = made.line and str(made.line)
    if isinstance(made, handovers.Send):
        return rows.SendRow(made.channel, line=line)
    if isinstance(made, handovers.Receive):
        return rows.ReceiveRow(made.channel, made.peers, made.count, made.optional, line=line)
    cell = cell_row(made.cell)
    if isinstance(made, handovers.Notify):
        return rows.NotifyRow(cell, made.value, made.is_set, made.is_implied, line=line)
    if isinstance(made, handovers.Await):
        test: Any = made.comparison, made.value, made.bound.name.lower(), made.rejects
        more: Any = tuple(map(cell_row, made.others)), made.is_ticket, made.is_deferred
        return rows.AwaitRow(cell, *test, *more, line=line)
    return rows.OtherChipRow(cell, line=line)


def handover_from(row: rows.HandoverRow, buffer_of: Callable[[str], Buffer]) -> Any:
    """Raises ``ValueError`` for a cell that lies outside its tensor."""
    line = None if row.line is None else Site(row.line)
    if isinstance(row, rows.SendRow):
        return handovers.Send(row.channel, line)
    if isinstance(row, rows.ReceiveRow):
        return handovers.Receive(row.channel, row.peers, row.count, line, row.optional)
    cell = cell_from(row.cell, buffer_of)
    if isinstance(row, rows.NotifyRow):
        return handovers.Notify(cell, row.value, row.sets, line, row.implied)
    if isinstance(row, rows.AwaitRow):
        others = tuple(cell_from(other, buffer_of) for other in row.others)
        bound = handovers.Bound[row.bound.upper()]
        test = row.comparison, row.value, line, bound, row.rejects
        return handovers.Await(cell, *test, others, row.ticket, row.deferred)
    return handovers.FromOtherChip(cell, line)


def cell_row(cell: Any) -> rows.CellRow:
    return rows.CellRow(cell.buffer.key, *cell[1:])


def cell_from(row: rows.CellRow, buffer_of: Callable[[str], Buffer]) -> handovers.Cell:
    cell = handovers.Cell(buffer_of(row.tensor), row.byte_offset, row.width, row.epoch, row.initial)
    if cell.region.end > cell.buffer.size:
        raise ValueError(f"a cell at byte {cell.offset} lies outside {row.tensor}")
    return cell
