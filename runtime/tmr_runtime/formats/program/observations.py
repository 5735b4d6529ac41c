"""Turns observations into rows, and back."""

from collections.abc import Callable

from tmr_runtime.base.sites import Site
from tmr_runtime.record import rows
from tmr_runtime.record.accesses import Mode
from tmr_runtime.record.observations import Fallback, Observation, Overrun, Touch
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.buffer import Buffer

_NAMES: tuple[rows.ModeName, ...] = "read", "write", "atomic"  # in the order of Mode


def observation_row(unit: int, seen: Observation) -> rows.ObservationRow:
    overruns = tuple(
        rows.OverrunRow(o.buffer.key, _NAMES[o.mode], o.first_byte, o.last_byte, _text(o.line))
        for o in seen.overruns
    )
    stop = seen.fallback
    fallback = rows.FallbackRow(stop.kind, stop.reason, _text(stop.line)) if stop else None
    touches = tuple(map(_touch_row, seen.touches))
    return rows.ObservationRow(unit, touches, overruns, fallback, seen.is_simulated)


def observation_from(
    row: rows.ObservationRow,
    buffer_of: Callable[[str], Buffer],
    region_of: Callable[[Buffer, rows.View], Region],
) -> Observation:
    touches = []
    for touch in row.touches:
        buffer, region = (given := buffer_of(touch.tensor)).in_base(region_of(given, touch))
        how = Mode[touch.mode.upper()], _site(touch.line), touch.cached, touch.written
        touches += [Touch(buffer, region, *how)] * (not region.is_empty)
    overruns = [
        Overrun(buffer_of(o.tensor), o.first_byte, o.last_byte, Mode[o.mode.upper()], _site(o.line))
        for o in row.overruns
    ]
    stop = row.fallback
    fallback = Fallback(stop.kind, stop.reason, _site(stop.line)) if stop else None
    return Observation(touches, overruns, fallback, row.simulated)


def _touch_row(touch: Touch) -> rows.TouchRow:
    offset, shape, strides, _ = touch.region
    how = _NAMES[touch.mode], _text(touch.line), touch.is_cached, touch.is_written
    return rows.TouchRow(touch.buffer.key, *how, offset=offset, shape=shape, strides=strides)


def _text(site: Site | None) -> str | None:
    return None if site is None else str(site)


def _site(text: str | None) -> Site | None:
    return None if text is None else Site(text)
