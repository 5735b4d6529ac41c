"""A table keyed by the regions of one buffer, which finds those near a given one.

A few regions are scanned. Many are hashed onto grids: a region is a rectangle when the buffer is
folded at its widest stride, and rectangles of like size share a grid whose cells are that size.
So rows, columns and tiles are all found in constant time.
"""

import itertools
from collections.abc import Iterable
from typing import Generic, TypeVar

from tmr_runtime.regions.region import Region, axes, is_dense

V = TypeVar("V")
_Scale = tuple[int, int, int]  # the fold, then log2 of a cell's height and width
_Cell = tuple[int, int]

_FEW = 8
_UNFOLDED = 1 << 62


class RegionIndex(Generic[V]):
    __slots__ = ("_fold", "_grids", "values")

    def __init__(self, *, fold: bool = True) -> None:
        """Without ``fold``, regions are near whenever their ranges meet."""
        self.values: dict[Region, V] = {}
        self._fold = fold
        # Built at the first search, which a buffer that is only ever read never has.
        self._grids: dict[_Scale, dict[_Cell, dict[Region, None]]] | None = None

    def add(self, region: Region, value: V) -> V:
        self.values[region] = value
        if self._grids is not None:
            scale, cell = self._home(region)
            self._grids.setdefault(scale, {}).setdefault(cell, {})[region] = None
        return value

    def remove(self, region: Region) -> None:
        del self.values[region]
        if self._grids is not None:
            scale, cell = self._home(region)
            grid = self._grids[scale]
            del grid[cell][region]
            if not grid[cell]:
                del grid[cell]
            if not grid:
                del self._grids[scale]

    def near(self, region: Region) -> list[tuple[Region, V]]:
        """Every item whose region may overlap ``region``, and few others."""
        if len(self.values) <= _FEW:
            return list(self.values.items())
        if self._grids is None:
            self._grids = {}
            for held, value in self.values.items():
                self.add(held, value)
        found: list[Region] = []
        for (fold, height, width), grid in self._grids.items():
            top, bottom, left, right = _rectangle(region, fold)
            # A rectangle is filed under its first corner, so it may reach in from one cell back.
            rows = range(max(0, (top >> height) - 1), (bottom >> height) + 1)
            columns = range(max(0, (left >> width) - 1), (right >> width) + 1)
            cells: Iterable[_Cell]
            if len(rows) * len(columns) <= len(grid):
                cells = itertools.product(rows, columns)
            else:
                cells = (cell for cell in grid if cell[0] in rows and cell[1] in columns)
            for cell in cells:
                found.extend(grid.get(cell, ()))
        return [(held, self.values[held]) for held in found]

    def _home(self, region: Region) -> tuple[_Scale, _Cell]:
        folded = self._fold and not is_dense(region)
        fold = axes(region.shape, region.strides)[0][0] if folded else _UNFOLDED
        top, bottom, left, right = _rectangle(region, fold)
        height, width = (bottom - top).bit_length(), (right - left).bit_length()
        return (fold, height, width), (top >> height, left >> width)


def _rectangle(region: Region, fold: int) -> tuple[int, int, int, int]:
    """The first and last row and column that ``region`` can touch, in rows of ``fold``."""
    if fold == _UNFOLDED:
        return 0, 0, region.offset, region.end - 1
    top, left = divmod(region.offset, fold)
    right = left
    for stride, count in axes(region.shape, region.strides):
        right += (count - 1) * (stride % fold)
    if right >= fold:
        left, right = 0, fold - 1
    return top, (region.end - 1) // fold, left, right
