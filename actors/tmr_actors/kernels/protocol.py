"""What it is to run a kernel, and the two ways in which that can come out."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from tmr_runtime.calls.call import Task
from tmr_runtime.memory.write_buffer import WriteBuffer
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.observations import Observation


class Done(Struct):
    duration: int  # in virtual ns
    accesses: Sequence[Access] = ()  # the writes that a NumPy kernel was seen to make
    writes: WriteBuffer | None = None  # changes that must land at the unit's finish
    observation: Observation | None = None  # of a C++ kernel


class Blocked(Struct):
    reason: str  # what the unit waits for, in words that can follow "waits for"


class KernelRunner(Protocol):
    async def run(self, task: Task, unit: int) -> Done | Blocked:
        """Run one unit as far as it can go. Raises ``KernelError`` if its kernel fails."""
