"""Accesses: each is one region that a call reads or writes, as far as the checker can know.

An access is *declared* if it comes from an argument's view or footprint, and *observed* if a kernel
was seen to make it. Of a NumPy kernel only writes can be observed; of a C++ kernel, all can.
"""

import enum
from typing import NamedTuple

from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import INPUT, NO_DEP, Accessor, Kind, Task
from tmr_runtime.memory.writes.write_buffer import WriteBuffer
from tmr_runtime.regions.region import Region
from tmr_runtime.regions.runs import Runs
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.tensor import Tensor


class Mode(enum.IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2


READ, WRITE, ATOMIC = Mode


class Use(enum.IntEnum):
    DATA = 0
    SIGNAL = 1  # a wait or a notify. Two of these never conflict.
    SLOT = 2  # a pipe's own transfer
    ASSUMED = 3  # a read by an async kernel, which cannot be seen
    UNFOLLOWED = 4  # a volatile one, by a line that has had all its tries at being a hand-over


DATA, SIGNAL, SLOT, ASSUMED, UNFOLLOWED = Use


class Access(NamedTuple):
    call: Task | Accessor
    argument: int | None  # None for an accessor, an operand, and a tensor that is no argument
    buffer: Buffer
    region: Region
    mode: Mode
    unit: int | None = None  # None for the task as a whole
    observed: bool = False
    line: Site | None = None  # within the kernel, where its runner can tell
    is_cached: bool = False  # these two are as in a ``Touch``
    is_written: bool = False
    is_stray: bool = False  # the task's arguments do not allow it
    phase: int = 0  # how many hand-overs its unit had made
    use: Use = DATA
    starts_outside: bool = False  # and so are these
    exchanged: int | None = None

    @property
    def kind(self) -> Kind | None:
        if isinstance(self.call, Accessor) or self.argument is None:
            return None
        return self.call.args[self.argument].kind

    @property
    def tensor(self) -> Tensor:
        """The view through which it is made."""
        if isinstance(self.call, Accessor):
            return self.call.tensor
        if self.argument is not None:
            return self.call.args[self.argument].tensor
        if self.is_operand and self.call.predicate:
            return self.call.predicate.tensor
        return Tensor(self.buffer, self.region)

    @property
    def is_operand(self) -> bool:
        return self.argument is None and isinstance(self.call, Task) and not self.observed

    @property
    def is_exact(self) -> bool:
        """Whether it surely happens, rather than being only allowed by an argument."""
        return self.observed or self.argument is None

    @property
    def verb(self) -> str:
        return "read" if self.mode is Mode.READ else "write"

    @property
    def what(self) -> str:
        return self.buffer.describe(self.region)

    @property
    def who(self) -> str:
        if isinstance(self.call, Accessor):
            return "the orchestration"
        return f"the predicate of {self.call}" if self.is_operand else str(self.call)

    @property
    def who_exactly(self) -> str:
        """With its block and lane, if the task has several."""
        if isinstance(self.call, Task) and self.unit is not None and self.call.units > 1:
            return f"{self.call.describe_unit(self.unit)} of {self.call}"
        return self.who

    def in_base(self) -> "Access":
        buffer, region = self.buffer.in_base(self.region)
        return self._replace(buffer=buffer, region=region)

    def place(self) -> tuple[object, Region]:
        """Its storage and its region there. Arrays that share memory are compared in bytes."""
        return self.buffer.place(self.region)


def declared_accesses(task: Task) -> list[Access]:
    """What a task's arguments say that its kernels touch."""
    found = []
    for number, argument in enumerate(task.args):
        kind, tensor = argument.kind, argument.tensor
        if argument.atomic and kind is not INPUT:
            mode = ATOMIC
        else:
            mode = READ if kind is INPUT or kind is NO_DEP else WRITE
        for region in (tensor.region,) if argument.touches is None else argument.touches:
            if region.end != region.offset:
                found.append(Access(task, number, tensor.buffer, region, mode))
    return found


class SeenWrite(NamedTuple):
    """What one unit of a NumPy kernel changed in one argument."""

    task: Task
    argument: int
    unit: int
    regions: list[Region] | Runs

    @property
    def kind(self) -> Kind:
        return self.task.args[self.argument].kind

    @property
    def buffer(self) -> Buffer:
        return self.task.args[self.argument].tensor.buffer

    def access(self, region: Region) -> Access:
        place, is_stray = (self.buffer, region), self.kind is INPUT
        return Access(self.task, self.argument, *place, WRITE, self.unit, True, is_stray=is_stray)


def seen_writes(task: Task, unit: int, writes: WriteBuffer) -> list[SeenWrite]:
    """What a unit changed, on each argument where the declaration does not already tell it all."""
    found = []
    for number in writes.changed:
        argument = task.args[number]
        if task.units > 1 or argument.kind in (INPUT, NO_DEP) or argument.touches is not None:
            found.append(SeenWrite(task, number, unit, writes.regions(number)))
    return found
