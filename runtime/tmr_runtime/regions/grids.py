"""Hashes regions onto grids, so that rows, columns and tiles are all found in constant time.

A region is a rectangle when the buffer is folded at its widest stride. Rectangles of like size
share a grid whose cells are that size.
"""

import itertools
from collections.abc import Iterable

from tmr_runtime.regions.region import Region, axes, is_dense

_Scale = tuple[int, int, int]  # the fold, then log2 of a cell's height and width
_Cell = tuple[int, int]

_UNFOLDED = 1 << 62
_MOST_FOLDS = 8  # every search visits each, and scattered writes have strides of all sizes


class Grids:
    """Unless it ``folds``, regions are near whenever their ranges meet."""

    def __init__(self, regions: Iterable[Region], *, folds: bool) -> None:
        self._grids: dict[_Scale, dict[_Cell, dict[Region, None]]] = {}
        self._folds, self._most_folds = set[int](), _MOST_FOLDS * folds
        for region in regions:
            self.add(region)

    def add(self, region: Region) -> None:
        scale, cell = self._home(region)
        self._grids.setdefault(scale, {}).setdefault(cell, {})[region] = None

    def remove(self, region: Region) -> None:
        scale, cell = self._home(region)
        grid = self._grids[scale]
        del grid[cell][region]
        if not grid[cell]:
            del grid[cell]
        if not grid:
            del self._grids[scale]

    def near(self, region: Region) -> list[Region]:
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
        return found

    def _home(self, region: Region) -> tuple[_Scale, _Cell]:
        fold = _UNFOLDED if is_dense(region) else self._fold_at(region)
        top, bottom, left, right = _rectangle(region, fold)
        height, width = (bottom - top).bit_length(), (right - left).bit_length()
        return (fold, height, width), (top >> height, left >> width)

    def _fold_at(self, region: Region) -> int:
        widest = axes(region.shape, region.strides)[0][0]
        if len(self._folds) < self._most_folds:
            self._folds.add(widest)
        return widest if widest in self._folds else _UNFOLDED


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
