"""A write buffer lets a kernel read at its start, while its changes reach memory at its finish.

Each view is compared with what it held before the call, which shows the elements that changed.
Those changes are taken out of memory again, and *land* later, so two overlapping updates really
lose one, as on the device. Writing the value that was already there cannot be seen.

The kernel works on memory itself, so that its arrays act just as in a run without a buffer. Only
where other kernels may run before it ends does it work on copies.
"""

import functools
from typing import NamedTuple

import numpy as np

from tmr_runtime.calls.call import INPUT, NO_DEP, Task
from tmr_runtime.memory.copies import working_copies
from tmr_runtime.memory.inputs import LARGEST_COMPARED, guarded
from tmr_runtime.regions.elements import as_regions, elements
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.dtypes import Array, bits_of


class Change(NamedTuple):
    """The two arrays have the argument's shape."""

    mask: Array
    after: Array
    data: bytes  # those of ``after``


class WriteBuffer:
    """Call the kernel on ``arrays``, then ``seal``. Memory is then as it was, until ``land``.

    A change to an ``INPUT`` is a bug. It is seen if the buffer ``watches``, but is never delayed.
    """

    def __init__(self, task: Task, views: list[Array], *, copies: bool, watches: bool) -> None:
        self.task, self.views = task, views
        self._working = working_copies(views) if copies else views
        self.before: dict[int, bytes] = {}  # by argument
        self.changed: dict[int, Change] = {}
        self.arrays = []  # the kernel's own, since it may reshape them
        for number, array in enumerate(self._working):
            if array.flags.writeable or (watches and array.nbytes <= LARGEST_COMPARED):
                self._remember(number)
            elif watches:
                array = guarded(array, functools.partial(self._remember, number))
            self.arrays.append(array.view())

    def seal(self) -> bool:
        """Work out what the kernel changed, undo it, and say whether there was anything."""
        for number in self._in_order_of_claim():
            array, before = self._working[number], self.before[number]
            if (after := array.tobytes()) != before:
                old = np.ndarray(array.shape, array.dtype, before)
                new = np.ndarray(array.shape, array.dtype, after)
                self.changed[number] = Change(bits_of(old) != bits_of(new), new, after)
                if array.flags.writeable:
                    array[...] = old
        return bool(self.changed)

    def land(self) -> None:
        """Write the changes to memory."""
        apply(self.changed, self.views)

    def go_on(self) -> None:
        """Give a kernel that works on copies its changes back, and begin to look for more."""
        apply(self.changed, self._working)
        self.before |= {number: self._working[number].tobytes() for number in self.before}
        self.changed = {}

    def refresh(self, views: list[Array]) -> None:
        """Show such a kernel what is in memory now. All its own changes must have landed."""
        for array, view in zip(self._working, views, strict=True):
            if not np.may_share_memory(array, view):
                was_writable, array.flags.writeable = array.flags.writeable, True
                array[...] = view
                array.flags.writeable = was_writable
        self.go_on()

    def revoke(self) -> None:
        """A write to a copy that the kernel has kept would be lost, so make it an error."""
        for array in self.arrays:
            array.flags.writeable = False

    def regions(self, argument: int) -> list[Region]:
        """The parts of an argument's buffer that changed."""
        region, mask = self.task.args[argument].tensor.region, self.changed[argument].mask
        return [region] if mask.all() else as_regions(elements(region, mask))

    def _remember(self, number: int) -> None:
        if number not in self.before:
            self.before[number] = self._working[number].tobytes()

    def _in_order_of_claim(self) -> list[int]:
        """A change shows in every argument that overlaps it, and counts for the first of these."""
        task = self.task
        if len(self.before) < 2:
            return list(self.before)
        atomic = {number for _, kernel in task.lanes for number in kernel.atomic}

        def doubt(number: int) -> tuple[int, ...]:
            kind, width = task.args[number].kind, task.args[number].tensor.dtype.itemsize
            return kind is INPUT, number not in atomic, width, kind is NO_DEP

        return sorted(self.before, key=doubt)


def apply(changes: dict[int, Change], arrays: list[Array]) -> None:
    for number, (mask, after, _) in changes.items():
        if arrays[number].flags.writeable:
            np.copyto(arrays[number], after, where=mask)
