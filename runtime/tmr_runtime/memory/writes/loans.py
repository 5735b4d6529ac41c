"""A loan finds what a kernel changes in a large view, without comparing all of that view.

The kernel gets a proxy for the array, which tells the loan of each part before that can be
written. The loan keeps the old values of just those parts. Whenever the proxy cannot tell which
part is meant, the loan is *called in*: from then on the whole view is compared, as any other is.
So the footprint only decides whether a loan is worth trying, and a write outside it is still seen.

A loan cannot see a write that bypasses the proxy, as one through a global does. So a kernel's
first calls get no loan, and nor do a few of its later ones.
"""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tmr_runtime.calls.call import Task
from tmr_runtime.memory.writes.changes import Change, Positions
from tmr_runtime.memory.writes.copies import may_overlap_itself
from tmr_runtime.tensors.dtypes import Array, bits_of

SMALLEST_LENT = 256 << 10  # bytes. A smaller view is compared sooner than it is lent.
_FIRST_COMPARED = 64 << 20

# Keeping an element costs about as much as comparing this many bytes, and so does each part.
_ELEMENT_COST, _PART_COST = 32, 32 << 10


class Lender:
    """Decides which views of one run are lent."""

    def __init__(self) -> None:
        self._offered = collections.Counter[tuple[str, int]]()  # by kernel and argument
        self._refusing = set[str]()

    def lends(self, task: Task, unit: int, number: int, views: list[Array]) -> bool:
        """For a large, writable view. No other may share its memory, since that has no proxy."""
        view, footprint = views[number], task.args[number].footprint_of(unit)
        if footprint is None or sum(part.size for part in footprint) * _ELEMENT_COST > view.nbytes:
            return False
        kernel = task.unit(unit)[2].name
        count = self._offered[kernel, number] = self._offered[kernel, number] + 1
        if kernel in self._refusing or _is_compared_whole(count, view.nbytes):
            return False
        others = (other for other in views if other is not view)
        return not (may_overlap_itself(view) or any(np.shares_memory(view, o) for o in others))

    def was_refused(self, task: Task, unit: int) -> None:
        self._refusing.add(task.unit(unit)[2].name)


def _is_compared_whole(count: int, nbytes: int) -> bool:
    """As long as that has cost little, and then when ``count`` is a power of two."""
    return count * nbytes <= _FIRST_COMPARED or count.bit_count() == 1


def flat_over(view: Array) -> Array:
    """The bits of all elements from its first to its last, with those in its gaps."""
    reach = sum((n - 1) * stride for n, stride in zip(view.shape, view.strides, strict=True))
    return as_strided(bits_of(view), (reach // view.itemsize + 1,), (view.itemsize,))


class Loan:
    """A *place* counts elements from the view's first.

    Invariant: until it is called in, only the elements at the kept places can have changed.
    """

    def __init__(self, view: Array, compare_whole: Callable[[], None]) -> None:
        self.view, self._flat, self._compare_whole = view, flat_over(view), compare_whole
        self._kept: list[tuple[Array, Array]] = []  # places, and their bits when they were kept
        self._budget, self._is_open = view.nbytes, True
        self.is_refused = False  # then the kernel did not act as it would on a real array

    def keep(self, part: Array, index: Any = ...) -> None:
        """``part[index]`` may be about to change. ``part`` is a view into the lent one."""
        if not self._is_open or not (size := np.size(part[index])):
            return
        self._budget -= size * _ELEMENT_COST // 2 + _PART_COST  # ``x[i] += 1`` keeps a part twice
        if self._budget < 0:
            self.call_in()
            return
        start = part.__array_interface__["data"][0] - self.view.__array_interface__["data"][0]
        places = (start + _byte_offsets(part, index)) // part.itemsize
        self._kept.append((places, self._flat[places]))

    def call_in(self) -> None:
        if self._is_open:
            change = self.close()
            self._compare_whole()
            if change:
                self.view[change.where] = change.values

    def close(self) -> Change | None:
        """Undo the changes that it knows of, and return them."""
        kept, self._kept, self._is_open = self._kept, [], False
        if not kept:
            return None
        places, earliest = np.unique(np.concatenate([p for p, _ in kept]), return_index=True)
        old, new = np.concatenate([bits for _, bits in kept])[earliest], self._flat[places]
        if not (differs := old != new).any():
            return None
        self._flat[places] = old
        return Change(self._positions(places[differs]), new[differs].view(self.view.dtype))

    def _positions(self, places: Array) -> Positions:
        view, left = self.view, places * self.view.itemsize
        positions = [np.zeros_like(places)] * view.ndim
        for axis in sorted(range(view.ndim), key=view.strides.__getitem__, reverse=True):
            if view.shape[axis] > 1:
                positions[axis], left = np.divmod(left, view.strides[axis])
        return tuple(positions)


def _byte_offsets(array: Array, index: Any) -> Array:
    """Those of the elements of ``array[index]``, in any order."""
    by_axis = list(_by_axis(index))
    at = next((at for at, item in enumerate(by_axis) if item is ...), len(by_axis))
    before, after = by_axis[:at], by_axis[at + 1 :]
    by_axis = [*before, *[slice(None)] * (array.ndim - len(before) - len(after)), *after]
    sliced = picked = np.zeros((), np.int64)
    for item, count, stride in zip(by_axis, array.shape, array.strides, strict=True):
        if isinstance(item, slice):
            sliced = np.add.outer(sliced, np.arange(*item.indices(count)) * stride)
        else:  # arrays of positions are broadcast against each other
            picked = picked + item % count * stride
    return np.ravel(np.add.outer(picked, sliced))


def _by_axis(index: Any) -> Iterator[Any]:
    """Slices, arrays of positions, and any ellipsis. What adds an axis is left out."""
    for item in index if isinstance(index, tuple) else (index,):
        if item is ... or isinstance(item, slice):
            yield item
        elif item is not None and (array := np.asarray(item)).dtype != bool:
            yield array.astype(np.int64)
        elif item is not None and array.ndim:
            yield from np.nonzero(array)
