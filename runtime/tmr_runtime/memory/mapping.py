"""The sparse mapping that holds a C++ program's tensors, and that its kernels' process shares.

It is one file in memory, of which only the parts that are used cost anything. The file grows by
*extents*. Each has bytes, then a *flag* for each byte that says whether its value is known, and
then a *state* for each page. While all of a page is alike its state stands for its flags, and often
for its bytes too, so that weights which are only a shape cost nothing.

``child/kernels/buffer.h`` reads and writes the same layout, and says what each flag means.
"""

import functools
import mmap
import os
from typing import NamedTuple

import attrs
import numpy as np

from tmr_runtime.base.errors import misuse
from tmr_runtime.regions.elements import Runs
from tmr_runtime.regions.region import Region, is_dense
from tmr_runtime.tensors.dtypes import Array
from tmr_runtime.tensors.tensor import ALIGNMENT

# A byte's flag. Those between the first two mark stand-ins, and those above the last, traces.
KNOWN, UNCHOSEN, UNKNOWN = 1, 126, 127
_AS_IT_BEGAN, _ALL_UNKNOWN, _ALL_KNOWN, _MIXED = range(4)  # a page's state
_SMALLEST_EXTENT = 256 << 20
_MOST_PAGES = 1 << 22  # of an argument. A larger one has larger pages.


class Extent(NamedTuple):
    start: int  # in the file
    capacity: int
    memory: mmap.mmap


@attrs.define(slots=False)
class Pages:
    """One buffer's part of the mapping. It begins as ``pattern``, repeated, with ``flag``."""

    extent: Extent
    offset: int
    size: int  # in bytes
    page_size: int
    pattern: Array
    flag: int

    def copy_in(self) -> None:
        """Put a pattern that is as long as the buffer in place, for another process to see."""
        self._data.reshape(-1)[: self.size] = self.pattern
        self._states[...] = _ALL_KNOWN
        self.pattern = self.pattern[:0]

    def open(self, region: Region, width: int, start: int) -> tuple[Array, Array]:
        """The bytes of some elements and their flags, each with a last axis for an element's own.

        The elements have ``width`` bytes, and are counted from the byte ``start``.
        """
        self._spell_out(self._pages_of(region, width, start))
        shape, strides = (*region.shape, width), (*(s * width for s in region.strides), 1)
        first = start + region.offset * width
        data = np.ndarray(shape, np.uint8, self._data, first, strides)
        return data, np.ndarray(shape, np.uint8, self._flags, first, strides)

    def release(self) -> None:
        release(self.extent, self.offset, self.size)

    def _pages_of(self, region: Region, width: int, start: int) -> Array:
        first = (start + region.offset * width) // self.page_size
        end = (start + region.end * width - 1) // self.page_size + 1
        if is_dense(region):
            return np.arange(first, end)
        runs, steps = Runs.of([region]), np.zeros(end - first + 1, int)
        np.add.at(steps, (start + runs.starts * width) // self.page_size - first, 1)
        np.add.at(steps, (start + runs.ends * width - 1) // self.page_size + 1 - first, -1)
        return first + np.flatnonzero(steps.cumsum())

    def _spell_out(self, pages: Array) -> None:
        """Give these pages bytes and flags of their own."""
        states = self._states[pages]
        if states.min() == _MIXED:
            return
        pages, states = pages[states != _MIXED], states[states != _MIXED]
        fresh = pages[states == _AS_IT_BEGAN]
        if len(self.pattern) > self.page_size:
            for page in fresh:
                part = self.pattern[page * self.page_size :][: self.page_size]
                self._data[page, : len(part)] = part
        elif len(self.pattern):
            self._data[fresh] = np.resize(self.pattern, self.page_size)
        self._flags[pages] = np.array([self.flag, UNKNOWN, KNOWN], np.uint8)[states, None]
        self._states[pages] = _MIXED

    @functools.cached_property
    def _states(self) -> Array:
        start = 2 * self.extent.capacity + self.offset // ALIGNMENT
        return np.ndarray(-(-self.size // self.page_size), np.uint8, self.extent.memory, start)

    @functools.cached_property
    def _data(self) -> Array:
        return self._by_page(self.offset)

    @functools.cached_property
    def _flags(self) -> Array:
        return self._by_page(self.extent.capacity + self.offset)

    def _by_page(self, start: int) -> Array:
        return np.ndarray((len(self._states), self.page_size), np.uint8, self.extent.memory, start)


class Mapping:
    """``close`` must be called."""

    def __init__(self) -> None:
        self.file = os.memfd_create("tensors")
        self._extent: Extent | None = None
        self._used = self._file_size = 0

    def reserve(self, size: int, purpose: str) -> tuple[Extent, int]:
        """Room that has never been used, and its offset. Raises ``FatalError`` if there is none."""
        size = _rounded_up(size, page_size_for(size))
        if not self._extent or self._used + size > self._extent.capacity:
            capacity = _rounded_up(max(size, self._file_size // 8, 1), _SMALLEST_EXTENT)
            start, length = self._file_size, 2 * capacity + capacity // ALIGNMENT
            try:
                os.ftruncate(self.file, start + length)
                self._extent = Extent(start, capacity, mmap.mmap(self.file, length, offset=start))
            except (OSError, OverflowError):
                raise misuse(f"this machine cannot spare {size} bytes for {purpose}") from None
            self._used, self._file_size = 0, start + length
        self._used += size
        return self._extent, self._used - size

    def close(self) -> None:
        os.close(self.file)
        self._extent = None


def release(extent: Extent, offset: int, size: int) -> None:
    """Give the machine back the bytes and flags of some room that will not be used again."""
    start, end = _rounded_up(offset, mmap.PAGESIZE), (offset + size) & -mmap.PAGESIZE
    for first in (start, extent.capacity + start) if start < end else ():
        extent.memory.madvise(mmap.MADV_REMOVE, first, end - start)


def page_size_for(size: int) -> int:
    return max(ALIGNMENT, 1 << (size // _MOST_PAGES).bit_length())


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
