"""Hand-overs: the ways in which one unit lets another go on, and in which a unit waits.

There are two. A *signal* is an integer in tensor memory, its *cell*, which any task can change or
wait for. A *channel* stays within a task, and counts how often each unit has sent on it. Pipes and
barriers are made of channels.

Hand-overs cut a unit's run into *phases*: the first one opens phase 1, and so on.
"""

import enum
from typing import NamedTuple

from msgspec import Struct

from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import COMPARISONS
from tmr_runtime.regions.region import Region, span
from tmr_runtime.tensors.tensor import Buffer

ABSENT = -1  # stands for a lane that the task does not have


class Cell(NamedTuple):
    """A change that is no notify, such as clearing it, begins a new *epoch* of a cell."""

    buffer: Buffer
    offset: int  # in bytes
    width: int
    epoch: int = 0
    initial: int = 0  # its value when the epoch began

    @property
    def place(self) -> tuple[Buffer, int]:
        """What all its epochs have in common."""
        return self.buffer, self.offset

    @property
    def region(self) -> Region:
        size = self.buffer.dtype.itemsize
        first = self.offset // size
        return span(first, (self.offset + self.width - 1) // size + 1 - first)

    @property
    def name(self) -> str:
        """Of its tensor."""
        return self.buffer.name_of(self.region)

    def __str__(self) -> str:
        return self.buffer.describe(self.region)


class Notify(Struct, frozen=True, gc=False):
    cell: Cell
    value: int  # what it adds, or sets
    is_set: bool
    line: Site | None
    is_implied: bool = False  # a volatile store or an atomic, which may be no signal at all

    def result(self, before: int) -> int:
        return self.value if self.is_set else before + self.value


class Bound(enum.IntEnum):
    """Whether a hand-written loop would give up."""

    NONE = 0
    FAR = 1  # it counts its turns, but was not seen to give up
    NEAR = 2  # it does, so it orders nothing


class Await(Struct, frozen=True, gc=False):
    """Waits until a cell compares true with ``value``.

    The test of a hand-written loop may be known only by the values that it ``rejects``. Any other
    might then end it, and the comparison serves only to describe it.
    """

    cell: Cell
    comparison: str | None  # None for a loop that reads several cells, whose rule is not known
    value: int  # in such a loop, how many notifies the run had made
    line: Site | None
    bound: Bound = Bound.NONE
    rejects: tuple[tuple[int, int], ...] = ()  # ranges, each from its first value to its last
    others: tuple[Cell, ...] = ()  # the rest of those several cells
    is_ticket: bool = False  # no loop, but an atomic whose result lets the unit skip one
    is_deferred: bool = False  # its kernel has returned, and only the task's completion waits

    def passes(self, value: int) -> bool:
        return self.passes_within(value, value)

    def passes_within(self, low: int, high: int) -> bool:
        """Whether some value from ``low`` to ``high`` might end it."""
        if self.rejects:
            return not any(first <= low and high <= last for first, last in self.rejects)
        test = COMPARISONS[self.comparison or "!="]
        return any(test(v, self.value) for v in (low, high, min(max(self.value, low), high)))

    def __str__(self) -> str:
        if self.comparison is None:
            return f"a change in what it polls, such as {self.cell}"
        if self.rejects and self.comparison == "!=":
            return f"a value of {self.cell} that ends its loop"
        return f"{self.cell} {self.comparison} {self.value}"


def deferred_wait(cell: Cell, at_least: int, line: Site | None) -> Await:
    """The device reads the cell as unsigned, so a negative value passes."""
    top = 1 << 8 * cell.width
    rejects = (0, at_least - 1), *([(-top, at_least - top - 1)] if 2 * at_least > top else [])
    return Await(cell, ">=", at_least, line, rejects=rejects, is_deferred=True)


class FromOtherChip(Struct, frozen=True, gc=False):
    """In a recording of one chip alone: a wait that was let through, and orders nothing."""

    cell: Cell
    line: Site | None


class Send(Struct, frozen=True, gc=False):
    channel: str  # in words that can follow "waits for"
    line: Site | None


class Receive(Struct, frozen=True, gc=False):
    """Waits until each of ``peers``, which are units of its task, has sent ``count`` times."""

    channel: str
    peers: tuple[int, ...]
    count: int
    line: Site | None
    optional: int | None = None  # a peer that may also have ended

    def __str__(self) -> str:
        return self.channel


UnitWait = Await | Receive
OnCell = Notify | Await | FromOtherChip
Handover = OnCell | Send | Receive
