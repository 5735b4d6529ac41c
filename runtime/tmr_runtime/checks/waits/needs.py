"""Works out which notifies each wait *needs*: those without which it could not have passed.

Only those order anything. One that merely came first in this run might come later in another.

A notify that is missing takes with it all that needs it, so the answer for one wait depends on the
answers for the others. We begin by supposing that each wait needs every notify that came before it
in the run, and drop each that it can do without, until nothing more can be dropped. What is left
holds under every schedule: at the first moment that one was broken, all the others would still
hold, and then the wait could not pass.

An *event* is a notify or a wait, and a set of events is the bits of an int, in the run's order.
"""

import collections
from collections.abc import Iterator, Sequence

from tmr_runtime.calls.call import COMPARISONS
from tmr_runtime.dispatch.handovers import Await, Cell, Notify


class Notifies:
    """Those of one epoch of a cell, and the values that some of them can give it."""

    def __init__(self, cell: Cell, events: Sequence[Notify | Await]) -> None:
        self._initial, self._events = cell.initial, events
        self.all = self._sets = 0
        self._adds = collections.defaultdict[int, int](int)  # by amount

    def add(self, event: int, notify: Notify) -> None:
        self.all |= 1 << event
        if notify.is_set:
            self._sets |= 1 << event
        else:
            self._adds[notify.value] |= 1 << event

    def overwritten(self, before: int, earlier: Sequence[int]) -> int:
        """The events that surely came before some set in ``before``."""
        dead, sets = 0, self._sets & before
        while sets:
            last = sets.bit_length() - 1
            dead |= earlier[last]
            sets &= ~(dead | 1 << last)
        return dead

    def can_end(self, wait: Await, before: int, live: int, later: Sequence[int]) -> bool:
        """Whether ``wait`` might pass, given all of ``before`` and any others of ``live``."""
        if not self._sets & before and self._reaches(wait, self._initial, before & live, live):
            return True
        return any(
            self._reaches(wait, self._events[start].value, before & later[start], live)
            for start in members(self._sets & live)
        )

    def _reaches(self, wait: Await, start: int, sure: int, live: int) -> bool:
        low = high = start
        for amount, adds in self._adds.items():
            fewest, most = (adds & sure).bit_count(), (adds & live).bit_count()
            low += min(amount * fewest, amount * most)
            high += max(amount * fewest, amount * most)
        passes = COMPARISONS[wait.comparison or "!="]
        return any(passes(v, wait.value) for v in (low, high, min(max(wait.value, low), high)))


def members(events: int) -> Iterator[int]:
    """The latest first."""
    while events:
        last = events.bit_length() - 1
        yield last
        events ^= 1 << last
