"""Memory for a program whose kernels are not run, so that only the orchestration touches it."""

from typing import Any

import attrs
import numpy as np

from tmr_runtime.calls.call import NOT_UPLOADED, Direction, Task
from tmr_runtime.memory.stores import ElementMemory, lay_out
from tmr_runtime.memory.unknowns import Unknowns
from tmr_runtime.regions.region import Dims, Region, whole
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import Array, DType, poison_byte

_PAGE = 4096


@attrs.frozen(eq=False)
class TensorSpec:
    """An external tensor that costs no memory unless each of its elements is given."""

    shape: Dims
    dtype: DType
    values: Array | None  # all its elements, or one for all of them; None if they are unknown
    why_unknown: str = "only the tensor's shape was given"
    is_window: bool = False  # other chips may write it at any time
    is_default: bool = False  # its values are zeros that stand in for integers which nobody gave
    direction: Direction | None = None
    is_input: bool = True  # or else no file could give its values

    @property
    def is_missing(self) -> bool:
        is_uploaded = self.direction not in NOT_UPLOADED
        return self.values is None and self.is_input and is_uploaded and not self.is_window


class SparseMemory(ElementMemory):
    """A page of a buffer is made when it is first touched. What it was given is never changed."""

    def __init__(self) -> None:
        super().__init__()
        self._given: dict[Buffer, Array] = {}  # bytes that repeat to fill the buffer
        self._pages: dict[tuple[Buffer, int], Array] = {}
        self._defaults = Unknowns()

    def mark_as_default(self, buffer: Buffer) -> None:
        self._defaults.add(buffer, whole(buffer.shape), buffer.name)

    def default_in(self, buffer: Buffer, region: Region) -> str | None:
        return buffer.root.name if self._defaults.writer_of(buffer, region) else None

    def attach(self, buffer: Buffer, data: Array) -> None:
        self._given[buffer] = data

    def place(self, task: Task, address: int) -> None:
        lay_out(task, address)
        for output in task.outputs:
            if output.initial_value is not None:
                initial = np.array([output.initial_value], output.tensor.dtype)
                self._given[output.tensor.buffer] = initial.view(np.uint8)

    def read(self, buffer: Buffer, span: Region) -> Array:
        return np.concatenate(self._parts(buffer, span)).view(buffer.dtype)

    def write(self, buffer: Buffer, span: Region, value: Any) -> None:
        self._defaults.set_known(buffer, span)
        data = np.full(span.size, value, buffer.dtype).view(np.uint8)
        for part in self._parts(buffer, span):
            part[...], data = data[: len(part)], data[len(part) :]

    def _parts(self, buffer: Buffer, span: Region) -> list[Array]:
        """The bytes of ``span``, as a view of each page that they lie in."""
        start = buffer.base_offset + span.offset * buffer.dtype.itemsize
        end = start + span.size * buffer.dtype.itemsize
        firsts = range(start - start % _PAGE, end, _PAGE)
        pages = [(self._page(buffer.root, first), first) for first in firsts]
        return [page[max(0, start - first) : end - first] for page, first in pages]

    def _page(self, buffer: Buffer, first: int) -> Array:
        if (buffer, first) not in self._pages:
            given = self._given.get(buffer, np.array([poison_byte(buffer.dtype)], np.uint8))
            self._pages[buffer, first] = given[np.arange(first, first + _PAGE) % len(given)]
        return self._pages[buffer, first]
