"""Turns what the kernels' process reports of a unit into an observation."""

import functools
from pathlib import Path

from tmr_actors.kernels.cpp.remote_memory import RemoteMemory
from tmr_actors.native import messages
from tmr_actors.native.child import CORRUPT
from tmr_actors.native.kernel_process import Ended
from tmr_actors.native.messages import Why
from tmr_actors.native.places import Places
from tmr_runtime.base.sites import Site
from tmr_runtime.dispatch.handovers import Cell
from tmr_runtime.record.observations import Fallback, Observation, Overrun, Touch
from tmr_runtime.regions.region import Region, strided

_REASONS = {
    Why.UNKNOWN_TILE: "it reads a value from a tile, and nobody computed that",
    Why.OTHER_CHIP: "it uses the context or the memory of other chips",
    Why.FAR_OUTSIDE: "it goes on outside a tensor",
}


class Reports:
    def __init__(self, memory: RemoteMemory, places: Places) -> None:
        self._memory, self._places = memory, places
        self._lines: list[Site | None] = []  # by the process's number for each place

    def observation(
        self, ran: messages.Ran, library: Path, is_simulated: bool, phase: int
    ) -> Observation:
        """Raises ``Ended`` for a report that makes no sense, as after a wild store."""
        if ran.new_places:
            self._learn(ran.new_places, library)
        buffers, lines = self._memory.buffers, self._lines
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
                )
                for t in ran.touches
            ]
            overruns = [
                Overrun(buffers[o.address], o.first_byte, o.last_byte, o.mode, lines[o.place])
                for o in ran.overruns
            ]
            fallback = self._fallback(ran.stop) if ran.stop else None
        except LookupError:
            raise Ended(CORRUPT) from None
        return Observation(touches, overruns or (), fallback, is_simulated)

    def line(self, pause: messages.Pause) -> Site | None:
        return self._lines[pause.place]

    def cell(self, pause: messages.Pause) -> Cell:
        return Cell(self._memory.buffers[pause.address], pause.offset, pause.size)

    def _learn(self, places: list[messages.Line | int], library: Path) -> None:
        addresses = [place for place in places if isinstance(place, int)]
        inlined = iter(self._places.of_addresses(library, addresses) if addresses else ())
        for place in places:
            if isinstance(place, int):
                self._lines.append(next(iter(next(inlined)), None))
            else:
                self._lines.append(self._places.of_line(place))

    def _fallback(self, stop: messages.Stop) -> Fallback:
        line, instruction = self._lines[stop.place], stop.instruction.decode(errors="replace")
        if stop.why is Why.UNKNOWN_TENSOR:
            element = self._memory.describe(stop.address)
            return Fallback("stopped", f"it reads {element}, which nobody computed", line)
        return Fallback("stopped", _REASONS.get(stop.why) or f"it makes {instruction}", line)


@functools.lru_cache(maxsize=1 << 14)  # so that equal regions share their memory too
def _region(offset: int, form: tuple[int, int, int, int, int]) -> Region:
    copies, step, rows, pitch, length = form
    loops = [*[(copies, step)] * (copies > 1), *[(rows, pitch)] * (rows > 1), (length, 1)]
    return strided(offset, *zip(*loops, strict=True))
