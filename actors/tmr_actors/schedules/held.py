"""Another schedule, with some steps kept back until other work has finished."""

from collections.abc import Sequence
from typing import Generic

from tmr_actors.schedules.protocol import (
    Letter,
    Schedule,
    To,
    finished_in,
    may_be_spinning,
    message_in,
    step_of,
)
from tmr_runtime.record.token import Hold, Work


class Held(Generic[To]):
    reorders = True

    def __init__(self, base: Schedule[To], holds: Sequence[Hold]) -> None:
        self._base = base
        self._holds = dict.fromkeys(holds)
        self._on: dict[tuple[Work, str], set[Hold]] = {}  # those still in force, by step
        self._until: dict[Work | int | None, list[Hold]] = {}
        for hold in self._holds:
            self._on.setdefault((hold.work, hold.step), set()).add(hold)
            self._until.setdefault(hold.until, []).append(hold)
        self._waiting: list[tuple[Letter[To], list[set[Hold]]]] = []
        self._met: set[tuple[Work, str]] = set()
        self._broken: set[Hold] = set()

    def unkept(self) -> list[Hold]:
        """The holds that had to be let go, or that name work which never ran."""
        return [h for h in self._holds if h in self._broken or (h.work, h.step) not in self._met]

    def hold(self, letter: Letter[To]) -> None:
        guards = []
        if step := step_of(message_in(letter)):
            whole_task = [(Work(step[0].task), step[1])] if step[1] == "finish" else []
            named = [key for key in [step, *whole_task] if key in self._on]
            self._met.update(named)
            guards = [self._on[key] for key in named]
        if any(guards):
            self._waiting.append((letter, guards))
        else:
            self._base.hold(letter)
        for finished in finished_in(message_in(letter)):
            if finished in self._until:
                self._lift(self._until.pop(finished))
        if self._waiting and may_be_spinning(message_in(letter), every=8192):
            self._let_go()

    def next(self) -> Letter[To] | None:
        while not (letter := self._base.next()) and self._waiting:
            self._let_go()
        return letter

    def _let_go(self) -> None:
        """Nothing else gets anywhere. That ends a hold on "all else"; any other must be broken."""
        active = [set[Hold]().union(*guards) for _, guards in self._waiting]
        ended = [hold for holds in active for hold in holds if hold.until is None]
        if not ended:
            self._broken |= active[0]
        self._lift(ended or list(active[0]))

    def _lift(self, holds: list[Hold]) -> None:
        for hold in holds:
            self._on[hold.work, hold.step].discard(hold)
        waiting, self._waiting = self._waiting, []
        for letter, guards in waiting:
            if any(guards):
                self._waiting.append((letter, guards))
            else:
                self._base.hold(letter)
