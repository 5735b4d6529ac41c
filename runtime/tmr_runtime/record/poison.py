"""Notes where NumPy kernels and gets meet poison, the bytes with which a new output starts.

A task that declares a write need not make it, so only the data can tell that an element is still
unwritten. But a kernel's reads cannot be seen, and a view may well hold poison that it never uses.
So meeting poison is not yet a bug: it is one when it *shows* in the results.
"""

import zlib
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from tmr_runtime.calls.call import INPUT, OUTPUT, OUTPUT_EXISTING, Accessor, Task
from tmr_runtime.memory.shadows import LARGEST_WITHOUT_WINDOW, flat_over
from tmr_runtime.memory.write_buffer import WriteBuffer
from tmr_runtime.regions.elements import elements
from tmr_runtime.regions.region import Region, overlaps, span
from tmr_runtime.tensors.dtypes import Array, DType, bits_of, poison_byte, without_padding
from tmr_runtime.tensors.tensor import Buffer


@attrs.define
class PoisonRead:
    argument: int | None  # None for a get
    element: Region  # the first that held poison
    effect: int = 0  # a checksum of what the call changed or returned; 0 if there was nothing
    shows: bool = False


PoisonReads = dict[Task | Accessor, list[PoisonRead]]


class PoisonWatch:
    """It looks only into outputs in which some kernel has left poison, which is seldom."""

    def __init__(self, poison: Callable[[DType], int], reads: PoisonReads) -> None:
        self._poison, self._reads = poison, reads
        self._suspects: set[Buffer] = set()

    def suspect(self, task: Task) -> None:
        """For a task whose changes ``follow`` is not given."""
        written = (a.tensor.buffer for a in task.args if a.kind is not INPUT)
        self._suspects.update(buffer for buffer in written if buffer.owner)

    def follow(self, unit: int, writes: WriteBuffer) -> None:
        """Call this after ``seal`` and before the changes land."""
        task, leaves_poison = writes.task, False
        for number, before in writes.before.items():
            buffer = task.args[number].tensor.buffer
            is_output = buffer.owner and task.args[number].kind is not INPUT
            if is_output and self._element(buffer.dtype) in writes.after.get(number, before):
                self._suspects.add(buffer)
                leaves_poison = True
        for number in writes.windows:  # too large to search, so it is taken to have some
            if task.args[number].tensor.buffer.owner:
                self._suspects.add(task.args[number].tensor.buffer)
                leaves_poison = True
        if self._suspects and (writes.changed or leaves_poison):
            for number, element in self._poison_in_reads(unit, writes):
                self._note(task, number, element, writes)

    def got(self, call: Accessor, value: Array) -> None:
        if call.tensor.buffer.owner and (data := value.tobytes()) == self._element(value.dtype):
            read = PoisonRead(None, call.region, zlib.crc32(data), _shows_poison(value))
            self._reads[call] = [read]

    def _element(self, dtype: DType) -> bytes:
        return bytes([self._poison(dtype)]) * dtype.itemsize

    def _poison_in_reads(self, unit: int, writes: WriteBuffer) -> Iterator[tuple[int, Region]]:
        for number, argument in enumerate(writes.task.args):
            tensor, view = argument.tensor, writes.views[number]
            if tensor.buffer not in self._suspects or argument.kind in (OUTPUT, OUTPUT_EXISTING):
                continue
            poison = bits_of(np.frombuffer(self._element(view.dtype), view.dtype))
            footprint = argument.footprint_of(unit)
            if footprint is not None and _is_large_and_in_place(view, tensor.region):
                places = np.concatenate([np.zeros(0, int), *map(elements, footprint)])
                found = places[flat_over(view)[places - tensor.region.offset] == poison]
                if len(found):
                    yield number, span(int(found.min()), 1)
                continue
            is_poison = bits_of(view) == poison
            if footprint is not None and is_poison.any():
                is_poison &= _within(tensor.region, footprint)
            if is_poison.any():
                index = np.unravel_index(is_poison.argmax(), view.shape)
                yield number, span(int(tensor.region.element(index)), 1)

    def _note(self, task: Task, number: int, element: Region, writes: WriteBuffer) -> None:
        reads = self._reads.setdefault(task, [])
        if not (read := next((read for read in reads if read.argument == number), None)):
            reads.append(read := PoisonRead(number, element))
        for changed, change in writes.changed.items():
            values = change.values
            read.effect += zlib.crc32(without_padding(values).tobytes(), 1)
            # Within the run's own outputs it may be padding, which a later kernel masks.
            if not task.args[changed].tensor.buffer.owner and not read.shows:
                read.shows = _shows_poison(values)


def _is_large_and_in_place(view: Array, region: Region) -> bool:
    """Then only its footprint is searched. A copy may have its elements in other places."""
    strides = tuple(stride * view.itemsize for stride in region.strides)
    return view.nbytes >= LARGEST_WITHOUT_WINDOW and view.strides == strides


def _within(view: Region, footprint: tuple[Region, ...]) -> Array:
    """For each element of ``view``, whether the footprint holds it."""
    held = np.zeros(view.end - view.offset, bool)
    for part in (part for part in footprint if overlaps(part, view)):
        np.ndarray(part.shape, bool, held, part.offset - view.offset, part.strides).fill(True)
    return np.ndarray(view.shape, bool, held, 0, view.strides)


def _shows_poison(values: Array) -> bool:
    """Whether they hold a value that is hardly ever computed in any other way."""
    dtype = values.dtype
    if dtype.kind == "f" and dtype.itemsize in (2, 4, 8):
        # Arithmetic passes a NaN's bits on, and a NaN that it makes itself lacks this one.
        telling_bit = 1 << np.finfo(dtype).nmant - 2
        return bool((bits_of(values[np.isnan(values)]) & telling_bit).any())
    if dtype.itemsize < (4 if dtype.kind in "biu" else 2):
        return False
    poison = np.full(dtype.itemsize, poison_byte(dtype), np.uint8).view(dtype)
    return bool((bits_of(values) == bits_of(poison)).any())
