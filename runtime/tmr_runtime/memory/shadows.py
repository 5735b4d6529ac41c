"""Finds writes that nobody saw, in buffers that are too large to compare after each kernel.

Such a buffer gets a *shadow*: a copy, to which each known write is made as well. Wherever the two
then differ, some kernel has strayed.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tmr_runtime.regions.region import Region, span
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import Array, bits_of

SMALLEST_SHADOWED = 256 << 10  # bytes. A smaller view is compared whole just as soon.


def flat_over(view: Array) -> Array:
    """The bits of all elements from its first to its last, with those in its gaps."""
    reach = sum((n - 1) * stride for n, stride in zip(view.shape, view.strides, strict=True))
    return as_strided(bits_of(view), (reach // view.itemsize + 1,), (view.itemsize,))


class Shadows:
    """Every write to a buffer that has a shadow must go through ``store``, or else it has strayed.

    Attributes:
        strays: for each buffer with such a write, one element that it changed.
    """

    def __init__(self) -> None:
        self.strays: dict[Buffer, Region] = {}
        self._pairs: dict[Buffer, tuple[int, Array, Array]] = {}  # an address, the elements, a copy

    def __contains__(self, buffer: Buffer) -> bool:
        return buffer in self._pairs

    def add(self, buffer: Buffer, all_elements: Array) -> None:
        self._pairs[buffer] = _address(all_elements), all_elements, all_elements.copy()

    def store(self, view: Array, where: Any, values: Any) -> None:
        """Carry out ``view[where] = values``."""
        address = _address(view) if self._pairs else 0
        for buffer, (start, real, copy) in self._pairs.items():
            if start <= address and address + flat_over(view).nbytes <= start + real.nbytes:
                twin = np.ndarray(
                    view.shape, view.dtype, copy.view(np.uint8), address - start, view.strides
                )
                if (bits_of(twin)[where] != bits_of(view)[where]).any():  # which this would hide
                    self._compare(buffer)
                twin[where] = values
        view[where] = values

    def remove(self, buffer: Buffer) -> None:
        if buffer in self._pairs:
            self._compare(buffer)
            del self._pairs[buffer]

    def close(self) -> None:
        for buffer in list(self._pairs):
            self.remove(buffer)

    def _compare(self, buffer: Buffer) -> None:
        _, real, copy = self._pairs[buffer]
        if buffer not in self.strays and (differs := bits_of(real) != bits_of(copy)).any():
            self.strays[buffer] = span(int(differs.argmax()), 1)


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
