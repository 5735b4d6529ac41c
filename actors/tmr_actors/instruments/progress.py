"""Tell a progress bar of each task that completes, and of each kernel that is compiled."""

from collections.abc import Callable

from tmr_actors.instruments.protocol import Instrument
from tmr_runtime.calls.call import Task


class Progress(Instrument):
    def __init__(self, advance: Callable[[], object]) -> None:
        self._advance = advance

    def task_completed(self, task: Task) -> None:
        self._advance()


class BuildProgress(Instrument):
    def __init__(self, show: Callable[[int, int], object]) -> None:
        self._show = show

    def kernels_built(self, done: int, total: int) -> None:
        self._show(done, total)
