"""Hashes regions onto grids, so that rows, columns and tiles are all found in constant time.

A region is a rectangle when the buffer is folded at its widest stride. Rectangles of like size
share a grid whose cells are that size.

The order in which ``near`` gives regions becomes the order of a task's edges, and a seeded schedule
follows that. So stored tokens depend on it.
"""

import itertools
from collections.abc import Iterable

from tmr_runtime.regions.region import Region, axes, is_dense

_Scale = tuple[int, int, int]  # the fold, then log2 of a cell's height and width
_Place = tuple[int, int]
_Cell = dict[Region, tuple[int, int]]  # when the cell was opened, and when the region came
_Grid = dict[_Place, _Cell]

_UNFOLDED = 1 << 62


class Grids:
    """Past ``most_folds`` strides, a region is near any whose range meets its own."""

    def __init__(self, regions: Iterable[Region], most_folds: float) -> None:
        self._grids: dict[_Scale, _Grid] = {}
        self._folds, self._most_folds = set[int](), most_folds
        self._serials = itertools.count()
        for region in regions:
            self.add(region)

    def add(self, region: Region) -> None:
        scale, place = self._home(region)
        grid, serial = self._grids.setdefault(scale, {}), next(self._serials)
        cell = grid.setdefault(place, {})
        cell[region] = next(iter(cell.values()))[0] if cell else serial, serial

    def remove(self, region: Region) -> None:
        scale, place = self._home(region)
        grid = self._grids[scale]
        del grid[place][region]
        if not grid[place]:
            del grid[place]
        if not grid:
            del self._grids[scale]

    def near(self, region: Region) -> list[Region]:
        found: list[Region] = []
        for scale, grid in self._grids.items():
            rows, columns, is_by_place = _walk(region, scale, grid)
            places: Iterable[_Place]
            if is_by_place:
                places = itertools.product(rows, columns)
            else:
                places = (place for place in grid if place[0] in rows and place[1] in columns)
            for place in places:
                found.extend(grid.get(place, ()))
        return found

    def in_order(self, some: list[Region], region: Region) -> list[Region]:
        """Sort ``some`` of the regions as ``near(region)`` would, without visiting the others."""
        if len(some) < 2:
            return some
        walks = {}
        for number, (scale, grid) in enumerate(self._grids.items()):
            _, _, is_by_place = _walk(region, scale, grid)
            walks[scale] = number, grid, is_by_place

        def turn(held: Region) -> tuple[int, _Place | int, int]:
            scale, place = self._home(held)
            number, grid, is_by_place = walks[scale]
            opened, came = grid[place][held]
            return number, place if is_by_place else opened, came

        return sorted(some, key=turn)

    def _home(self, region: Region) -> tuple[_Scale, _Place]:
        fold = self._fold_at(region) if self._most_folds and not is_dense(region) else _UNFOLDED
        top, bottom, left, right = _rectangle(region, fold)
        height, width = (bottom - top).bit_length(), (right - left).bit_length()
        return (fold, height, width), (top >> height, left >> width)

    def _fold_at(self, region: Region) -> int:
        widest = axes(region.shape, region.strides)[0][0]
        if len(self._folds) < self._most_folds:
            self._folds.add(widest)
        return widest if widest in self._folds else _UNFOLDED


def _walk(region: Region, scale: _Scale, grid: _Grid) -> tuple[range, range, bool]:
    """The rows and columns of the cells that may hold a region which meets this one.

    The last value says whether to visit them by place, which is quicker if the grid has more cells.
    """
    fold, height, width = scale
    top, bottom, left, right = _rectangle(region, fold)
    # A rectangle is filed under its first corner, so it may reach in from one cell back.
    rows = range(max(0, (top >> height) - 1), (bottom >> height) + 1)
    columns = range(max(0, (left >> width) - 1), (right >> width) + 1)
    return rows, columns, len(rows) * len(columns) <= len(grid)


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
