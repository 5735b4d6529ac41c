"""A table keyed by the regions of one buffer, which finds those near a given one.

A few regions are scanned, and many are hashed onto grids. If searches keep finding a crowd there,
the regions are put in trees, which are slower to search but can answer for a crowd at once.
"""

import math
from typing import Generic, TypeVar

from tmr_runtime.regions.lookup.grids import Grids
from tmr_runtime.regions.lookup.trees import Bundle, LayoutKey, Trees
from tmr_runtime.regions.region import Region

V = TypeVar("V")

FEW = 8
MOST_FOLDS = 8  # every search visits each, and scattered writes have strides of all sizes
CROWD = 24
PATIENCE = 4  # how often searches may go through all regions before trees are worth building


class RegionIndex(Generic[V]):
    __slots__ = ("_excess", "_grids", "_keeps_order", "_layout", "_trees", "values")

    def __init__(self, layout: LayoutKey | None = None, *, keeps_order: bool = False) -> None:
        """Given a ``layout``, regions of different layouts are near whenever their ranges meet.

        If it ``keeps_order``, ``near`` gives the grids' order even once it searches trees.
        """
        self.values: dict[Region, V] = {}
        self._layout, self._keeps_order = layout, keeps_order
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
        else:
            if self._grids:
                self._grids.add(region)
            if self._trees:
                self._trees.add(region)
        self.values[region] = value
        return value

    def remove(self, region: Region) -> None:
        del self.values[region]
        if self._grids:
            self._grids.remove(region)
        if self._trees:
            self._trees.remove(region)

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
            found += (held for bundle in bundles for held in bundle.regions())
            found = self._grids.in_order(found, region) if self._grids else sorted(found)
        else:
            if not self._grids:
                folds = math.inf if self._keeps_order else MOST_FOLDS
                self._grids = Grids(values, 0 if self._layout else folds)
            found = self._grids.near(region)
            self._excess = max(0, self._excess + len(found) - CROWD)
            if self._excess > PATIENCE * len(values):
                self._trees = Trees(values, self._layout)
                self._grids = self._grids if self._keeps_order else None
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
