"""Another schedule, watched so that its order can be restated as holds on submit order."""

from typing import Generic, Literal

from tmr_actors.messages import Submit
from tmr_actors.schedules.protocol import Letter, Schedule, To, finished_in, message_in, step_of
from tmr_runtime.record.accesses import place_of
from tmr_runtime.record.token import Hold, Work
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import Region


class Traced(Generic[To]):
    def __init__(self, base: Schedule[To]) -> None:
        self.reorders = base.reorders
        self._base = base
        self._issued: dict[Work | int, int] = {}
        self._places: dict[Work, list[tuple[object, Region]]] = {}
        self._begun: list[Work | int] = []
        self._taken_at: dict[tuple[Work, Literal["start", "finish"]], int] = {}

    def hold(self, letter: Letter[To]) -> None:
        if isinstance(message := message_in(letter), Submit):
            task = message.task
            tensors = [argument.tensor for argument in task.args]
            tensors += [task.predicate.tensor] if task.predicate else []
            self._issued[Work(task.id)] = len(self._issued)
            self._places[Work(task.id)] = [place_of(t.buffer, t.region) for t in tensors]
        for finished in finished_in(message):
            if isinstance(finished, int):
                self._issued[finished] = len(self._issued)
                self._begun.append(finished)
        self._base.hold(letter)

    def next(self) -> Letter[To] | None:
        letter = self._base.next()
        if letter and (step := step_of(message_in(letter))):
            work = Work(step[0].task)
            self._taken_at[work, step[1]] = len(self._begun)
            if step[1] == "start":
                self._begun.append(work)
        return letter

    def as_holds(self) -> list[Hold]:
        """Holds for each step that later work began before, where that can have mattered."""
        holds = []
        for (work, step), moment in self._taken_at.items():
            since = self._taken_at.get((work, "start"), 0) if step == "finish" else 0
            mine = self._issued[work]
            overtakers = {w: None for w in self._begun[since:moment] if self._issued[w] > mine}
            # The latest stands for all that shared nothing, but may have reused its heap.
            latest = max(overtakers, key=self._issued.__getitem__, default=None)
            for other in overtakers:
                if other == latest or isinstance(other, int) or self._meet(work, other):
                    holds.append(Hold(work, step, other))
        return holds

    def _meet(self, one: Work, other: Work) -> bool:
        return any(
            storage == other_storage and overlaps(region, other_region)
            for storage, region in self._places[one]
            for other_storage, other_region in self._places[other]
        )
