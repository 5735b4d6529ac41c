"""Copies of a task's views that a kernel cannot tell from the views themselves."""

import numpy as np

from tmr_runtime.memory.externals import copy_together, sharing_groups
from tmr_runtime.memory.writes.inputs import LARGEST_COMPARED
from tmr_runtime.tensors.dtypes import Array


def working_copies(views: list[Array]) -> list[Array]:
    """Large read-only views stay as they are. Elements that share memory still do so."""
    copies = list(views)
    for group in sharing_groups(views):
        members = [views[number] for number in group]
        made = copy_together(members) if _write_to_each_other(members) else map(_copy, members)
        for number, copy in zip(group, made, strict=True):
            copy.flags.writeable = views[number].flags.writeable
            copies[number] = copy
    return copies


def _write_to_each_other(views: list[Array]) -> bool:
    return any(view.flags.writeable and may_overlap_itself(view) for view in views) or any(
        (one.flags.writeable or other.flags.writeable) and np.shares_memory(one, other)
        for place, one in enumerate(views)
        for other in views[:place]
    )


def may_overlap_itself(view: Array) -> bool:
    reach = view.itemsize
    for stride, count in sorted(zip(view.strides, view.shape, strict=True)):
        if count > 1 and stride < reach:
            return bool(view.size)
        reach += stride * (count - 1)
    return False


def _copy(view: Array) -> Array:
    """A small copy with gaps where the view has them, so that ``reshape`` acts alike on both."""
    if not view.flags.writeable and view.nbytes > LARGEST_COMPARED:
        return view
    if view.flags.c_contiguous:
        return view.copy()
    strides, expected, pitch = [0] * view.ndim, view.itemsize, view.itemsize
    for axis in sorted(range(view.ndim), key=view.strides.__getitem__):
        if view.shape[axis] > 1:
            strides[axis] = pitch + (view.itemsize if view.strides[axis] != expected else 0)
            expected = view.strides[axis] * view.shape[axis]
            pitch = strides[axis] * view.shape[axis]
    copy = np.ndarray(view.shape, view.dtype, np.empty(pitch, np.uint8), 0, strides)
    copy[...] = view
    return copy
