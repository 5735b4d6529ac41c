"""Turns observations into rows, and back."""

import collections
from collections.abc import Callable, Sequence

from tmr_runtime.base.sites import Site
from tmr_runtime.dispatch.handovers import ABSENT
from tmr_runtime.formats.program.handovers import cell_from, cell_row, handover_from, handover_row
from tmr_runtime.record import rows
from tmr_runtime.record.accesses import Mode, Use
from tmr_runtime.record.observations import (
    NO_SOURCE,
    UNKNOWN_INPUT,
    DefaultRead,
    Fallback,
    Observation,
    Overrun,
    Parts,
    Touch,
)
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.buffer import Buffer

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
    touches = tuple(map(_touch_row, seen.touches))
    opening, pending = seen.opening, seen.pending
    onward = handover_row(opening), seen.goes_on, handover_row(pending), defaults
    return rows.ObservationRow(unit, touches, overruns, fallback, seen.is_simulated, *onward)


def parts_from(
    observed: Sequence[rows.ObservationRow],
    units: int,
    buffer_of: Callable[[str], Buffer],
    region_of: Callable[[Buffer, rows.View], Region],
) -> Parts:
    """Raises ``ValueError`` for rows that no run of a task with so many units can give."""
    parts: Parts = {}
    phases = collections.Counter[int]()
    for row in observed:
        earlier = parts.setdefault(row.unit, [])
        if row.unit >= units or (earlier and not earlier[-1].goes_on):
            rule = f"names each unit at most once, from 0 to {units - 1}, unless that `goes_on`"
            raise ValueError(f"`observed` {rule}")
        if row.opening and not earlier:
            raise ValueError("a unit's first observation has no `opening`")
        phases[row.unit] += row.opening is not None
        if any(touch.phase > phases[row.unit] for touch in row.touches):
            raise ValueError(
                "a touch's `phase` is at most the number of its unit's openings so far"
            )
        for wait in row.opening, row.pending:
            peers = wait.peers if isinstance(wait, rows.ReceiveRow) else ()
            if not all(ABSENT <= peer < units for peer in peers):
                raise ValueError(f"`peers` are units, from 0 to {units - 1}")
        earlier.append(_observation(row, buffer_of, region_of))
    return parts


def _observation(
    row: rows.ObservationRow,
    buffer_of: Callable[[str], Buffer],
    region_of: Callable[[Buffer, rows.View], Region],
) -> Observation:
    touches = []
    for touch in row.touches:
        buffer, region = (given := buffer_of(touch.tensor)).in_base(region_of(given, touch))
        how = Mode[touch.mode.upper()], _site(touch.line), touch.cached, touch.written
        when = touch.phase, Use[touch.use.upper()], touch.starts_outside, touch.exchanged
        touches += [Touch(buffer, region, *how, *when)] * (not region.is_empty)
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
    onward = opening, row.goes_on, pending, defaults
    return Observation(touches, overruns, fallback, row.simulated, *onward)


def _fallback_row(stop: Fallback) -> rows.FallbackRow:
    return rows.FallbackRow(stop.kind, stop.reason, _text(stop.line), stop.cause, stop.tensor)


def _fallback(row: rows.FallbackRow) -> Fallback:
    """A row with no cause tells by its reason whether the user chose not to run the kernel."""
    chosen = {each.reason: each.cause for each in (NO_SOURCE, UNKNOWN_INPUT)}
    cause = row.cause or chosen.get(row.reason, "stopped")
    return Fallback(row.kind, row.reason, _site(row.line), cause, row.tensor)


def _touch_row(touch: Touch) -> rows.TouchRow:
    offset, shape, strides, _ = touch.region
    how = _NAMES[touch.mode], _text(touch.line), touch.is_cached, touch.is_written
    when = touch.phase, _USES[touch.use], touch.starts_outside, touch.exchanged
    return rows.TouchRow(touch.buffer.key, *how, *when, offset=offset, shape=shape, strides=strides)


def _text(site: Site | None) -> str | None:
    return None if site is None else str(site)


def _site(text: str | None) -> Site | None:
    return None if text is None else Site(text)
