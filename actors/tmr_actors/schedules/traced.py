"""Another schedule, watched so that its order can be restated as holds on submit order."""

from typing import Generic, Literal

from tmr_actors.messages import Submit
from tmr_actors.schedules.protocol import Letter, Schedule, To, finished_in, step_of
from tmr_runtime.formats.token import Hold, Work


class Traced(Generic[To]):
    def __init__(self, base: Schedule[To]) -> None:
        self.reorders = base.reorders
        self._base = base
        self._issued: dict[Work | int, int] = {}
        self._finished: list[Work | int] = []
        self._taken_at: dict[tuple[Work, Literal["start", "finish"]], int] = {}

    def hold(self, letter: Letter[To]) -> None:
        if isinstance(letter[3], Submit):
            self._issued[Work(letter[3].task.id)] = len(self._issued)
        for finished in finished_in(letter[3]):
            if isinstance(finished, int):
                self._issued[finished] = len(self._issued)
            if finished in self._issued:
                self._finished.append(finished)
        self._base.hold(letter)

    def next(self) -> Letter[To] | None:
        letter = self._base.next()
        if letter and (step := step_of(letter[3])):
            self._taken_at[Work(step[0].task), step[1]] = len(self._finished)
        return letter

    def as_holds(self) -> list[Hold]:
        """For each step that later work overtook, a hold until the last such work."""
        holds: dict[Hold, None] = {}
        for (work, step), moment in self._taken_at.items():
            since = self._taken_at.get((work, "start"), 0) if step == "finish" else 0
            mine = self._issued[work]
            overtakers = [f for f in self._finished[since:moment] if self._issued[f] > mine]
            if overtakers:
                holds[Hold(work, step, overtakers[-1])] = None
                holds[Hold(work, step, max(overtakers, key=self._issued.__getitem__))] = None
        return list(holds)
