"""Finds what a NumPy kernel changes, even in buffers that are too large to compare after each call.

Such a buffer gets a *shadow*: a copy, to which each known write is made as well. Wherever the two
then differ, some kernel has strayed: outside its footprint, or into an ``INPUT``, whose read-only
flag ``np.add.at`` and torch ignore.

Comparing a whole cache after each task that writes one row of it would take quadratic time. So only
a *window*, the elements of the footprint, is compared after the call. A write outside it is found
later, by a shadow. A rerun with that element in every window tells who made it.
"""

import collections
from collections.abc import Iterator, Mapping, Sequence
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from tmr_runtime.calls.call import Task
from tmr_runtime.regions.elements import elements
from tmr_runtime.regions.region import Dims, Region, overlaps, span
from tmr_runtime.tensors.dtypes import Array, bits_of
from tmr_runtime.tensors.tensor import Buffer

Positions = tuple[Array, ...]  # of some elements, on each axis

_SPARSE = 64  # positions take less room than a mask if at most one element in so many changed


class Change(NamedTuple):
    """``array[where] = values`` makes it."""

    where: EllipsisType | Array | Positions
    values: Array

    @classmethod
    def between(cls, old: Array, new: Array) -> "Change":
        mask = bits_of(old) != bits_of(new)
        if (count := np.count_nonzero(mask)) == mask.size:
            return cls(..., new)
        if count * _SPARSE > mask.size:
            return cls(mask, new[mask])
        where = np.unravel_index(np.flatnonzero(mask), mask.shape)
        return cls(where, new[where])

    def positions(self, shape: Dims) -> Positions:
        if isinstance(self.where, tuple):
            return self.where
        return np.nonzero(np.ones(shape, bool) if self.where is ... else self.where)


# In bytes. Up to these sizes, an input and a writable view are compared whole after each call.
LARGEST_COMPARED, LARGEST_WITHOUT_WINDOW = 32 << 10, 256 << 10
LARGEST_SHADOWED_INPUT = 256 << 20


def flat_over(view: Array) -> Array:
    """The bits of all elements from its first to its last, with those in its gaps."""
    reach = sum((n - 1) * stride for n, stride in zip(view.shape, view.strides, strict=True))
    return as_strided(bits_of(view), (reach // view.itemsize + 1,), (view.itemsize,))


def may_overlap_itself(view: Array) -> bool:
    reach = view.itemsize
    for stride, count in sorted(zip(view.strides, view.shape, strict=True)):
        if count > 1 and stride < reach:
            return bool(view.size)
        reach += stride * (count - 1)
    return False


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
        self._pairs[buffer] = byte_bounds(all_elements)[0], all_elements, all_elements.copy()

    def store(self, view: Array, where: Any, values: Any) -> None:
        """Carry out ``view[where] = values``."""
        for buffer, twin in self._twins(view) if self._pairs else ():
            if (bits_of(twin)[where] != bits_of(view)[where]).any():  # which this would hide
                self._compare(buffer)
            twin[where] = values
        view[where] = values

    def store_in_copy(self, view: Array, where: Any, values: Any) -> None:
        for _, twin in self._twins(view):
            twin[where] = values

    def _twins(self, view: Array) -> Iterator[tuple[Buffer, Array]]:
        """The same view of the shadow that covers it, if one does."""
        address, end = byte_bounds(view)
        for buffer, (start, real, copy) in self._pairs.items():
            if start <= address and end <= start + real.nbytes:
                place = copy.view(np.uint8), address - start, view.strides
                yield buffer, np.ndarray(view.shape, view.dtype, *place)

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


_FIRST_COMPARED = 64 << 20  # bytes of each buffer, so that a short run needs no shadow
_ELEMENT_COST = 32  # an element of a window costs about as much as comparing this many bytes


class Window:
    """Some elements of a view, as they were before a call. A *place* counts from its first."""

    def __init__(self, view: Array, places: Array) -> None:
        self._view, self._flat, self._places = view, flat_over(view), places
        self._old = self._flat[places]

    def close(self) -> Change | None:
        """Undo the changes to those elements, and return them."""
        new = self._flat[self._places]
        if not (differs := self._old != new).any():
            return None
        if self._flat.flags.writeable:
            self._flat[self._places] = self._old
        return Change(self._positions(self._places[differs]), new[differs].view(self._view.dtype))

    def _positions(self, places: Array) -> Positions:
        view, left = self._view, places * self._view.itemsize
        positions = [np.zeros_like(places)] * view.ndim
        for axis in sorted(range(view.ndim), key=view.strides.__getitem__, reverse=True):
            if view.shape[axis] > 1:
                positions[axis], left = np.divmod(left, view.strides[axis])
        return tuple(positions)


class Windows:
    """Chooses the views of one run that are compared only through a window.

    Args:
        suspects: by a buffer's key, an element that is to be in each of its windows.
    """

    def __init__(self, suspects: Mapping[str, int]) -> None:
        self._suspects, self._compared = suspects, collections.Counter[Buffer]()

    def places(self, task: Task, unit: int, number: int, views: Sequence[Array]) -> Array | None:
        """Those of the window for a large view.

        With ``None``, a writable one is to be compared whole, and an input not at all.
        """
        view, argument = views[number], task.args[number]
        buffer, region = argument.tensor.buffer, argument.tensor.region
        suspect = span(self._suspects.get(buffer.key, 0), int(buffer.key in self._suspects))
        is_suspect = not suspect.is_empty and overlaps(region, suspect)
        if not view.flags.writeable:
            return np.array([suspect.offset - region.offset]) if is_suspect else None
        footprint = argument.footprint_of(unit)
        if footprint is None or sum(part.size for part in footprint) * _ELEMENT_COST > view.nbytes:
            return None
        self._compared[buffer] += view.nbytes
        if self._compared[buffer] <= _FIRST_COMPARED or may_overlap_itself(view):
            return None
        if any(np.shares_memory(view, other) for other in views if other is not view):
            return None
        if is_suspect:
            footprint = *footprint, suspect
        places = np.unique(np.concatenate([np.zeros(0, int), *map(elements, footprint)]))
        return np.asarray(places - region.offset)
