"""A write buffer lets a kernel read at its start, while its changes reach memory at its finish.

Each view is compared with what it held before the call, which shows the elements that changed.
Those changes are taken out of memory again, and *land* later, so two overlapping updates really
lose one, as on the device. Writing the value that was already there cannot be seen.

The kernel works on memory itself, so that its arrays act just as in a run without a buffer. Only
where other kernels may run before it ends does it work on copies.
"""

import functools
from collections.abc import Callable

import numpy as np

from tmr_runtime.calls.call import INPUT, NO_DEP, Task
from tmr_runtime.memory import shadows
from tmr_runtime.memory.externals import copy_together, sharing_groups
from tmr_runtime.memory.memory import Memory
from tmr_runtime.regions.elements import Runs, elements
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.dtypes import Array


class WriteBuffer:
    """Call the kernel on ``arrays``, then ``seal``. Memory is then as it was before.

    A change to an ``INPUT`` is a bug. It is seen if the buffer ``watches``, but is never delayed.
    ``window_of`` may give, by its number, the only places of a large view that are to be compared.
    """

    def __init__(
        self,
        task: Task,
        views: list[Array],
        *,
        copies: bool,
        watches: bool,
        window_of: Callable[[int], Array | None] = lambda number: None,
    ) -> None:
        self.task, self.views = task, views
        self._working = working_copies(views) if copies else views
        self.before: dict[int, bytes] = {}  # of each argument that is compared whole
        self.after: dict[int, bytes] = {}  # of those that then differ
        self.windows: dict[int, shadows.Window] = {}
        self.changed: dict[int, shadows.Change] = {}
        self.arrays: list[Array] = []  # the kernel's own, since it may reshape them
        for number, array in enumerate(self._working):
            is_writable = array.flags.writeable
            is_large = array.nbytes > (
                shadows.LARGEST_WITHOUT_WINDOW if is_writable else shadows.LARGEST_COMPARED
            )
            if is_large and (places := window_of(number)) is not None:
                self.windows[number] = shadows.Window(array, places)
            elif is_writable or (watches and not is_large):
                self.before[number] = array.tobytes()
            self.arrays.append(array.view())

    def seal(self) -> bool:
        """Work out what the kernel changed, undo it, and say whether there was anything."""
        for number in self._in_order_of_claim():
            array, before = self._working[number], self.before.get(number)
            if before is None:
                if change := self.windows[number].close():
                    self.changed[number] = change
            elif (after := array.tobytes()) != before:
                old = np.ndarray(array.shape, array.dtype, before)
                new = np.ndarray(array.shape, array.dtype, after)
                self.changed[number], self.after[number] = shadows.Change.between(old, new), after
                if array.flags.writeable:
                    array[...] = old
        return bool(self.changed)

    def landing(self, memory: Memory) -> Callable[[], None]:
        """What writes the changes to memory. It keeps far less than the buffer does."""
        return functools.partial(memory.land, self.task, self.views, self.changed)

    def go_on(self) -> None:
        """Give a kernel that works on copies its changes back, and begin to look for more."""
        for number, (where, values) in self.changed.items():
            if self._working[number].flags.writeable:
                self._working[number][where] = values
        self.before |= {number: self._working[number].tobytes() for number in self.before}
        self.changed, self.after = {}, {}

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

    def regions(self, argument: int) -> list[Region] | Runs:
        """The parts of an argument's buffer that changed."""
        region, change = self.task.args[argument].tensor.region, self.changed[argument]
        if change.where is ...:
            return [region]
        return Runs.at(elements(region, change.positions(region.shape))).compacted()

    def _in_order_of_claim(self) -> list[int]:
        """A change shows in every argument that overlaps it, and counts for the first of these."""
        task, numbers = self.task, [*self.windows, *self.before]
        if len(numbers) < 2:
            return numbers
        atomic = {number for _, kernel in task.lanes for number in kernel.atomic}

        def doubt(number: int) -> tuple[int, ...]:
            kind, width = task.args[number].kind, task.args[number].tensor.dtype.itemsize
            return kind is INPUT, number not in atomic, width, kind is NO_DEP

        return sorted(numbers, key=doubt)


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
    return any(view.flags.writeable and shadows.may_overlap_itself(view) for view in views) or any(
        (one.flags.writeable or other.flags.writeable) and np.shares_memory(one, other)
        for place, one in enumerate(views)
        for other in views[:place]
    )


def _copy(view: Array) -> Array:
    """A small copy with gaps where the view has them, so that ``reshape`` acts alike on both."""
    if not view.flags.writeable and view.nbytes > shadows.LARGEST_COMPARED:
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
