"""Finds conflicts between the units of a NumPy task, whose reads cannot be seen, by experiment.

Before the task really runs, its units are called one at a time in order, and then in reverse. Units
that keep to their own elements make the same changes both times. Memory is put back afterwards.

Atomic updates may come in any order, and so may all that they feed, such as a slot that is picked
by a counter. So in reverse each unit is shown the atomic arguments just as it saw them in order.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tmr_actors.kernels.numpy.inline import Experiment, Inline
from tmr_runtime.base.errors import KernelError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import INPUT, NO_DEP, Task, is_async
from tmr_runtime.record.accesses import WRITE, Access
from tmr_runtime.record.recording import Clash
from tmr_runtime.regions.region import span
from tmr_runtime.tensors.dtypes import Array, bits_of, without_padding

_MOST_PARTNERS_TRIED = 64


class _Written(NamedTuple):
    places: Array  # flat indices into a view
    values: Array


Effect = dict[int, _Written]  # what one unit changed, by argument
Element = tuple[int, int]  # an argument, and a flat index into it


def can_swap(task: Task) -> bool:
    """Whether it has several units of plain NumPy kernels, and no footprints tell their reads."""
    if task.units < 2 or is_async(task) or not all(kernel.body for _, kernel in task.lanes):
        return False
    storages = [a.tensor.buffer.place(a.tensor.region)[0] for a in task.args]
    written = {
        storage for storage, a in zip(storages, task.args, strict=True) if a.kind is not INPUT
    }
    return any(
        storage in written and (a.kind is NO_DEP or not a.unit_touches or None in a.unit_touches)
        for storage, a in zip(storages, task.args, strict=True)
    )


def swap(clashes: dict[TaskId, Clash], task: Task, inline: Inline) -> None:
    if can_swap(task):
        experiment = _Swapping(task, inline)
        if clash := experiment.clash():
            clashes[task.id] = clash
        experiment.reset()


class _Swapping(Experiment):
    def __init__(self, task: Task, inline: Inline) -> None:
        super().__init__(task, inline)
        self._atomic = {n for _, kernel in task.lanes for n in kernel.atomic if n in self._start}
        self._units = range(task.units)

    def clash(self) -> Clash | None:
        forward, undo = self._in_turn(self._units)
        backward = self._in_reverse(undo)
        differences = [
            (unit, element)
            for unit in self._units
            if (element := _difference(forward[unit], backward[unit]))
        ]
        if not differences or self._is_erratic(forward):
            return None
        if clash := self._two_writers(forward, backward):
            return clash
        if self._atomic and not self._ends_differently():
            return None  # as when the last block to arrive sums up what the others wrote
        unit, element = differences[0]
        partner, written = self._partner(unit, forward)
        return Clash(self._access(partner, written), self._access(unit, element), is_read=True)

    def _call(self, unit: int) -> tuple[Effect, Effect]:
        """Run a unit. Returns what it changed, and what the atomic ones of those elements held."""
        effect, undo = {}, {}
        try:
            writes = self._inline.buffered(self._task, unit, self._views)
        except KernelError:  # which differs from any change; the real run reports its own
            return {}, {}
        for number, change in writes.changed.items():
            if number in self._start:
                view = self._views[number]
                places = np.ravel_multi_index(change.positions(view.shape), view.shape)
                effect[number] = _Written(places, change.values.ravel())
                if number in self._atomic:
                    undo[number] = _Written(places, view.flat[places])
        writes.landing(self._inline.memory)()
        return effect, undo

    def _in_turn(self, units: Iterable[int]) -> tuple[list[Effect], list[Effect]]:
        self.reset()
        effects, undo = zip(*map(self._call, units), strict=True)
        return list(effects), list(undo)

    def _in_reverse(self, undo: list[Effect]) -> list[Effect]:
        """Memory must be as the units left it in order."""
        updated = {number: self._views[number].copy() for number in self._atomic}
        self.reset()
        effects = []
        for unit in reversed(self._units):
            for number, values in updated.items():
                if number in undo[unit]:
                    values.flat[undo[unit][number].places] = undo[unit][number].values
                self._views[number][...] = values
            effects.append(self._call(unit)[0])
        return effects[::-1]

    def _is_erratic(self, forward: list[Effect]) -> bool:
        """Whether the kernel keeps state, or draws random numbers."""
        return any(map(_difference, forward, self._in_turn(self._units)[0]))

    def _two_writers(self, forward: list[Effect], backward: list[Effect]) -> Clash | None:
        """Of two units that write the same value, only the one that comes first is seen to."""
        for number in self._start.keys() - self._atomic:
            writers = np.full(self._views[number].size, -1)
            for unit, effect in enumerate(forward):
                writers[effect[number].places if number in effect else []] = unit
            for unit, effect in enumerate(backward):
                places = effect[number].places if number in effect else np.zeros(0, int)
                for place in places[(writers[places] >= 0) & (writers[places] != unit)][:1]:
                    first = self._access(int(writers[place]), (number, place))
                    return Clash(first, self._access(unit, (number, place)), is_read=False)
        return None

    def _ends_differently(self) -> bool:
        ends = []
        for units in self._units, reversed(self._units):
            self._in_turn(units)
            exact = (n for n in self._start if n not in self._atomic or _is_whole(self._views[n]))
            ends.append([self._views[number].copy() for number in exact])
        return any(_differs(*pair).any() for pair in zip(*ends, strict=True))

    def _partner(self, unit: int, forward: Sequence[Effect]) -> tuple[int, Element]:
        """A unit whose changes alone alter those of ``unit``, or else the nearest that has any."""
        others = [u for u in sorted(self._units, key=lambda u: abs(u - unit)) if u != unit]
        plain = {u: {n: w for n, w in forward[u].items() if n not in self._atomic} for u in others}
        writers = [other for other in others if plain[other]][:_MOST_PARTNERS_TRIED]
        alone = self._in_turn([unit])[0][0]
        for other in writers:
            self.reset()
            for number, (places, values) in plain[other].items():
                self._views[number].flat[places] = values
            if _difference(alone, self._call(unit)[0]):
                writers = [other]
                break
        if not writers:
            return others[0], (min(self._start), 0)
        number, written = next(iter(plain[writers[0]].items()))
        return writers[0], (number, written.places[0])

    def _access(self, unit: int, element: Element) -> Access:
        tensor = self._task.args[element[0]].tensor
        place = tensor.region.element([*map(int, np.unravel_index(element[1], tensor.shape))])
        return Access(self._task, element[0], tensor.buffer, span(place, 1), WRITE, unit, True)


def _difference(one: Effect, other: Effect) -> Element | None:
    """An element that the two do not change alike."""
    for number in sorted(one.keys() | other.keys()):
        ours, theirs = (_without_nans(effect.get(number)) for effect in (one, other))
        odd = np.setxor1d(ours.places, theirs.places, assume_unique=True)
        odd = odd if len(odd) else ours.places[_differs(ours.values, theirs.values)]
        if len(odd):
            return number, odd[0]
    return None


def _without_nans(written: _Written | None) -> _Written:
    """One NaN is as good as another, and writing one over another is no change."""
    if written is None:
        return _Written(np.zeros(0, int), np.zeros(0))
    is_number = written.values == written.values
    return _Written(written.places[is_number], written.values[is_number])


def _differs(one: Array, other: Array) -> Array:
    """NaN equals NaN."""
    is_number = (one == one) | (other == other)
    differs: Array = is_number & (bits_of(without_padding(one)) != bits_of(without_padding(other)))
    return differs


def _is_whole(array: Array) -> bool:
    return array.dtype.kind in "biu"
