"""What it is to run a kernel."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.record.accesses import Access, Observation


class Done(Struct):
    """A unit's run, or with an observation that ``goes_on``, the next part of that."""

    duration: int  # in virtual ns
    seen_writes: Sequence[Access] = ()  # of a NumPy kernel
    land: Callable[[], None] | None = None  # puts its writes in memory, when that time is up
    observation: Observation | None = None  # of a C++ kernel, or an async one
    is_unbroken: bool = False  # nothing else may run before its next part


class KernelRunner(Protocol):
    async def run(self, task: Task, unit: int) -> Done:
        """Run one unit up to its end, or its next hand-over.

        In that case it is called again, once any wait has no obstacle, and makes the hand-over.

        Raises:
            KernelError: its kernel failed.
        """


def duration_of(task: Task, unit: int, seen: Observation, is_first: bool) -> int:
    if is_first:
        return costs.duration(task, unit, seen.bytes_touched)
    return costs.going_on(seen.bytes_touched or 0)
