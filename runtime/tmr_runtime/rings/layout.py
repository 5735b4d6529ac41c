"""Where a ring's blocks lie in a heap of a given size, worked out without running it.

A block goes after the one before it, or at 0 if it would pass the end. So its place does not depend
on the schedule, which decides only how long it waits for that place. The blocks from one wrap to
the next make a *lap*. Laps are found only as they are asked for, so trying many sizes is cheap.
"""

import bisect
import itertools
from collections.abc import Iterable

from tmr_runtime.calls.call import Task
from tmr_runtime.rings.ring import heap_bytes_of
from tmr_runtime.tensors.tensor import ALIGNMENT, Buffer


class Blocks:
    """Those tasks of one ring that have new outputs. A block is an index into ``tasks``."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self.tasks = list(filter(heap_bytes_of, tasks))
        self.bytes_before = [0, *itertools.accumulate(map(heap_bytes_of, self.tasks))]
        self._locals = [task.id.local for task in self.tasks]

    def first_from(self, local: int) -> int:
        """The block of this task, or else the next one, which may be one past the last."""
        return bisect.bisect_left(self._locals, local)


class Layout:
    """Agrees with ``Heap``, on any run that gets as far as the blocks in question."""

    def __init__(self, blocks: Blocks, capacity: int) -> None:
        self.blocks, self.capacity = blocks, capacity
        self._before, self._count = blocks.bytes_before, len(blocks.tasks)
        self._starts = [0]  # the first block of each lap
        self._next_on: dict[tuple[int, int], int | None] = {}

    def address(self, block: int) -> int:
        return self._before[block] - self._before[self._start(self._lap_of(block))]

    def next_on(self, block: int, offset: int) -> int | None:
        """The first later block to be given the byte at ``offset`` in this one."""
        key = block, offset - offset % ALIGNMENT  # no block starts or ends in between
        if key not in self._next_on:  # the search can pass every lap, and many uses repeat it
            self._next_on[key] = self._search_laps(*key)
        return self._next_on[key]

    def first_to_await(self, block: int) -> int | None:
        """The first later block that cannot be taken until this one has been freed.

        Until then the tail is at most at this one's start, and a block must end before the tail.
        """
        lap, address, found = self._lap_of(block), self.address(block), None
        if lap and not address:  # the tail is still where the lap before ended
            tail = self._before[block] - self._before[self._start(lap - 1)]
            found = self._first_past(lap, tail - 1)
        if found in (None, block):
            found = self._first_past(lap + 1, address - 1)
        if found is None:
            found = self._start(lap + 2)
        return found if found < self._count else None

    def next_capacity(self, block: int) -> int:
        """The least larger heap in which this block, or one before it, goes elsewhere."""
        starts = self._starts[: self._lap_of(block) + 1]
        return min(self._before[b + 1] - self._before[a] for a, b in itertools.pairwise(starts))

    def _search_laps(self, block: int, offset: int) -> int | None:
        address, lap = self.address(block) + offset, self._lap_of(block) + 1
        while self._start(lap) < self._count:
            if (found := self._first_past(lap, address)) is not None:
                return found
            lap += 1
        return None

    def _first_past(self, lap: int, address: int) -> int | None:
        """The first block of ``lap`` to end after ``address``."""
        first, end = self._start(lap), self._start(lap + 1)
        found = bisect.bisect(self._before, self._before[first] + max(address, 0)) - 1
        return found if found < end else None

    def _lap_of(self, block: int) -> int:
        while self._starts[-1] <= block:
            self._start(len(self._starts))
        return bisect.bisect(self._starts, block) - 1

    def _start(self, lap: int) -> int:
        while len(self._starts) <= lap:
            first = self._starts[-1]
            wraps = bisect.bisect(self._before, self._before[first] + self.capacity) - 1
            self._starts.append(min(max(wraps, first + 1), self._count))
        return self._starts[lap]


def offset_in_block(creator: Task, output: Buffer) -> int:
    buffers = (argument.tensor.buffer for argument in creator.outputs)
    return sum(b.padded_bytes for b in itertools.takewhile(lambda b: b is not output, buffers))
