"""A growing set of the elements of one buffer, which tells whether it holds all of a region."""

import numpy as np

from tmr_runtime.regions.elements import lies_within
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import Region

_MOST_FLAGS = 1 << 30


class ElementSet:
    """It keeps regions. Once a question takes a crowd of those, it keeps a flag an element too."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._regions = RegionIndex[None]()
        self._flags: np.ndarray | None = None

    def add(self, region: Region) -> None:
        self._regions.add(region, None)
        if (flags := self._flags_of(region)) is not None:
            flags.fill(True)

    def holds(self, region: Region) -> bool:
        if region in self._regions.values:
            return True
        if self._flags is None and self._regions.is_crowded and self._size <= _MOST_FLAGS:
            self._flags = np.zeros(self._size, bool)
            for held in list(self._regions.values):
                self.add(held)
        flags = self._flags_of(region)
        if lies_within(region, self.meeting(region)) if flags is None else flags.all():
            self._regions.add(region, None)  # the next such question needs no search
            return True
        return False

    def meets(self, region: Region) -> bool:
        flags = self._flags_of(region)
        return bool(self.meeting(region) if flags is None else flags.any())

    def meeting(self, region: Region) -> list[Region]:
        return [held for held, _ in self._regions.near(region) if overlaps(held, region)]

    def _flags_of(self, region: Region) -> np.ndarray | None:
        if self._flags is None or region.end > self._size:
            return None
        return np.ndarray(region.shape, bool, self._flags, region.offset, region.strides)
