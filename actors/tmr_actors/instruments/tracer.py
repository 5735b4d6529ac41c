"""Notes the order in which a run's work began, so that it can be restated as holds."""

from collections.abc import Sequence
from typing import Any, Literal

from tmr_actors.instruments.protocol import Instrument
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.record.accesses import SeenWrite
from tmr_runtime.record.token import Hold, Work
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import Region
from tmr_runtime.rings.ring import Slot


class Tracer(Instrument):
    """Work is a task, or an accessor by its number. A moment is a length of ``_begun``."""

    def __init__(self) -> None:
        self._issued: dict[Work | int, int] = {}  # each one's place in submit order
        self._places: dict[Work, list[tuple[object, Region]]] = {}
        self._begun: list[Work | int] = []
        self._taken_at: dict[tuple[Work, Literal["start", "finish"]], int] = {}

    def task_submitted(self, slot: Slot) -> None:
        task = slot.task
        tensors = [argument.tensor for argument in task.args]
        tensors += [task.predicate.tensor] if task.predicate else []
        self._issued[Work(task.id)] = len(self._issued)
        self._places[Work(task.id)] = [t.buffer.place(t.region) for t in tensors]

    def accessor_done(self, call: Accessor, value: Any) -> None:
        self._issued[call.order] = len(self._issued)
        self._begun.append(call.order)

    def task_ready(self, task: Task, runs: bool) -> None:
        self._taken_at[Work(task.id), "start"] = len(self._begun)
        self._begun.append(Work(task.id))

    def unit_started(self, task: Task, unit: int, core: int) -> None:
        self.task_ready(task, runs=True)

    def unit_finished(self, task: Task, unit: int, core: int, seen: Sequence[SeenWrite]) -> None:
        self._taken_at[Work(task.id), "finish"] = len(self._begun)

    def as_holds(self) -> list[Hold]:
        """A hold for each start or finish that later work overtook, where that can matter."""
        holds = []
        for (work, step), moment in self._taken_at.items():
            since = self._taken_at.get((work, "start"), 0) if step == "finish" else 0
            mine = self._issued[work]
            overtakers = {w: None for w in self._begun[since:moment] if self._issued[w] > mine}
            # Tasks that share no tensor with it can still matter, by reusing its heap block.
            # One hold on the latest of them covers that.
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
