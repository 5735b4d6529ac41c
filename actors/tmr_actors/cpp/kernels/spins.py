"""Turns a hand-written loop that polls into a wait, by what probes show of it.

What a loop waits for is learnt from values that are tried on it, and not only from those that this
run happened to give the cell.

A probe costs a fork. So where a line waits for one cell after another, as at a barrier with a flag
for each block, one copy goes on through that whole *series*, and shows that each has the same test.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from tmr_actors.cpp.kernels.process import (
    KernelProcess,
    LoopEnd,
    Probed,
    ProbeOutcome,
    ProbeTrial,
    Read,
    Verdict,
)
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch.handovers import Await, Bound, Cell
from tmr_runtime.memory.signals import Signals, as_bytes, as_value
from tmr_runtime.record.accesses import DATA, SIGNAL, Use

_FEW_TURNS, _TURNS, _MOST_TURNS = 3, 48, 1 << 24
_MOST_CELLS = 64
# All that follows a loop which gives up by crashing has waited in full.
_BOUNDS = {LoopEnd.STUCK: Bound.NONE, LoopEnd.CRASHED: Bound.NONE, LoopEnd.TURNING: Bound.FAR}


class Poll(NamedTuple):
    """A load or an atomic update at which a unit has paused."""

    task: Task
    slot: int
    cell: Cell
    line: Site | None
    is_update: bool
    is_long: bool  # it has loaded this value very often
    is_in_series: bool


class Loop(NamedTuple):
    """What a poll turns out to be."""

    verdict: Verdict
    passed: Await | None = None  # the wait to record when it goes on
    pending: Await | None = None  # what must first happen
    reads: Sequence[tuple[Cell, Use]] = ()  # what else its loop reads, if perhaps not in this run


class Spins:
    def __init__(self, process: KernelProcess, signals: Signals) -> None:
        self._process, self._signals = process, signals
        self._ends: dict[object, LoopEnd] = {}  # of loops that count their turns
        self._waiting_lines: set[Site | None] = set()
        self._latest: dict[int, Await] = {}  # by slot, the last plain threshold that was fitted
        signals.on_notify = lambda cell: process.take_as_signal(self._address(cell))

    def examine(self, poll: Poll) -> Loop:
        history = self._signals.history(poll.cell)
        if poll.is_in_series:
            return self._in_series(poll, history[-1])
        near, is_known = near_values(poll.cell, history), poll.line in self._waiting_lines
        if not is_known:
            outcomes, probed = self._try(poll, near)
        if is_known or any(_keeps(poll, outcome) for outcome in outcomes.values()):
            outcomes, probed = self._try(poll, near | wide_values(poll.cell, history))
        if rejected := _rejected(poll, outcomes):
            self._waiting_lines |= {poll.line} - {None}
            return self._loop(poll, outcomes, rejected, probed.in_loops)
        if poll.is_long:  # nothing is known of it, so it lets others run for as long as they can
            return Loop(Verdict.LOOP, None, self._any_change(poll, probed.in_loops, Bound.NEAR))
        return self._ended_by_another(poll, probed.on_leaving) or Loop(Verdict.NO_LOOP)

    def _loop(
        self, poll: Poll, outcomes: dict[int, ProbeOutcome], rejected: set[int], reads: list[Read]
    ) -> Loop:
        now = (history := self._signals.history(poll.cell))[-1]
        held = min(rejected, key=lambda value: (abs(value - now), value))
        tested: Tested = {value: value not in rejected for value in outcomes}
        while gap := gap_values(tested, history):
            more = self._try(poll, gap)[0]
            tested |= {value: not _is_alike(more[value], outcomes[held]) for value in gap}
        wait = fitted(poll.cell, tested, poll.line)
        if outcomes[held].end is LoopEnd.ELSEWHERE:  # as when the last to arrive opens a barrier
            return Loop(
                Verdict.LOOP, None if now in rejected else structs.replace(wait, is_ticket=True)
            )
        bound = _BOUNDS.get(self._final_end(poll, held, outcomes[held]), Bound.NEAR)
        wait = structs.replace(wait, bound=bound)
        is_threshold = wait.comparison in (">=", "<=") and outcomes[held].end is LoopEnd.STUCK
        if is_threshold and not (reads or poll.is_update):
            self._look_ahead(poll, wait, tested)
        if now not in rejected:
            is_needed = self._is_needed(poll, held, now, reads)
            passed = wait if is_needed else self._vague(poll, reads, bound)
            return Loop(Verdict.LOOP, passed, None, self._uses(reads))
        may_turn = outcomes[now].end is LoopEnd.STUCK and not poll.is_update
        verdict = Verdict.TURN if may_turn else Verdict.LOOP
        if reads:
            vague = self._vague(poll, reads, bound)
            return Loop(verdict, vague, self._any_change(poll, reads, bound))
        # A value that it is stuck at may yet take it on to its next round, so it must see each.
        change = structs.replace(wait, rejects=((now, now),))
        return Loop(verdict, wait, change if wait.rejects else wait)

    def _look_ahead(self, poll: Poll, wait: Await, tested: "Tested") -> None:
        earlier, self._latest[poll.slot] = self._latest.get(poll.slot), wait
        if earlier and earlier.line == wait.line and earlier.cell.place != wait.cell.place:
            now = self._signals.history(poll.cell)[-1]
            ((low, high),) = _edges(tested)
            passing, rejected = (high, low) if tested[high] else (low, high)
            usual = (now, rejected) if wait.passes(now) else (passing, now)
            values = [*usual, low - 1, low, high, high + 1, min(tested), max(tested)]
            self._process.look_ahead(poll.slot, [self._trial(poll, v) for v in values], _TURNS)

    def _in_series(self, poll: Poll, now: int) -> Loop:
        wait = structs.replace(self._latest[poll.slot], cell=poll.cell)
        return Loop(Verdict.LOOP, wait) if wait.passes(now) else Loop(Verdict.TURN, wait, wait)

    def _final_end(self, poll: Poll, value: int, first: ProbeOutcome) -> LoopEnd:
        """What comes of its loop if the cell keeps a value that it rejects."""
        if first.end is not LoopEnd.TURNING:
            return first.end
        if (key := (poll.line, poll.task.scalars)) not in self._ends:
            trial = self._trial(poll, value)
            (last,) = self._process.probe(poll.slot, [trial], _MOST_TURNS).outcomes
            self._ends[key] = last.end
        return self._ends[key]

    def _is_needed(self, poll: Poll, held: int, now: int, reads: list[Read]) -> bool:
        """Whether it needs this cell whatever the others hold, as when it waits for all of them.

        Each other cell must be able to keep it in the loop, and none may let it out.
        """
        others = self._polled(reads)
        if not others or len(others) > _MOST_CELLS:
            return not others
        shown = []
        for other in others:
            first, *_, last = (self._signals.past(other) or [0]) * 2
            values = {first, 0, -1, last - 1, last + 1, (1 << 8 * other.width - 2) + 1}
            shown += [{other: value} for value in sorted(values)]
        trials = [self._trial(poll, held, each, later) for each in shown for later in (held, now)]
        outcomes = self._process.probe(poll.slot, trials, _TURNS).outcomes
        stays = [
            o.turns > _FEW_TURNS or o.end in (LoopEnd.STUCK, LoopEnd.ELSEWHERE) for o in outcomes
        ]
        keepers = {c for each, does in zip(shown, stays[1::2], strict=True) if does for c in each}
        return all(stays[::2]) and len(keepers) == len(others)

    def _ended_by_another(self, poll: Poll, reads: list[Read]) -> Loop | None:
        """The loop that it is once the cells that it polls next are put back as they were."""
        others: dict[Cell, list[int]] = {}
        own = self._signals.history(poll.cell)
        while len(others) < _MOST_CELLS and not poll.is_update:
            pasts = {cell: self._signals.past(cell) for cell in self._polled(reads)}
            news = {cell: past for cell, past in pasts.items() if past[1:] and cell not in others}
            if not news:
                break
            others |= news
            trials = [
                self._trial(poll, (own[:1] + own)[when], {c: v[when] for c, v in others.items()})
                for when in (0, -2)
            ]
            probed = self._process.probe(poll.slot, trials, _TURNS)
            if probed.in_loops:
                wait = self._vague(poll, probed.in_loops, Bound.NONE)
                return Loop(Verdict.LOOP, wait, None, self._uses(probed.in_loops))
            reads = probed.on_leaving
        return None

    def _vague(self, poll: Poll, reads: list[Read], bound: Bound) -> Await:
        return Await(poll.cell, None, 0, poll.line, bound, (), tuple(self._polled(reads)))

    def _any_change(self, poll: Poll, reads: list[Read], bound: Bound) -> Await:
        others = filter(None, (self._signals.look(cell) for cell, _ in self._cells(reads)))
        return Await(poll.cell, None, self._signals.notifies, poll.line, bound, (), tuple(others))

    def _uses(self, reads: list[Read]) -> list[tuple[Cell, Use]]:
        return [(cell, SIGNAL if is_poll else DATA) for cell, is_poll in self._cells(reads)]

    def _try(self, poll: Poll, values: Iterable[int]) -> tuple[dict[int, ProbeOutcome], Probed]:
        now = self._signals.history(poll.cell)[-1]
        ordered = sorted(values, key=lambda value: (abs(value - now), value))  # the wildest last
        address, width = self._address(poll.cell), poll.cell.width
        trials = [ProbeTrial([(address, width, value)], value) for value in ordered]
        probed = self._process.probe(poll.slot, trials, _TURNS)
        return dict(zip(ordered, probed.outcomes, strict=True)), probed

    def _trial(
        self,
        poll: Poll,
        value: int,
        others: Mapping[Cell, int] | None = None,
        later: int | None = None,
    ) -> ProbeTrial:
        shown = (poll.cell, value), *(others or {}).items()
        cells = [(self._address(cell), cell.width, value) for cell, value in shown]
        return ProbeTrial(cells, value if later is None else later)

    def _address(self, cell: Cell) -> int:
        return self._process.addresses.of(cell.buffer) + cell.offset

    def _polled(self, reads: list[Read]) -> list[Cell]:
        return [cell for cell, is_poll in self._cells(reads) if is_poll]

    def _cells(self, reads: list[Read]) -> list[tuple[Cell, bool]]:
        """Those that are in tensors, and could be cells."""
        places = ((self._process.addresses.holding(read.address), read) for read in reads)
        return [
            (Cell(*place, read.size), read.is_poll)
            for place, read in places
            if place and read.size in (1, 2, 4, 8)
        ]


def _keeps(poll: Poll, outcome: ProbeOutcome) -> bool:
    return outcome.turns >= _FEW_TURNS or (poll.is_update and outcome.end is LoopEnd.ELSEWHERE)


def _is_alike(one: ProbeOutcome, other: ProbeOutcome) -> bool:
    return one == other or one.end is other.end is LoopEnd.STUCK


def _rejected(poll: Poll, outcomes: dict[int, ProbeOutcome]) -> set[int]:
    """The values that keep it in a wait. There are none if it is some other kind of loop."""
    if stuck := {value for value, outcome in outcomes.items() if outcome.end is LoopEnd.STUCK}:
        return stuck
    kept = {value for value, outcome in outcomes.items() if _keeps(poll, outcome)}
    is_one_bound = len({outcomes[value] for value in kept}) == 1
    return kept if is_one_bound and len(kept) < len(outcomes) else set()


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
