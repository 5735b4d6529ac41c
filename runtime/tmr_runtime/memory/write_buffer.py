"""A write buffer lets a kernel read at its start, while its changes reach memory at its finish.

The kernel works on copies of its writable views. Comparing each copy with what it was shows which
elements changed. Only those *land*, or are written to memory, so two overlapping updates really
lose one, as on the device. Writing the value that was already there cannot be seen.
"""

import numpy as np

from tmr_runtime.calls.call import Task
from tmr_runtime.memory.externals import copy_together, sharing_groups
from tmr_runtime.regions.elements import as_regions, elements
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.dtypes import Array

_BITS = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64}


Change = tuple[int, Array, Array]  # an argument's number, a mask, and the values under it


class WriteBuffer:
    """Call the kernel on ``arrays``, then ``seal``, then ``land``, which alone writes memory."""

    def __init__(self, task: Task, views: list[Array]) -> None:
        self._task = task
        self._views = views
        self.arrays = list(views)  # what the kernel is given
        self._before: dict[int, bytes] = {}
        self.changed: dict[int, Array] = {}  # a mask for each argument that changed
        for index, view in enumerate(views):
            if view.flags.writeable:
                self.arrays[index] = view.copy() if view.flags.c_contiguous else _copy_like(view)
                self._before[index] = self.arrays[index].tobytes()
        if len(views) > 1 and _may_share(task):
            self._share_copies()

    def seal(self) -> bool:
        """Work out what the kernel changed, and say whether it changed anything."""
        for index, before in self._before.items():
            array = self.arrays[index]
            after = array.tobytes()
            if after != before:
                bits = _BITS.get(array.itemsize) or f"V{array.itemsize}"
                changed = np.frombuffer(after, bits) != np.frombuffer(before, bits)
                self.changed[index] = changed.reshape(array.shape)
        return bool(self.changed)

    def land(self) -> None:
        """Write the changes to memory."""
        for index, changed in self.changed.items():
            if changed.all():
                self._views[index][...] = self.arrays[index]
            else:
                np.copyto(self._views[index], self.arrays[index], where=changed)

    def detach(self) -> list[Change]:
        """Take out what the kernel has changed so far, and let it go on with the same arrays."""
        changes = [(index, mask, self.arrays[index][mask]) for index, mask in self.changed.items()]
        self._before |= {index: self.arrays[index].tobytes() for index in self.changed}
        self.changed = {}
        return changes

    def refresh(self, views: list[Array]) -> None:
        """Show the kernel what is in memory now. All its own changes must have landed."""
        for array, view in zip(self.arrays, views, strict=True):
            if not np.may_share_memory(array, view):
                was_writable, array.flags.writeable = array.flags.writeable, True
                array[...] = view
                array.flags.writeable = was_writable
        self._before = {index: self.arrays[index].tobytes() for index in self._before}

    def regions(self, argument: int) -> list[Region]:
        """The parts of an argument's buffer that changed."""
        region, changed = self._task.args[argument].tensor.region, self.changed[argument]
        return [region] if changed.all() else as_regions(elements(region, changed))

    def _share_copies(self) -> None:
        """Arguments of one task that overlap must still see each other's writes."""
        for group in sharing_groups(self._views):
            views = [self._views[index] for index in group]
            if any(
                (a.flags.writeable or b.flags.writeable) and np.shares_memory(a, b)
                for place, a in enumerate(views)
                for b in views[:place]
            ):
                for index, view, copy in zip(group, views, copy_together(views), strict=True):
                    copy.flags.writeable = view.flags.writeable
                    self.arrays[index] = copy
                    if index in self._before:
                        self._before[index] = copy.tobytes()


def _copy_like(view: Array) -> Array:
    """A small copy with gaps where the view has them, so that ``reshape`` acts alike on both."""
    strides, expected, pitch = [0] * view.ndim, view.itemsize, view.itemsize
    for axis in sorted(range(view.ndim), key=view.strides.__getitem__):
        if view.shape[axis] > 1:
            strides[axis] = pitch + (view.itemsize if view.strides[axis] != expected else 0)
            expected = view.strides[axis] * view.shape[axis]
            pitch = strides[axis] * view.shape[axis]
    copy = np.ndarray(view.shape, view.dtype, np.empty(pitch, np.uint8), 0, strides)
    copy[...] = view
    return copy


def _may_share(task: Task) -> bool:
    buffers = [argument.tensor.buffer.base or argument.tensor.buffer for argument in task.args]
    return len({b.alias.group if b.alias else b for b in buffers}) < len(buffers)
