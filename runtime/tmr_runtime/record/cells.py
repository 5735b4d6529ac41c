"""Which elements are signal cells, and so which accesses are no races among themselves."""

import collections

from tmr_runtime.dispatch.handovers import Await, Bound, Cell, Handover, Notify, OnCell
from tmr_runtime.record.accesses import ASSUMED, DATA, READ, SIGNAL, UNFOLLOWED, Access
from tmr_runtime.record.observations import Observation
from tmr_runtime.regions.elements import lies_within
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.tensors.buffer import Buffer


class SignalCells:
    """A cell counts if some unit waited for it, or notified it in so many words."""

    def __init__(self) -> None:
        self._cells = collections.defaultdict[Buffer, RegionIndex[None]](RegionIndex)

    def __bool__(self) -> bool:
        return bool(self._cells)

    def follow(self, part: Observation) -> None:
        self._add(part.opening)
        # A long loop lets others run first, though it may turn out to be no wait.
        if not (isinstance(part.pending, Await) and part.pending.bound is Bound.NEAR):
            self._add(part.pending)

    def _add(self, handover: Handover | None) -> None:
        is_implied = isinstance(handover, Notify) and handover.is_implied
        if isinstance(handover, OnCell) and not is_implied:
            for cell in handover.cell, *(handover.others if isinstance(handover, Await) else ()):
                self._cells[cell.buffer].add(cell.region, None)

    def holds(self, cell: Cell) -> bool:
        index = self._cells.get(cell.buffer)
        return lies_within(cell.region, [c for c, _ in index.near(cell.region)] if index else [])

    def classify(self, access: Access, may_signal: bool) -> Access:
        """Settle whether an access is to a signal.

        A volatile one is only if it touches nothing but cells. One that was not seen is if it
        holds a cell, provided that its task ``may_signal`` in ways that were not seen either.
        """
        if access.use is UNFOLLOWED and access.mode is READ:
            access = access._replace(use=SIGNAL)
        is_unseen = access.use is ASSUMED or (may_signal and not access.is_exact)
        if access.use is not SIGNAL and not is_unseen:
            return access
        index = self._cells.get(access.buffer)
        cells = [cell for cell, _ in index.near(access.region)] if index else []
        if not is_unseen:
            return access if lies_within(access.region, cells) else access._replace(use=DATA)
        holds_one = any(overlaps(cell, access.region) for cell in cells)
        is_integer = access.buffer.dtype.kind in "iu"
        return access._replace(use=SIGNAL) if holds_one and is_integer else access
