"""A table keyed by the regions of one buffer, which finds those near a given one.

A few regions are scanned, and many are hashed onto grids. If searches keep finding a crowd there,
the regions move to trees, which are slower to search but can answer for a crowd at once.
"""

from typing import Generic, TypeVar

from tmr_runtime.regions.grids import Grids
from tmr_runtime.regions.region import Region
from tmr_runtime.regions.trees import Bundle, Layout, Trees

V = TypeVar("V")

FEW = 8
CROWD = 24
PATIENCE = 4  # how often searches may go through all regions before trees are worth building


class RegionIndex(Generic[V]):
    __slots__ = ("_excess", "_grids", "_layout", "_trees", "values")

    def __init__(self, layout: Layout | None = None) -> None:
        """Given a ``layout``, regions of different layouts are near whenever their ranges meet."""
        self.values: dict[Region, V] = {}
        self._layout = layout
        # Built at a search, which a buffer that is only ever read never has.
        self._grids: Grids | None = None
        self._trees: Trees | None = None
        self._excess = 0

    @property
    def is_crowded(self) -> bool:
        return self._trees is not None

    def add(self, region: Region, value: V) -> V:
        if region in self.values:
            self.revised(region)
        elif finder := self._grids or self._trees:
            finder.add(region)
        self.values[region] = value
        return value

    def remove(self, region: Region) -> None:
        del self.values[region]
        if finder := self._grids or self._trees:
            finder.remove(region)

    def revised(self, region: Region) -> None:
        """Whoever uses bundles' summaries must call this when a value changes in place."""
        if self._trees:
            self._trees.drop_summaries(region)

    def near(self, region: Region) -> list[tuple[Region, V]]:
        """Every item whose region may overlap ``region``, and few others."""
        values = self.values
        if len(values) <= FEW:
            return list(values.items())
        if self._trees:
            found, bundles = self._trees.search(region, splits_covered=False)
            found = sorted([*found, *(held for bundle in bundles for held in bundle.regions())])
        else:
            self._grids = self._grids or Grids(values, folds=not self._layout)
            found = self._grids.near(region)
            self._excess = max(0, self._excess + len(found) - CROWD)
            if self._excess > PATIENCE * len(values):
                self._grids, self._trees = None, Trees(values, self._layout)
        return [(held, values[held]) for held in found]

    def bundled(
        self, region: Region, *, splits_covered: bool
    ) -> tuple[list[tuple[Region, V]], list[Bundle]]:
        """As ``near``, but some items may come in bundles, of which all overlap ``region``.

        If it ``splits_covered``, no item whose region lies within ``region`` is in a bundle.
        """
        if not self._trees:
            return self.near(region), []
        singles, bundles = self._trees.search(region, splits_covered=splits_covered)
        return [(held, self.values[held]) for held in singles], bundles
