"""Tells a progress bar of each task that completes."""

from collections.abc import Callable

from tmr_actors.instruments.protocol import Instrument
from tmr_runtime.calls.call import Task


class Progress(Instrument):
    def __init__(self, advance: Callable[[], object]) -> None:
        self._advance = advance

    def task_completed(self, task: Task) -> None:
        self._advance()
