"""Turns a hand-written loop that polls into a wait, by what a probe shows of it.

``host/kernels/probes.h`` explains probes.
"""

from tmr_actors.native.kernel_process import KernelProcess
from tmr_runtime.base.sites import Site
from tmr_runtime.dispatch.handovers import Await, Cell
from tmr_runtime.memory.signals import Signals

_SPIN = 1009  # loads; a prime, so that a loop which only counts will not end just then
_ENDLESS = 2_000_003


class Spins:
    def __init__(self, process: KernelProcess, signals: Signals) -> None:
        self._process, self._signals = process, signals
        self._is_bounded: dict[Site | None, bool] = {}

    def examine(
        self, seat: int, cell: Cell, line: Site | None, seen: dict[Cell, int]
    ) -> tuple[Await | None, bool]:
        """The wait that a poll is, if it is one, and whether that has yet to pass.

        ``seen`` is how far the unit has come in each cell's history, and is kept up to date.
        """
        values = self._signals.history(cell)[seen.get(cell, 0) :]
        count, polls_others = self._process.probe(seat, values, _SPIN)
        if count == len(values):
            if line not in self._is_bounded:
                self._is_bounded[line] = not self._process.probe(seat, values[-1:], _ENDLESS)[0]
            test, value = (None, self._signals.notifies) if polls_others else ("!=", values[-1])
            return Await(cell, test, value, line, self._is_bounded[line]), True
        seen[cell] = seen.get(cell, 0) + count
        if not count:
            return None, False
        if polls_others:
            return Await(cell, None, 0, line), False
        return Await(cell, *self._weakest(cell, values[:count], values[count]), line), False

    def _weakest(self, cell: Cell, rejected: list[int], accepted: int) -> tuple[str, int]:
        """The test that lets most through. A loop on a counter is taken to have a bound."""
        if len(set(rejected)) > 1 or not self._signals.is_flag(cell):
            if accepted > max(rejected):
                return ">", max(rejected)
            if accepted < min(rejected):
                return "<", min(rejected)
        return "!=", rejected[-1]
