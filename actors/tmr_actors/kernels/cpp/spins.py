"""Turns a hand-written loop that polls into a wait, by what probes show of it.

What a loop waits for is learnt from values that are tried on it, and not only from those that this
run happened to give the cell.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from tmr_actors.kernels.cpp.fitting import Tested, fitted, gap_values, near_values, wide_values
from tmr_actors.native.kernel_process import KernelProcess
from tmr_actors.native.probes import Fate, Outcome, Probed, Read, Trial, Verdict
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch.handovers import Await, Bound, Cell
from tmr_runtime.memory.signals import Signals
from tmr_runtime.record.accesses import DATA, READ, SIGNAL
from tmr_runtime.record.observations import Touch

_FEW_TURNS, _TURNS, _MOST_TURNS = 3, 48, 1 << 24
_MOST_CELLS = 64
# All that follows a loop which gives up by crashing has waited in full.
_BOUNDS = {Fate.STUCK: Bound.NONE, Fate.CRASHED: Bound.NONE, Fate.TURNING: Bound.FAR}


class Poll(NamedTuple):
    """A load or an atomic update at which a unit has paused."""

    task: Task
    seat: int
    cell: Cell
    line: Site | None
    is_update: bool
    is_long: bool  # it has loaded this value very often


class Loop(NamedTuple):
    """What a poll turns out to be."""

    verdict: Verdict
    passed: Await | None = None  # the wait to record when it goes on
    pending: Await | None = None  # what must first happen
    reads: Sequence[Touch] = ()  # what else it reads while it waits, if perhaps not in this run


class Spins:
    def __init__(self, process: KernelProcess, signals: Signals) -> None:
        self._process, self._signals = process, signals
        self._fates: dict[object, Fate] = {}  # of loops that count their turns
        self._waiting_lines: set[Site | None] = set()
        signals.on_notify = lambda cell: process.take_as_signal(self._address(cell))

    def examine(self, poll: Poll) -> Loop:
        history = self._signals.history(poll.cell)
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
        self, poll: Poll, outcomes: dict[int, Outcome], rejected: set[int], reads: list[Read]
    ) -> Loop:
        now = (history := self._signals.history(poll.cell))[-1]
        held = min(rejected, key=lambda value: (abs(value - now), value))
        tested: Tested = {value: value not in rejected for value in outcomes}
        while gap := gap_values(tested, history):
            more = self._try(poll, gap)[0]
            tested |= {value: not _is_alike(more[value], outcomes[held]) for value in gap}
        wait = fitted(poll.cell, tested, poll.line)
        if outcomes[held].fate is Fate.ELSEWHERE:  # as when the last to arrive opens a barrier
            return Loop(
                Verdict.LOOP, None if now in rejected else structs.replace(wait, is_ticket=True)
            )
        bound = _BOUNDS.get(self._final_fate(poll, held, outcomes[held]), Bound.NEAR)
        wait = structs.replace(wait, bound=bound)
        if now not in rejected:
            is_needed = self._is_needed(poll, held, now, reads)
            passed = wait if is_needed else self._vague(poll, reads, bound)
            return Loop(Verdict.LOOP, passed, None, self._touches(poll, reads))
        may_turn = outcomes[now].fate is Fate.STUCK and not poll.is_update
        verdict = Verdict.TURN if may_turn else Verdict.LOOP
        if reads:
            vague = self._vague(poll, reads, bound)
            return Loop(verdict, vague, self._any_change(poll, reads, bound))
        # A value that it is stuck at may yet take it on to its next round, so it must see each.
        change = structs.replace(wait, rejects=((now, now),))
        return Loop(verdict, wait, change if wait.rejects else wait)

    def _final_fate(self, poll: Poll, value: int, first: Outcome) -> Fate:
        """What comes of its loop if the cell keeps a value that it rejects."""
        if first.fate is not Fate.TURNING:
            return first.fate
        if (key := (poll.line, poll.task.scalars)) not in self._fates:
            trial = self._trial(poll, value)
            (last,) = self._process.probe(poll.seat, [trial], _MOST_TURNS).outcomes
            self._fates[key] = last.fate
        return self._fates[key]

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
        outcomes = self._process.probe(poll.seat, trials, _TURNS).outcomes
        stays = [o.turns > _FEW_TURNS or o.fate in (Fate.STUCK, Fate.ELSEWHERE) for o in outcomes]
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
            probed = self._process.probe(poll.seat, trials, _TURNS)
            if probed.in_loops:
                wait = self._vague(poll, probed.in_loops, Bound.NONE)
                return Loop(Verdict.LOOP, wait, None, self._touches(poll, probed.in_loops))
            reads = probed.on_leaving
        return None

    def _vague(self, poll: Poll, reads: list[Read], bound: Bound) -> Await:
        return Await(poll.cell, None, 0, poll.line, bound, (), tuple(self._polled(reads)))

    def _any_change(self, poll: Poll, reads: list[Read], bound: Bound) -> Await:
        others = filter(None, (self._signals.look(cell) for cell, _ in self._cells(reads)))
        return Await(poll.cell, None, self._signals.notifies, poll.line, bound, (), tuple(others))

    def _touches(self, poll: Poll, reads: list[Read]) -> list[Touch]:
        uses = ((cell, SIGNAL if is_poll else DATA) for cell, is_poll in self._cells(reads))
        return [Touch(c.buffer, c.region, READ, poll.line, is_written=True, use=u) for c, u in uses]

    def _try(self, poll: Poll, values: Iterable[int]) -> tuple[dict[int, Outcome], Probed]:
        now = self._signals.history(poll.cell)[-1]
        ordered = sorted(values, key=lambda value: (abs(value - now), value))  # the wildest last
        trials = [self._trial(poll, value) for value in ordered]
        probed = self._process.probe(poll.seat, trials, _TURNS)
        return dict(zip(ordered, probed.outcomes, strict=True)), probed

    def _trial(
        self,
        poll: Poll,
        value: int,
        others: Mapping[Cell, int] | None = None,
        later: int | None = None,
    ) -> Trial:
        shown = (poll.cell, value), *(others or {}).items()
        cells = [(self._address(cell), cell.width, value) for cell, value in shown]
        return Trial(cells, value if later is None else later)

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


def _keeps(poll: Poll, outcome: Outcome) -> bool:
    return outcome.turns >= _FEW_TURNS or (poll.is_update and outcome.fate is Fate.ELSEWHERE)


def _is_alike(one: Outcome, other: Outcome) -> bool:
    return one == other or one.fate is other.fate is Fate.STUCK


def _rejected(poll: Poll, outcomes: dict[int, Outcome]) -> set[int]:
    """The values that keep it in a wait. There are none if it is some other kind of loop."""
    if stuck := {value for value, outcome in outcomes.items() if outcome.fate is Fate.STUCK}:
        return stuck
    kept = {value for value, outcome in outcomes.items() if _keeps(poll, outcome)}
    is_one_bound = len({outcomes[value] for value in kept}) == 1
    return kept if is_one_bound and len(kept) < len(outcomes) else set()
