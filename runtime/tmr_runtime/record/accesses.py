"""What each call really reads and writes, as far as the checker can know."""

import enum
from typing import NamedTuple

from tmr_runtime.calls.call import Accessor, Kind, Task
from tmr_runtime.findings.finding import Side
from tmr_runtime.record.recording import Recording
from tmr_runtime.regions.elements import subtract
from tmr_runtime.regions.region import Region, strided
from tmr_runtime.tensors.buffer import Buffer


class Mode(enum.IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2


class Access(NamedTuple):
    call: Task | Accessor
    argument: int | None  # None for an accessor, and for a predicate's operand
    buffer: Buffer
    region: Region
    mode: Mode

    @property
    def kind(self) -> Kind | None:
        if isinstance(self.call, Accessor) or self.argument is None:
            return None
        return self.call.args[self.argument].kind

    @property
    def is_operand(self) -> bool:
        return self.argument is None and isinstance(self.call, Task)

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

    def side(self) -> Side:
        return Side.of(self.call, self.verb, self.what, self.argument)

    def place(self) -> tuple[object, Region]:
        """Its storage and its region there. Arrays that share memory are compared in bytes."""
        return place_of(self.buffer, self.region)


def place_of(buffer: Buffer, region: Region) -> tuple[object, Region]:
    if buffer.alias is None:
        return buffer, region
    width = buffer.dtype.itemsize
    offset = buffer.alias.byte_offset + region.offset * width
    strides = (*(stride * width for stride in region.strides), 1)
    return buffer.alias.group, strided(offset, (*region.shape, width), strides)


def accesses_of(call: Task | Accessor, recording: Recording) -> list[Access]:
    if isinstance(call, Accessor):
        mode = Mode.READ if call.op == "get" else Mode.WRITE
        return [Access(call, None, call.tensor.buffer, call.region, mode)]
    found = []
    if predicate := call.predicate:
        found.append(Access(call, None, predicate.tensor.buffer, predicate.region, Mode.READ))
    if not recording.ran(call):
        return found
    for number, argument in enumerate(call.args):
        if argument.atomic and argument.kind is not Kind.INPUT:
            mode = Mode.ATOMIC
        else:
            mode = Mode.READ if argument.kind in _READS else Mode.WRITE
        tensor = argument.tensor
        for region in (tensor.region,) if argument.touches is None else argument.touches:
            if region.end != region.offset:
                found.append(Access(call, number, tensor.buffer, region, mode))
    if call.id in recording.seen:
        found += _no_dep_writes(call, found, recording)
    return found


_READS = (Kind.INPUT, Kind.NO_DEP)


def _no_dep_writes(task: Task, declared: list[Access], recording: Recording) -> list[Access]:
    """What ``NO_DEP`` arguments were seen to change, less what other arguments write."""
    writes = []
    for _, seen in sorted(recording.seen[task.id].items()):
        for number, regions in seen.items():
            argument = task.args[number]
            if argument.kind is Kind.NO_DEP and not argument.atomic:
                buffer = argument.tensor.buffer
                others = [a.region for a in declared if a.buffer is buffer and a.mode]
                for region in subtract(regions, others):
                    writes.append(Access(task, number, buffer, region, Mode.WRITE))
    return writes
