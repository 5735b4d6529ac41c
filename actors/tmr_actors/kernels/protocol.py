"""What it is to run a kernel, and the two ways in which that can come out."""

from collections.abc import Sequence
from typing import Protocol

import attrs

from tmr_runtime.calls.call import Task
from tmr_runtime.memory.write_buffer import WriteBuffer
from tmr_runtime.record.accesses import Access


@attrs.define(weakref_slot=False)
class Done:
    duration: int  # in virtual ns
    accesses: Sequence[Access] = ()  # those that were observed
    writes: WriteBuffer | None = None  # changes that must land at the unit's finish


@attrs.frozen
class Blocked:
    reason: str  # what the unit waits for, in words that can follow "waits for"


class KernelRunner(Protocol):
    async def run(self, task: Task, unit: int) -> Done | Blocked:
        """Run one unit as far as it can go. Raises ``KernelError`` if its kernel fails."""
