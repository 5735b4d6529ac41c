"""Turns what the kernels' process reports of a unit into an observation."""

import functools
from collections.abc import Iterator
from pathlib import Path

from tmr_actors.native import messages
from tmr_actors.native.addresses import Addresses
from tmr_actors.native.child import CORRUPT
from tmr_actors.native.kernel_process import Ended
from tmr_actors.native.messages import Why
from tmr_actors.native.places import Places
from tmr_runtime.base.sites import Site
from tmr_runtime.dispatch.handovers import Cell
from tmr_runtime.memory.unknowns import Unknowns
from tmr_runtime.record.observations import (
    DefaultRead,
    Fallback,
    FallbackCause,
    Observation,
    Overrun,
    Touch,
)
from tmr_runtime.regions.region import Region, span, strided

_UNSEEN = "code that cannot be followed, such as a library function,"
_REASONS: dict[Why, tuple[FallbackCause, str]] = {
    Why.UNKNOWN_TENSOR: ("unknown_value", "it reads {element}, which nobody computed"),
    Why.UNKNOWN_TILE: ("unknown_value", "it reads a value from a tile, and nobody computed that"),
    Why.OTHER_CHIP: (
        "other_chip",
        "it uses the context, the workspace or the memory of other chips",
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

    def observation(
        self, ran: messages.Ran, library: Path, is_simulated: bool, phase: int
    ) -> Observation:
        """Raises ``Ended`` for a report that makes no sense, as after a wild store."""
        if ran.new_places:
            self._learn(ran.new_places, library)
        buffers, lines = self._addresses.buffers, self._lines
        try:
            touches = [
                Touch(
                    buffers[t.address],
                    _region(t.offset, t.form),
                    t.mode,
                    lines[t.place],
                    t.is_cached,
                    t.is_written,
                    phase,
                    t.use,
                    t.starts_outside,
                    t.exchanged,
                )
                for t in ran.touches
            ]
            overruns = [
                Overrun(buffers[o.address], o.first_byte, o.last_byte, o.mode, lines[o.place])
                for o in ran.overruns
            ]
            fallback = self._fallback(ran.stop, library) if ran.stop else None
            defaults = list(self._defaults(ran.stand_ins)) if ran.stand_ins else ()
        except LookupError:
            raise Ended(CORRUPT) from None
        return Observation(touches, overruns or (), fallback, is_simulated, defaults=defaults)

    def line(self, pause: messages.Pause) -> Site | None:
        return self._lines[pause.place]

    def cell(self, pause: messages.Pause) -> Cell:
        return Cell(self._addresses.buffers[pause.address], pause.offset, pause.size)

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
            if tensor := self._unknowns.use(use.flag):
                place = self._addresses.holding(use.cell) if use.cell else None
                cell = Cell(*place, 1) if place else None
                yield DefaultRead(tensor, self._lines[use.place], cell)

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
    loops = [*[(copies, step)] * (copies > 1), *[(rows, pitch)] * (rows > 1), (length, 1)]
    return strided(offset, *zip(*loops, strict=True))
