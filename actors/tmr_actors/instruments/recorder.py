"""Keeps what the checker needs of a run."""

from collections.abc import Sequence
from typing import Any

from tmr_actors.instruments.protocol import Instrument
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Call, Task
from tmr_runtime.record.accesses import SeenWrite
from tmr_runtime.record.observations import Observation
from tmr_runtime.record.poison import PoisonWatch
from tmr_runtime.record.recording import Made, Recording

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
            recording.handovers.append(Made(task, unit, seen.opening))
        if seen.opening or seen.pending:
            recording.cells.follow(seen)

    def unit_finished(self, task: Task, unit: int, core: int, seen: Sequence[SeenWrite]) -> None:
        if seen:
            self._recording.seen_writes.setdefault(task.id, []).extend(seen)
