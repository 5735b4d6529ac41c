"""Keeps track of the values that nobody computed, and of what was assumed in their place.

A value is unknown if its tensor was given as a shape alone, or if a task that is not run may write
it. This goes by the order of calls, so that it is the same under every schedule.
"""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from tmr_runtime.base.errors import BuildError
from tmr_runtime.base.wording import many
from tmr_runtime.regions.elements import lies_within
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import Array, exactly


class Unknowns:
    """It errs towards unknown: only the orchestration's own write makes a value known again."""

    def __init__(self) -> None:
        self.skipped_tasks = 0  # tasks whose kernels were not run
        self.to_assume: Mapping[str, Any] = {}  # by tensor name
        self.assumed_values: dict[str, object] = {}  # those that were needed
        self.assumed_predicates = 0
        # By storage. Each unknown region comes with the task, or the words, to blame for it.
        self._unknown = collections.defaultdict[object, RegionIndex[object]](RegionIndex)
        self._set_since: dict[object, RegionIndex[None]] = {}

    def __bool__(self) -> bool:
        return bool(self._unknown)

    def add(self, buffer: Buffer, region: Region, writer: object) -> None:
        storage, place = buffer.place(region)
        if place.is_empty:
            return
        self._unknown[storage].add(place, writer)
        if known := self._set_since.get(storage):
            for other, _ in known.near(place):
                if overlaps(other, place):
                    known.remove(other)

    def set_known(self, buffer: Buffer, region: Region) -> None:
        storage, place = buffer.place(region)
        if storage in self._unknown:
            self._set_since.setdefault(storage, RegionIndex()).add(place, None)

    def writer_of(self, buffer: Buffer, region: Region) -> object | None:
        """If part of ``region`` is unknown, the ``writer`` with which that part was added."""
        if not self._unknown:
            return None
        storage, place = buffer.place(region)
        if storage not in self._unknown:
            return None
        known = self._set_since.get(storage)
        if known and lies_within(place, [other for other, _ in known.near(place)]):
            return None
        near = reversed(self._unknown[storage].near(place))
        return next((writer for other, writer in near if overlaps(other, place)), None)

    def assumed(self, buffer: Buffer, span: Region) -> Array | None:
        """These elements, if the user said what to assume. Raises ``BuildError`` for a misfit."""
        named = buffer.root
        name = named.name if named.name in self.to_assume else named.key
        if name not in self.to_assume:
            return None
        value = self.assumed_values[name] = self.to_assume[name]
        try:
            element = exactly(value, named.dtype).tobytes()
        except ValueError:
            raise BuildError(
                f"{name} is {named.dtype}, so it cannot be assumed to hold {value}"
            ) from None
        start = (buffer.base_offset + span.offset * buffer.dtype.itemsize) % len(element)
        data = element * (span.size * buffer.dtype.itemsize // len(element) + 2)
        return np.frombuffer(data, buffer.dtype, span.size, start)

    def assumptions(self) -> list[str]:
        assumed = [f"{name} = {value}" for name, value in self.assumed_values.items()]
        if self.assumed_predicates:
            assumed.append(f"the outcome of {many(self.assumed_predicates, 'predicate')}")
        return assumed
