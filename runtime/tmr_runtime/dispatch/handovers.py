"""Hand-overs: the ways in which one unit lets another go on, and in which a unit waits.

There are two. A *signal* is an integer in tensor memory, its *cell*, which any task can change or
wait for. A *channel* stays within a task, and counts how often each unit has sent on it. Pipes and
barriers are made of channels.

Hand-overs cut a unit's run into *phases*: the first one opens phase 1, and so on.
"""

from typing import NamedTuple

from msgspec import Struct

from tmr_runtime.base.sites import Site
from tmr_runtime.regions.region import Region, span
from tmr_runtime.tensors.buffer import Buffer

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


class Await(Struct, frozen=True, gc=False):
    """Waits until a cell compares true with ``value``."""

    cell: Cell
    comparison: str | None  # None for a loop that polls several cells, whose rule is not known
    value: int  # in such a loop, how many notifies the run had made
    line: Site | None
    is_bounded: bool = False  # a loop that gives up in the end

    def __str__(self) -> str:
        if self.comparison is None:
            return f"a change in what it polls, such as {self.cell}"
        return f"{self.cell} {self.comparison} {self.value}"


class FromOtherChip(Struct, frozen=True, gc=False):
    """A wait that only another chip could end. It passes at once, and orders nothing."""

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
