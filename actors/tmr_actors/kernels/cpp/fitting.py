"""Chooses the values to try on a loop that polls, and fits a test to what came of them."""

import itertools

from tmr_runtime.base.sites import Site
from tmr_runtime.dispatch.handovers import Await, Cell
from tmr_runtime.memory.signals import as_bytes, as_value

Tested = dict[int, bool]  # whether each value ends the loop

_NEAR, _WIDE, _STEPS, _LONGEST_PAST = 2, 32, 64, 512


def near_values(cell: Cell, history: list[int]) -> set[int]:
    """Enough to tell whether it waits at all. None is wild, as the cell may be a loop's length."""
    now = history[-1]
    return _within(cell, {history[0], *history[-4:], 0, *range(now - _NEAR, now + _NEAR + 1)})


def wide_values(cell: Cell, history: list[int]) -> set[int]:
    """Those that another order of its notifies might give, and some of every size."""
    now, recent = history[-1], history[-_WIDE:]
    lacking_one = {now - after + before for before, after in itertools.pairwise(recent)}
    bits = [1 << bit for bit in range(8 * cell.width - 1)]
    sizes = {*bits, *(bit - 1 for bit in bits), *(-bit for bit in bits[::4])}
    spans = *range(-2, _WIDE), *range(now - _WIDE, now + _WIDE // 4)
    return _within(cell, {*recent, *lacking_one, *sizes, *spans})


def gap_values(tested: Tested, history: list[int]) -> set[int]:
    """Those that narrow down a threshold. Of another test that has passed, the rest of its past."""
    if len(edges := _edges(tested)) == 1:
        ((low, high),) = edges
        return set(range(low + 1, high, max((high - low) // _STEPS, 1)))
    past = history[-_LONGEST_PAST:] if tested[history[-1]] else history[-1:]
    between = range(min(past), max(past))[:_LONGEST_PAST]
    return {*past, *between} - tested.keys()


def fitted(cell: Cell, tested: Tested, line: Site | None) -> Await:
    """A threshold holds between the values that were tried. Otherwise any other value may pass."""
    if len(edges := _edges(tested)) == 1:
        ((low, high),) = edges
        return Await(cell, ">=", high, line) if tested[high] else Await(cell, "<=", low, line)
    rejected = sorted(value for value, passes in tested.items() if not passes)
    if len(rejected) == 1:
        return Await(cell, "!=", rejected[0], line)
    runs = itertools.groupby(enumerate(rejected), lambda item: item[1] - item[0])
    ranges = tuple((run[0][1], run[-1][1]) for run in (list(items) for _, items in runs))
    if len(rejected) == len(tested) - 1:
        return Await(cell, "==", max(tested, key=tested.__getitem__), line, rejects=ranges)
    return Await(cell, "!=", rejected[0], line, rejects=ranges)


def _edges(tested: Tested) -> list[tuple[int, int]]:
    return [(a, b) for a, b in itertools.pairwise(sorted(tested)) if tested[a] != tested[b]]


def _within(cell: Cell, values: set[int]) -> set[int]:
    bits = 8 * cell.width
    least = -(1 << bits - 1) if as_value(cell, as_bytes(cell, -1)) < 0 else 0
    return {value for value in values if least <= value < least + (1 << bits)}
