"""The addresses by which C++ knows buffers, and a task's arguments as its kernel gets them."""

import bisect
import functools
import struct

from tmr_actors.cpp.messages import dtype_code
from tmr_runtime.calls.call import Task
from tmr_runtime.regions.region import Dims, is_contiguous_on_device, strided
from tmr_runtime.tensors.dtypes import DType
from tmr_runtime.tensors.tensor import Buffer, Tensor

# The two parts of a ChipTensor, as in child/kernels/launch.h.
_PLACE, _FORM = struct.Struct("=4Q"), struct.Struct("=iIB??B5IQ6I32x")


def serial(launch: int, order: int) -> int:
    """Tells a task from all others of its run, and grows within a launch."""
    return launch << 32 | order


class Addresses:
    """No two buffers of a run share one, even if they share their bytes in a heap."""

    def __init__(self) -> None:
        self.buffers: dict[int, Buffer] = {}
        self.tasks_before: dict[Buffer, int] = {}  # the next task's ``serial``, when it was made
        self.next_by_chip: dict[int | None, int] = {}  # for its next launch to go on from
        self.own_memories = 0  # how many stretches of an orchestration's own have been made tensors
        self._of: dict[Buffer, int] = {}
        self._starts: list[int] = []

    def __contains__(self, buffer: Buffer) -> bool:
        return buffer in self._of

    def add(self, buffer: Buffer, address: int, tasks_before: int) -> None:
        self.buffers[address], self._of[buffer] = buffer, address
        self.tasks_before[buffer] = tasks_before
        bisect.insort(self._starts, address)

    def of(self, buffer: Buffer) -> int:
        return self._of[buffer.root] + buffer.base_offset

    def around(self, address: int, reach: int = 0) -> tuple[Buffer, int]:
        """The last buffer that starts within ``reach`` past ``address``, and the offset from it."""
        start = self._starts[max(0, bisect.bisect(self._starts, address + reach) - 1)]
        return self.buffers[start], address - start

    def holding(self, address: int) -> tuple[Buffer, int] | None:
        """The buffer that has this byte, if any has, and the byte's offset in it."""
        buffer, offset = self.around(address)
        return (buffer, offset) if 0 <= offset < buffer.size * buffer.dtype.itemsize else None

    def arguments_of(self, task: Task) -> bytes:
        """The part of a request to run a unit that is the same for all the task's units."""
        place = task.scope.chip or 0, serial(task.id.launch, task.order)
        head = struct.pack("=4Q", *place, len(task.args), len(task.words))
        tensors = [self._descriptor(argument.tensor) for argument in task.args]
        return b"".join([head, *tensors, struct.pack(f"={len(task.words)}Q", *task.words)])

    def _descriptor(self, tensor: Tensor) -> bytes:
        buffer, region = tensor.buffer, tensor.region
        size, owner = buffer.capacity * buffer.dtype.itemsize, tensor.owner_task_id.raw
        place = _PLACE.pack(self.of(buffer), size, owner, region.offset)
        return place + _form(region.shape, region.strides, buffer.dtype, tensor.manual_dep)


@functools.lru_cache(1 << 10)
def _form(shape: Dims, strides: Dims, dtype: DType, manual_dep: bool) -> bytes:
    region, unused = strided(0, shape, strides), (0,) * (5 - len(shape))
    return _FORM.pack(
        *(0, len(shape), dtype_code(dtype), manual_dep, is_contiguous_on_device(region), 0),
        *(*shape, *unused, region.end, *strides, *unused, dtype.itemsize),
    )
