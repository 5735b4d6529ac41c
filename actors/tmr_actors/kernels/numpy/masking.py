"""Finds how little of each writable view a NumPy task needs, by experiment.

Its writes can be seen, but not its reads, nor a write of the value that was already there. So the
task is also called with other bytes outside the box that it changed. It needs no more than that box
if it makes the same changes, and leaves those bytes alone. Memory is put back afterwards.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from tmr_actors.kernels.numpy.inline import Experiment, Inline
from tmr_runtime.base.errors import KernelError
from tmr_runtime.calls.call import OUTPUT_EXISTING, Kind, Task, is_async
from tmr_runtime.record.recording import Extents
from tmr_runtime.regions.region import Region, strided
from tmr_runtime.tensors.dtypes import Array, bits_of

_Box = tuple[slice, ...]
_FILLS = 0x00, 0x3F, 0xBF  # bytes that make zero, a positive and a negative number of any type


def open_arguments(task: Task) -> list[int]:
    """The writable ones of a task with plain NumPy kernels, where no footprint tells their use."""
    if not task.lanes or is_async(task) or not all(kernel.body for _, kernel in task.lanes):
        return []
    return [
        number
        for number, a in enumerate(task.args)
        if a.kind in (Kind.INOUT, OUTPUT_EXISTING) and a.touches is None and not a.atomic
        if not a.tensor.buffer.base and not a.tensor.region.is_empty
    ]


def mask(extents: Extents, task: Task, inline: Inline) -> None:
    if numbers := open_arguments(task):
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if found := _Masking(task, inline).extents(numbers):
                extents[task.id] = found


class _Masking(Experiment):
    """A view may be huge, so it is filled in place, and passed over as seldom as can be."""

    def extents(self, numbers: list[int]) -> dict[int, Region | None]:
        try:
            return dict(self._found(numbers)) if self._runs() else {}
        finally:
            self.reset()

    def _found(self, numbers: list[int]) -> Iterator[tuple[int, Region | None]]:
        changes = {number: self._changes(number) for number in numbers}
        usual = {n: self._views[n].tobytes() for n in self._start} if len(self._start) > 1 else {}
        for number, change in changes.items():
            if change is None:
                continue
            box, values = change
            others = {n: data for n, data in usual.items() if n != number and values.size}
            if all(self._keeps_to(number, box, values, fill, others) for fill in _FILLS):
                yield number, self._region(number, box) if values.size else None

    def _changes(self, number: int) -> tuple[_Box, Array] | None:
        """A box that holds them, and its new values; or ``None`` if every element has changed."""
        view = self._views[number]
        changed = bits_of(view) != bits_of(self._start[number])
        if changed.all():
            return None
        box: _Box = ()
        for axis in range(view.ndim):  # each narrows the search along the next
            others = tuple(other for other in range(view.ndim) if other != axis)
            places = np.flatnonzero(changed[box].any(axis=others))
            box += (slice(places[0], places[-1] + 1) if places.size else slice(0),)
        return box, view[box].copy()

    def _keeps_to(
        self, number: int, box: _Box, values: Array, fill: int, others: dict[int, bytes]
    ) -> bool:
        for other in self._start.keys() - {number}:
            self._views[other][...] = self._start[other]
        view = self._views[number]
        (data := view[..., None].view(np.uint8)).fill(fill)
        view[box] = self._start[number][box]
        if not self._runs() or view[box].tobytes() != values.tobytes():
            return False
        if any(self._views[other].tobytes() != usual for other, usual in others.items()):
            return False
        data[box] = fill
        return bool(data.max() == fill and (not fill or data.min() == fill))

    def _runs(self) -> bool:
        """Call all its units, and say whether none failed."""
        try:
            for unit in range(self._task.units):
                self._inline.call_on(self._task, unit, [view.view() for view in self._views])
        except KernelError:
            return False
        return True

    def _region(self, number: int, box: _Box) -> Region:
        view = self._task.args[number].tensor.region
        shape = tuple(int(part.stop - part.start) for part in box)
        return strided(view.element([int(part.start) for part in box]), shape, view.strides)
