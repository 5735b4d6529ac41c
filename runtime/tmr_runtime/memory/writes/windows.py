"""Finds what a kernel changes in a large view with a small footprint, in time for that footprint.

Comparing a whole cache after each task that writes one row of it would take quadratic time. So only
a *window*, the elements of the footprint, is compared after the call. A write outside it is found
later, by a shadow (``shadows.py``). A rerun with that element in every window tells who made it.
"""

import collections
from collections.abc import Mapping, Sequence

import numpy as np

from tmr_runtime.calls.call import Task
from tmr_runtime.memory.shadows import flat_over
from tmr_runtime.memory.writes.changes import Change, Positions
from tmr_runtime.memory.writes.copies import may_overlap_itself
from tmr_runtime.regions.elements import elements
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import span
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import Array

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
        """Those of the window for a large writable view, or ``None`` to compare all of it."""
        view, argument = views[number], task.args[number]
        buffer, region = argument.tensor.buffer, argument.tensor.region
        footprint = argument.footprint_of(unit)
        if footprint is None or sum(part.size for part in footprint) * _ELEMENT_COST > view.nbytes:
            return None
        self._compared[buffer] += view.nbytes
        if self._compared[buffer] <= _FIRST_COMPARED or may_overlap_itself(view):
            return None
        if any(np.shares_memory(view, other) for other in views if other is not view):
            return None
        if buffer.key in self._suspects and overlaps(
            region, suspect := span(self._suspects[buffer.key], 1)
        ):
            footprint = *footprint, suspect
        places = np.unique(np.concatenate([np.zeros(0, int), *map(elements, footprint)]))
        return np.asarray(places - region.offset)
