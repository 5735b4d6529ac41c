"""Gives each buffer an address for the child, and finds the buffer behind each address."""

import numpy as np

from tmr_actors.native.addresses import Addresses
from tmr_actors.native.dtypes import dtype_code, dtype_of
from tmr_actors.native.messages import View
from tmr_actors.orchestrator import OrchestratorActor
from tmr_runtime.base.gaps import Gap
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import External
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.regions.region import is_row_major, span, whole
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import DType
from tmr_runtime.tensors.tensor import Tensor, region_within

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

    def __init__(self, actor: OrchestratorActor, addresses: Addresses) -> None:
        self.next_address = ARENA_START
        self._actor, self._addresses = actor, addresses
        self._own: dict[int, Buffer] = {}  # stretches of the child's own memory, by their start
        self._others: dict[tuple[int, DType], Buffer] = {}  # rewrapped

    def describe(self, tensor: Tensor) -> list[int]:
        """The words from which the child makes an external tensor's ``ChipTensor``."""
        buffer, region = tensor.buffer, tensor.region
        if len(region.shape) > 5:
            raise ValueError(f"it has {len(region.shape)} dimensions, and the most is 5")
        if max(*region.shape, *region.strides) >= 1 << 32:
            raise ValueError(f"{buffer.name} has a size or a stride that does not fit in 32 bits")
        if buffer not in self._addresses:
            self._add(self.next_address, buffer)
            self._actor.memory.share(buffer)
            self.next_address += (1 - -2 * buffer.padded_bytes // _GAP) * _GAP
        if self.next_address > ARENA_START + ARENA_SIZE // 2:
            raise ValueError(f"the arguments hold more than {ARENA_SIZE >> 42} TiB")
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
        if view.address + view.bytes > _OWN_START:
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
        owner = None if view.owner == usual else TaskId.from_raw(view.owner)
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
        self._addresses.add(buffer, address, self._actor.scopes.tasks)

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
        buffer = base.rewrapped(f"{base.key}+{offset}:{dtype}", offset, dtype)
        self._others[view.address, dtype] = buffer
        self._actor.perform_now(External(Tensor(buffer, whole(buffer.shape))))
        return buffer

    def _own_around(self, view: View) -> tuple[Buffer, int]:
        """A buffer that reaches far to both sides, so that views which overlap are seen to."""
        for start, buffer in self._own.items():
            if start <= view.address <= view.address + view.bytes <= start + buffer.size:
                return buffer, view.address - start
        memory, size = self._actor.memory, view.bytes + 2 * _OWN_REACH
        buffer = Buffer(f"own memory {len(self._own)}", (size,), np.dtype(np.uint8), size)
        self._addresses.add(buffer, _OWN_START + (len(self._own) << 36), self._actor.scopes.tasks)
        why = "it is the orchestration's own memory, which the emulator does not read"
        memory.describe(buffer, TensorSpec(buffer.shape, buffer.dtype, None, why))
        memory.share(buffer)
        if view.address >= _FIRST_MAPPED and view.address not in _OTHER_CHIPS:
            memory.unknowns.gaps.add(_OWN_MEMORY)
        self._own[view.address - _OWN_REACH] = buffer
        self._actor.perform_now(External(Tensor(buffer, whole(buffer.shape))))
        return buffer, _OWN_REACH
