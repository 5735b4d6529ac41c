"""Finds how little of each writable view a NumPy task needs, by experiment.

Its writes can be seen, but not its reads, nor a write of the value that was already there. So the
task is also called with other bytes outside the box that it changed. It needs no more than that box
if it makes the same changes, and leaves those bytes alone. Memory is put back afterwards.
"""

import warnings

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
    def extents(self, numbers: list[int]) -> dict[int, Region | None]:
        found: dict[int, Region | None] = {}
        usual = self._outcome()
        for number in numbers if usual else ():
            changed = bits_of(usual[number]) != bits_of(self._start[number])
            if not changed.any():
                if all(self._leaves_alone(number, fill) for fill in _FILLS):
                    found[number] = None
            elif not changed.all():
                box = tuple(slice(p.min(), p.max() + 1) for p in np.nonzero(changed))
                if all(self._keeps_to(number, box, fill, usual) for fill in _FILLS):
                    found[number] = self._region(number, box)
        return found

    def _leaves_alone(self, number: int, fill: int) -> bool:
        given = self._filled(number, fill)
        self._views[number][...] = given
        outcome = self._outcome()
        return bool(outcome) and outcome[number].tobytes() == given.tobytes()

    def _keeps_to(self, number: int, box: _Box, fill: int, usual: dict[int, Array]) -> bool:
        given, expected = self._filled(number, fill), self._filled(number, fill)
        given[box], expected[box] = self._start[number][box], usual[number][box]
        self._views[number][...] = given
        outcome = self._outcome()
        return bool(outcome) and all(
            outcome[n].tobytes() == values.tobytes()
            for n, values in (usual | {number: expected}).items()
        )

    def _filled(self, number: int, fill: int) -> Array:
        view = self._views[number]
        return np.full(view.nbytes, fill, np.uint8).view(view.dtype).reshape(view.shape)

    def _outcome(self) -> dict[int, Array]:
        """Each writable view once all units have run, or nothing if one fails."""
        try:
            for unit in range(self._task.units):
                self._inline.buffered(self._task, unit, self._views).landing(self._inline.memory)()
            return {number: self._views[number].copy() for number in self._start}
        except KernelError:
            return {}
        finally:
            self.reset()

    def _region(self, number: int, box: _Box) -> Region:
        view = self._task.args[number].tensor.region
        shape = tuple(int(part.stop - part.start) for part in box)
        return strided(view.element([int(part.start) for part in box]), shape, view.strides)
