"""Instruments that keep what the checker and the shrinker need of a run."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from tmr_actors.instruments.protocol import Instrument
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Call, External, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.dispatch import costs
from tmr_runtime.edges.dependencies import Entry
from tmr_runtime.record.accesses import Access, Observation
from tmr_runtime.record.poison import PoisonWatch
from tmr_runtime.record.recording import HandoverMade, LongStall, Recording
from tmr_runtime.record.token import AccessorId, Hold, Work
from tmr_runtime.regions.region import Region, overlaps
from tmr_runtime.rings.ring import Shortage, Slot
from tmr_runtime.tensors.dtypes import DType
from tmr_runtime.tensors.tensor import Buffer

_MOST_LOGGED = 4  # and as many errors again


class Recorder(Instrument):
    def __init__(self, recording: Recording, poison: PoisonWatch | None = None) -> None:
        self._recording, self._poison = recording, poison

    def call_accepted(self, call: Call) -> None:
        self._recording.calls.append(call)

    def accessor_done(self, call: Accessor, value: Any) -> None:
        if self._poison and call.op == "get" and value is not None:
            self._poison.got(call, value)

    def user_event(self, level: str, fields: dict[str, Any]) -> None:
        if len(logged := self._recording.logged) < _MOST_LOGGED * (1 + (level == "error")):
            logged.append(f"{fields.get('event', '')}{at(fields.get('site'))}")

    def task_ready(self, task: Task, runs: bool) -> None:
        if task.predicate and runs:
            self._recording.passed.add(task.id)

    def unit_observed(self, task: Task, unit: int, core: int, seen: Observation) -> None:
        recording = self._recording
        recording.parts.setdefault(task.id, {}).setdefault(unit, []).append(seen)
        if seen.opening:
            recording.handovers.append(HandoverMade(task, unit, seen.opening))
        if seen.opening or seen.pending:
            recording.cells.follow(seen)

    def unit_finished(self, task: Task, unit: int, core: int, seen: Sequence[Access]) -> None:
        if seen:
            self._recording.seen_writes.setdefault(task.id, []).extend(seen)


class StallTimer(Instrument):
    """Only costs that the user gave say anything of the device, so all other time is left out."""

    def __init__(self, now: Callable[[], int], found: list[LongStall]) -> None:
        self._now, self._found = now, found
        self._stalled: tuple[Task, str] | None = None
        self._since = 0  # the stall's start, or the last retirement
        self._ran: list[Task] = []

    def of_launch(self, launch: Launch) -> "StallTimer":
        return StallTimer(self._now, self._found)

    def submit_stalled(self, task: Task, shortage: Shortage) -> None:
        self._stalled, self._since, self._ran = (task, shortage.resource), self._now(), []

    def submit_resumed(self, task: Task, resource: str, waited: int) -> None:
        self._stalled = None

    def task_completed(self, task: Task) -> None:
        if self._stalled and task.lanes:
            self._ran.append(task)

    def room_freed(self, task: TaskId, entries: list[Entry]) -> None:
        if not self._stalled:
            return
        stalled, resource = self._stalled
        if task.ring == stalled.id.ring or resource == "tensormap_pool":
            if (length := self._now() - self._since) > costs.DEVICE_TIME_OUT:
                self._judge(stalled, resource, length)
            self._since, self._ran = self._now(), []

    def _judge(self, stalled: Task, resource: str, length: int) -> None:
        given = [task for task in self._ran if any(k.cost is not None for _, k in task.lanes)]
        guessed = sum(map(_longest, self._ran)) - sum(map(_longest, given))
        if given and length - guessed > costs.DEVICE_TIME_OUT:
            self._found.append(LongStall(stalled, resource, length, max(given, key=_longest)))


def _longest(task: Task) -> int:
    return max(costs.duration(task, unit) for unit in range(task.units))


class DeviceTypes(Instrument):
    """Keeps one warning for each such type, which names the first tensor to have it."""

    def __init__(self) -> None:
        self.warnings: dict[DType, str] = {}

    def call_accepted(self, call: Call) -> None:
        if isinstance(call, Task):
            for output in call.outputs:
                self._note(output.tensor.buffer, call.site)
        elif isinstance(call, External):
            self._note(call.tensor.buffer, None)

    def _note(self, buffer: Buffer, site: str | None) -> None:
        dtype = buffer.dtype
        is_lacking = dtype.kind == "c" or (dtype.kind == "f" and dtype.itemsize > 4)
        if is_lacking and dtype not in self.warnings:
            self.warnings[dtype] = f"the device has no {dtype}, which {buffer.name}{at(site)} holds"


class Tracer(Instrument):
    """Work is a task, or an accessor. A moment is a length of ``_begun``."""

    def __init__(self) -> None:
        self._issued: dict[Work | AccessorId, tuple[int, int]] = {}  # each one's submit order
        self._places: dict[Work, list[tuple[object, Region]]] = {}
        self._begun: list[Work | AccessorId] = []
        self._taken_at: dict[tuple[Work, Literal["start", "finish"]], int] = {}

    def task_submitted(self, slot: Slot) -> None:
        task = slot.task
        tensors = [argument.tensor for argument in task.args]
        tensors += [task.predicate.tensor] if task.predicate else []
        self._issued[Work(task.id)] = task.id.launch, len(self._issued)
        self._places[Work(task.id)] = [t.buffer.place(t.region) for t in tensors]

    def accessor_done(self, call: Accessor, value: Any) -> None:
        accessor = AccessorId(call.order, call.scope.launch)
        self._issued[accessor] = accessor.launch, len(self._issued)
        self._begun.append(accessor)

    def task_ready(self, task: Task, runs: bool) -> None:
        self._taken_at[Work(task.id), "start"] = len(self._begun)
        self._begun.append(Work(task.id))

    def unit_started(self, task: Task, unit: int, core: int) -> None:
        self.task_ready(task, runs=True)

    def unit_finished(self, task: Task, unit: int, core: int, seen: Sequence[Access]) -> None:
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
                if other == latest or isinstance(other, AccessorId) or self._meet(work, other):
                    holds.append(Hold(work, step, other))
        return holds

    def _meet(self, one: Work, other: Work) -> bool:
        return any(
            storage == other_storage and overlaps(region, other_region)
            for storage, region in self._places[one]
            for other_storage, other_region in self._places[other]
        )
