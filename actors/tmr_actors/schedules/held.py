"""Applies a token's holds on top of another schedule.

A *hold* says "keep the start (or finish) of A back until B has finished". A letter that would bring
that start about is *parked* here instead of being passed to the base schedule. When a letter
reports that B has finished, the hold is lifted, and the parked letter is passed on.

A hold may be impossible to keep, for instance when B depends on A. It must never cause a deadlock
that the program does not have. So when only parked letters are left, the oldest one is released,
and its holds are reported as *unkept*.
"""

from collections.abc import Sequence
from typing import Generic

from tmr_actors.messages import Finish, Finished, Ready, Start, Submit
from tmr_actors.schedules import protocol
from tmr_actors.schedules.protocol import Letter, Schedule, To, may_be_spinning
from tmr_runtime.record.token import Awaitable, Hold, Holdable, Work

_OF_ONE_TASK = Submit, Ready, Start, Finish, Finished


class Held(Generic[To]):
    """Invariant: a letter is parked exactly as long as some hold on its step is in force."""

    reorders = True

    def __init__(self, base: Schedule[To], holds: Sequence[Hold]) -> None:
        self._base = base
        self._holds = dict.fromkeys(holds)
        ends = (end for hold in holds for end in (hold.work, hold.until))
        self._named = {end.task for end in ends if isinstance(end, Work)}
        self._in_force: dict[tuple[Holdable, str], set[Hold]] = {}  # by the step that they hold
        self._lifted_by: dict[Awaitable | None, list[Hold]] = {}
        for hold in self._holds:
            self._in_force.setdefault((hold.work, hold.step), set()).add(hold)
            self._lifted_by.setdefault(hold.until, []).append(hold)
        # Each parked letter refers to the sets in _in_force, so it sees them shrink.
        self._parked: list[tuple[Letter[To], list[set[Hold]]]] = []
        self._reached: set[tuple[Holdable, str]] = set()  # the held steps that the run came to
        self._broken: set[Hold] = set()

    def unkept(self) -> list[Hold]:
        """The holds that had to be broken, or that name work which never ran."""
        reached = self._reached
        return [h for h in self._holds if h in self._broken or (h.work, h.step) not in reached]

    def add(self, letter: Letter[To]) -> None:
        message, steps = protocol.message_in(letter), []
        if isinstance(message, _OF_ONE_TASK) and message.task.id not in self._named:
            self._base.add(letter)
            return
        if step := protocol.step_of(message):
            # A hold on a task applies to each of its units.
            work, name = step
            whole_task = [(Work(work.task), name)] if isinstance(work, Work) else []
            steps = [key for key in [step, *whole_task] if key in self._in_force]
            self._reached.update(steps)
        self._pass_or_park(letter, [self._in_force[key] for key in steps])
        for finished in protocol.finished_in(message):
            if finished in self._lifted_by:
                self._lift(self._lifted_by.pop(finished))
        if self._parked and may_be_spinning(message, every=8192):
            self._release_something()

    def pop(self) -> Letter[To] | None:
        while not (letter := self._base.pop()) and self._parked:
            self._release_something()
        return letter

    def _release_something(self) -> None:
        """Lift some hold, because the run cannot advance while all of them stand.

        Holds that last "until all else has finished" have now been kept, so they are lifted first.
        If there is none, the holds on the letter that was parked first are broken.
        """
        by_letter = [set[Hold]().union(*holds) for _, holds in self._parked]
        kept = [hold for holds in by_letter for hold in holds if hold.until is None]
        if not kept:
            self._broken |= by_letter[0]
        self._lift(kept or list(by_letter[0]))

    def _lift(self, lifted: list[Hold]) -> None:
        for hold in lifted:
            self._in_force[hold.work, hold.step].discard(hold)
        parked, self._parked = self._parked, []
        for letter, holds in parked:
            self._pass_or_park(letter, holds)

    def _pass_or_park(self, letter: Letter[To], holds: list[set[Hold]]) -> None:
        if any(holds):
            self._parked.append((letter, holds))
        else:
            self._base.add(letter)
