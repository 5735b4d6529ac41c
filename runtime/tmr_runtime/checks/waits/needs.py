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
import itertools
import math
from collections.abc import Iterator, Sequence

from tmr_runtime.dispatch.handovers import Await, Cell, Notify

_MOST_SUMS = 256  # beyond that, any value from the least sum to the greatest is taken to be one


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

    def final_values(
        self, made: int, earlier: Sequence[int], later: Sequence[int]
    ) -> Iterator[int]:
        """What the cell can hold once just the notifies ``made`` have been, in some order."""
        last_sets = self._sets & made & ~self.overwritten(made, earlier)
        starts = [(self._events[last].value, made & later[last]) for last in members(last_sets)]
        for value, after in starts or [(self._initial, made)]:
            yield value + sum(n * (adds & after).bit_count() for n, adds in self._adds.items())

    def _reaches(self, wait: Await, start: int, sure: int, live: int) -> bool:
        low = high = start
        choices = []
        for amount, adds in self._adds.items():
            fewest, most = sorted([(adds & sure).bit_count(), (adds & live).bit_count()])
            low += min(amount * fewest, amount * most)
            high += max(amount * fewest, amount * most)
            choices.append((amount, range(fewest, most + 1)))
        if not wait.passes_within(low, high):
            return False
        has_gaps = wait.rejects or wait.comparison == "=="  # or else one of the ends passes
        if not has_gaps or math.prod(len(counts) for _, counts in choices) > _MOST_SUMS:
            return True
        totals = ([amount * count for count in counts] for amount, counts in choices)
        return any(wait.passes(start + sum(each)) for each in itertools.product(*totals))


def middle(events: int) -> int:
    """One that is about half-way from the first to the last."""
    half = ((events & -events).bit_length() + events.bit_length()) // 2
    return (events & (1 << half) - 1).bit_length() - 1


def members(events: int) -> Iterator[int]:
    """The latest first."""
    while events:
        last = events.bit_length() - 1
        yield last
        events ^= 1 << last
