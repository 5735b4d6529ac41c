"""The orchestration's tensors: the buffer behind each address, and its own reads and writes.

A value that nobody computed is never answered with 0. It is answered with what the user said to
assume, or else the run stops there as incomplete.
"""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from tmr_actors.cpp import messages
from tmr_actors.cpp.addresses import Addresses, serial
from tmr_actors.cpp.messages import View, dtype_code, dtype_of
from tmr_actors.orchestrator import OrchestratorActor
from tmr_runtime.base.errors import Gap, IncompleteError, default_read, supplying_fix
from tmr_runtime.base.ids import TaskId, launch_prefix
from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, External, Task
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.regions.region import Dims, is_row_major, span, whole
from tmr_runtime.tensors.dtypes import Array, DType
from tmr_runtime.tensors.tensor import Buffer, Tensor, region_within
from tmr_runtime.tensors.windows import LASTING_ADDRESSES

# Linux maps nothing here. The addresses are fixed, since they can reach a log as scalars.
ARENA_START = ARENA_SIZE = 1 << 45
_GAP = 4 << 20  # at least, so that running off one tensor does not reach the next
_OWN_START = 2 * ARENA_START - (1 << 42)  # where kernels find the orchestration's own memory
_OWN_REACH = 16 << 20
_NO_OWNER = TaskId.invalid().raw


_FIRST_MAPPED, _OTHER_CHIPS = 1 << 16, range(1 << 44, 1 << 45)  # nothing can be touched there
_OWN_MEMORY = Gap(
    cause="unseen_access",
    what="what the orchestration does to the memory of its own that it made a tensor",
    why="loads and stores are seen only in arguments and in outputs",
    fix="get that tensor from alloc_tensors, or pass it as an argument",
)


class Tensors:
    """Addresses only grow, so no two buffers ever share one. Methods raise ``ValueError``."""

    def __init__(self, actor: OrchestratorActor, addresses: Addresses, chips: int) -> None:
        """``chips`` is how many share the addresses that are left, if the program has a host."""
        launch, self._end = actor.launch, _OWN_START
        self._actor, self._addresses, self.next_address = actor, addresses, ARENA_START
        if not launch.is_alone:
            share = (_OWN_START - LASTING_ADDRESSES.stop) // chips // _GAP * _GAP
            start = LASTING_ADDRESSES.stop + (launch.chip or 0) * share
            self.next_address, self._end = (
                addresses.next_by_chip.get(launch.chip, start),
                start + share,
            )
        self._own: dict[int, Buffer] = {}  # stretches of the child's own memory, by their start
        self._others: dict[tuple[int, DType], Buffer] = {}  # rewrapped

    def task_ids(self, words: Iterable[int]) -> tuple[TaskId, ...]:
        return tuple(TaskId.from_raw(word, self._actor.launch.number) for word in words)

    def describe(self, tensor: Tensor) -> list[int]:
        """The words from which the child makes an external tensor's ``ChipTensor``."""
        buffer, region = tensor.buffer, tensor.region
        if len(region.shape) > 5:
            raise ValueError(f"it has {len(region.shape)} dimensions, and the most is 5")
        if max(*region.shape, *region.strides) >= 1 << 32:
            raise ValueError(f"{buffer.name} has a size or a stride that does not fit in 32 bits")
        if buffer.base:  # the host's view of a window, which is the largest one that starts there
            place = self._addresses.of(buffer), buffer.dtype
            self._others[place] = max(buffer, self._others.get(place, buffer), key=lambda b: b.size)
        elif buffer not in self._addresses:
            self._add(self.next_address, buffer)
            self._actor.memory.share(buffer)
            self.next_address = self._addresses.next_by_chip[self._actor.launch.chip]
        if self.next_address > self._end:
            raise ValueError("the arguments are too large to be given addresses")
        head = [
            self._addresses.of(buffer),
            buffer.size * buffer.dtype.itemsize,
            dtype_code(buffer.dtype),
        ]
        axes = [word for axis in zip(region.shape, region.strides, strict=True) for word in axis]
        return [*head, is_row_major(region), len(region.shape), *axes]

    def new_output(self, view: View, owner: TaskId, number: int, name: str | None) -> Tensor:
        region = whole(view.shape)
        dtype = dtype_of(view.dtype)
        buffer = Buffer(f"{owner}.{number}", view.shape, dtype, region.end, None, owner, name)
        if view.address + view.bytes > self._end:
            raise ValueError("the run's outputs are too many, or too large, to be given addresses")
        self._add(view.address, buffer)
        return Tensor(buffer, region, view.manual_dep)

    def tensor(self, view: View) -> Tensor:
        buffer, dtype = self._addresses.buffers.get(view.address), dtype_of(view.dtype)
        if not (shape := view.shape):
            raise ValueError("a ChipTensor is used that was never given a value")
        if buffer is None or buffer.dtype != dtype:
            buffer = self._other(view, dtype)
        region = whole(shape)
        is_whole = shape == buffer.shape and not view.offset and view.strides == region.strides
        if not is_whole and 0 not in shape:
            region = region_within(buffer, view.offset, shape, view.strides)
        usual = buffer.owner.raw if buffer.owner else _NO_OWNER
        owner = None if view.owner == usual else self.task_ids([view.owner])[0]
        return Tensor(buffer, region, view.manual_dep, owner)

    def behind_pointer(self, address: int, size: int) -> tuple[Tensor, int]:
        """The elements that hold these bytes, and where in the first of them the bytes start."""
        buffer, start = self._around(address)
        width = buffer.dtype.itemsize
        if not 0 <= start <= start + size <= buffer.size * width:
            has = f"{buffer.name}, which has {buffer.size * width:,}"
            raise ValueError(f"a pointer reaches bytes {start:,} to {start + size - 1:,} of {has}")
        first, end = start // width, -(-(start + size) // width)
        return Tensor(buffer, span(first, end - first)), start % width

    def _add(self, address: int, buffer: Buffer) -> None:
        self._actor.memory.unknowns.tensor_names |= {buffer.name, buffer.key}
        self._addresses.add(buffer, address, self._next_serial)
        room = (1 - -2 * buffer.padded_bytes // _GAP) * _GAP
        self._addresses.next_by_chip[self._actor.launch.chip] = address + room

    @property
    def _next_serial(self) -> int:
        return serial(self._actor.launch.number, self._actor.scopes.tasks)

    def _around(self, address: int) -> tuple[Buffer, int]:
        """The buffer that ``address`` is in or just beside, and its offset in that buffer."""
        if not self._addresses.buffers:
            raise ValueError(f"the address {address:#x} is in no tensor")
        return self._addresses.around(address, _GAP // 2)

    def _other(self, view: View, dtype: DType) -> Buffer:
        """A buffer that the orchestration has made up, with ``make_tensor_external``."""
        if known := self._others.get((view.address, dtype)):
            return known
        if not view.address:
            raise ValueError("a tensor's address is null")
        in_arena = view.address // ARENA_SIZE == 1
        base, offset = self._around(view.address) if in_arena else self._own_around(view)
        if offset < 0:
            raise ValueError(f"a tensor's address is {-offset} bytes before {base.name}")
        prefix = launch_prefix(self._actor.launch.number) if base.window else ""
        buffer = base.rewrapped(f"{prefix}{base.key}+{offset}:{dtype}", offset, dtype)
        self._others[view.address, dtype] = buffer
        self._actor.perform_now(External(Tensor(buffer, whole(buffer.shape))))
        return buffer

    def _own_around(self, view: View) -> tuple[Buffer, int]:
        """A buffer that reaches far to both sides, so that views which overlap are seen to."""
        for start, buffer in self._own.items():
            if start <= view.address <= view.address + view.bytes <= start + buffer.size:
                return buffer, view.address - start
        memory, size = self._actor.memory, view.bytes + 2 * _OWN_REACH
        number, self._addresses.own_memories = (
            self._addresses.own_memories,
            self._addresses.own_memories + 1,
        )
        buffer = Buffer(f"own memory {number}", (size,), np.dtype(np.uint8), size)
        self._addresses.add(buffer, _OWN_START + (number << 36), self._next_serial)
        why = "it is the orchestration's own memory, which the emulator does not read"
        memory.describe(buffer, TensorSpec(buffer.shape, buffer.dtype, None, why))
        memory.share(buffer)
        if view.address >= _FIRST_MAPPED and view.address not in _OTHER_CHIPS:
            memory.unknowns.gaps.add(_OWN_MEMORY)
        self._own[view.address - _OWN_REACH] = buffer
        self._actor.perform_now(External(Tensor(buffer, whole(buffer.shape))))
        return buffer, _OWN_REACH


def padded(index: Dims, tensor: Tensor) -> Dims:
    """Indices that are not given count as 0."""
    return index + (0,) * (len(tensor.shape) - len(index))


class Elements:
    """Methods raise ``ValueError`` for a view that is not possible."""

    def __init__(self, actor: OrchestratorActor, tensors: Tensors) -> None:
        self._actor, self._tensors, self._memory = actor, tensors, actor.memory
        self._default_reads: dict[object, Gap] = {}  # since the last submit

    def settle(self) -> None:
        """The orchestration has moved on, so the zeros that it last read were no part of a wait."""
        while self._default_reads:
            self._memory.unknowns.gaps.add(self._default_reads.popitem()[1])

    async def through_accessor(self, message: messages.Access, site: Site | None) -> bytes:
        """Returns the child's answer, which for a set is empty."""
        tensor = self._tensors.tensor(message.view)
        deps = self._tensors.task_ids(message.deps)
        call = self._call(site, tensor, padded(message.index, tensor), deps)
        if message.bits is None:
            return await self._read(call)
        await self._write(call, low_bytes(message.bits, tensor.dtype), is_whole=True)
        return b""

    async def through_pointer(self, message: messages.Pointer, site: Site | None) -> bytes:
        tensor, into = self._tensors.behind_pointer(message.address, message.size)
        call = attrs.evolve(self._call(site, tensor, (0,), ()), raw=True)
        if message.data is None:
            return bytes(8) + (await self._read(call))[into : into + message.size]
        elements = self._memory.read(tensor.buffer, tensor.region)
        elements.view(np.uint8)[into : into + message.size] = np.frombuffer(message.data, np.uint8)
        await self._write(call, elements, is_whole=message.size == elements.nbytes)
        return b""

    def _call(self, site: Site | None, tensor: Tensor, index: Dims, deps: Any) -> Accessor:
        scopes = self._actor.scopes
        return Accessor("get", scopes.accessors, scopes.current, site, tensor, index, deps)

    async def _read(self, call: Accessor) -> bytes:
        if (elements := await self._actor.perform(call)) is None:
            raise self._stop_at(call)
        buffer, region = call.tensor.buffer, call.region
        is_assumed = self._memory.unknowns.to_assume and self._memory.why_unknown(buffer, region)
        if not is_assumed and (tensor := self._memory.default_in(buffer, region)):
            gap = default_read(tensor, "the orchestration", call.site)
            self._default_reads[call.site, buffer, region] = gap
        elif self._default_reads:  # it has polled until something wrote the element
            self._default_reads.pop((call.site, buffer, region), None)
        return bytes(elements.tobytes())

    async def _write(self, call: Accessor, elements: Array, is_whole: bool) -> None:
        self.settle()
        buffer = call.tensor.buffer
        writer = None if is_whole else self._memory.why_unknown(buffer, call.region)
        await self._actor.perform(attrs.evolve(call, op="set", value=elements))
        if writer:
            self._memory.forget(buffer, call.region, writer)
        else:
            self._memory.unknowns.set_known(buffer, call.region)

    def _stop_at(self, call: Accessor) -> IncompleteError:
        writer = self._memory.why_unknown(call.tensor.buffer, call.region)
        buffer, region = call.tensor.buffer.in_base(call.region)
        if isinstance(writer, Task):
            fate = "does not compute it" if self._memory.sharer else "was not run"
            writer = f"{writer}, submitted{at(writer.site)}, would write it, but {fate}"
        why = f"the orchestration reads {buffer.describe(region)}, which nobody computed: {writer}"
        fix = supplying_fix(buffer.name)
        return IncompleteError.stop("unknown_value", call.site, why, fix, buffer.name)


def low_bytes(word: int, dtype: DType) -> Array:
    """One element, made of a word's low bytes."""
    return np.frombuffer(word.to_bytes(8, "little"), dtype, 1)
