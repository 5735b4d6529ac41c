"""Trees of regions, in which a search can answer for a whole crowd at once.

A loop that writes a row and then reads all rows so far has quadratically many overlaps. Here each
read meets a few *bundles* instead: subtrees whose regions all overlap it. A bundle keeps a summary
of its regions' values, which is made once and then serves every search that finds the bundle.

Regions with the same pitches share a tree, in which each is a box. A box is stored as its *sides*:
its lows, then its highs negated. Two boxes meet if each side of one is at most the *reach* of the
other: its highs, then its lows negated. So a subtree needs only the least and the greatest of each
side to tell whether some of its boxes may meet another, and whether all do.
"""

import bisect
import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import attrgetter, ge, le
from typing import Any, NamedTuple, TypeVar

from tmr_runtime.regions.region import Dims, Region, axes, coordinates, covers, overlaps, span


class Bounds(NamedTuple):
    """The lowest and highest index on each axis."""

    lows: list[int]
    highs: list[int]
    is_exact: bool  # the region is the whole box


def pitches_of(region: Region) -> Dims:
    """The fewest in which it can be a box. They descend, and the last is 1."""
    strides = (stride for stride, _ in axes(region.shape, region.strides) if stride > 1)
    return *dict.fromkeys(strides), 1


def bounds_in(region: Region, pitches: Dims) -> Bounds:
    steps = axes(region.shape, region.strides)
    lows = coordinates(region.offset, pitches) or []
    highs = list(lows)
    for stride, count in steps:
        for axis, step in enumerate(coordinates(stride, pitches) or []):
            highs[axis] += (count - 1) * step
    for axis in reversed(range(1, len(pitches))):
        reach = sum(high * pitch for high, pitch in zip(highs[axis:], pitches[axis:], strict=True))
        if reach >= pitches[axis - 1]:  # it runs on into the next row, so it may have any column
            highs[axis - 1] += reach // pitches[axis - 1]
            is_whole = pitches[axis - 1] % pitches[axis] == 0  # or else the inner axes shift too
            for inner in [axis] if is_whole else range(axis, len(pitches)):
                lows[inner], highs[inner] = 0, (pitches[inner - 1] - 1) // pitches[inner]
    volume = math.prod(high - low + 1 for low, high in zip(lows, highs, strict=True))
    return Bounds(lows, highs, volume == region.size and not _may_repeat(steps))


def _may_repeat(steps: tuple[tuple[int, int], ...]) -> bool:
    """Whether two indexes may name one element."""
    reach = 0
    for stride, count in reversed(steps):
        if stride <= reach:
            return True
        reach += stride * (count - 1)
    return False


S = TypeVar("S")
_Sides = tuple[float, ...]  # the first two are for the range of elements

# Regions are compared by their elements if this gives both the same, and that is not None.
# Any others count as overlapping when their ranges do.
LayoutKey = Callable[[Region], Hashable]

_MOST_CHILDREN = 12
_MOST_PITCHES = 8  # every search visits each tree
_FIRST = attrgetter("first")


class Bundle:
    """A subtree, or with no children one region.

    Invariant: ``_summary``, if there is one, stands for all its regions but those in ``_added``.
    """

    __slots__ = ("_added", "_summary", "children", "first", "greatest", "least")

    def __init__(self, first: Region, least: _Sides, greatest: _Sides) -> None:
        self.first = first  # its regions sort no lower than this, unless it is the first child
        self.least, self.greatest = least, greatest
        self.children: list[Bundle] = []
        self._summary: Any = None
        self._added: list[Region] = []

    def regions(self) -> Iterator[Region]:
        if not self.children:
            yield self.first
        for child in self.children:
            yield from child.regions()

    def summary(self, of_region: Callable[[Region], S], combine: Callable[[list[S]], S]) -> S:
        """A tree's user must always give the same two functions."""
        if not self.children:
            return of_region(self.first)
        if self._summary is None:
            self._summary = combine([child.summary(of_region, combine) for child in self.children])
        elif self._added:
            self._summary = combine([self._summary, *map(of_region, self._added)])
        self._added.clear()
        summary: S = self._summary
        return summary

    def take_in(self, leaf: "Bundle") -> None:
        self.least = tuple(map(min, self.least, leaf.least))
        self.greatest = tuple(map(max, self.greatest, leaf.greatest))
        if self._summary is not None and len(self._added) < _MOST_CHILDREN:
            self._added.append(leaf.first)
        else:
            self.drop_summary()

    def drop_summary(self) -> None:
        self._summary = None

    def adopt(self, children: list["Bundle"]) -> "Bundle":
        self.children = children
        self.least = tuple(map(min, zip(*(child.least for child in children), strict=True)))
        self.greatest = tuple(map(max, zip(*(child.greatest for child in children), strict=True)))
        self.drop_summary()
        return self


class Trees:
    """B-trees in the regions' own order, which is by offset. Removal never rebalances them."""

    def __init__(self, regions: Iterable[Region], layout: LayoutKey | None) -> None:
        self._layout = layout or (lambda _: True)
        self._roots: dict[tuple[Hashable, Dims], Bundle] = {}
        self._pitches = set[Dims]()
        for region in regions:
            self.add(region)

    def add(self, region: Region) -> None:
        """``region`` must be a new one."""
        key = self._tree_of(region)
        sides = _sides(region, bounds := bounds_in(region, key[1]))
        # A search cannot tell from the box of an inexact region that it meets the region.
        greatest = sides if bounds.is_exact else sides[:2] + (math.inf,) * (len(sides) - 2)
        leaf = Bundle(region, sides, greatest)
        if key not in self._roots:
            self._roots[key] = _parent_of([leaf])
            return
        path = self._path(key, region)[:-1]
        for bundle in path:
            bundle.take_in(leaf)
        new = leaf
        for bundle in reversed(path):
            children = bundle.children
            children.insert(bisect.bisect(children, new.first, new is not leaf, key=_FIRST), new)
            if len(children) <= _MOST_CHILDREN:
                return
            new = _parent_of(children[len(children) // 2 :])
            bundle.adopt(children[: len(children) // 2])
        self._roots[key] = _parent_of([path[0], new])

    def remove(self, region: Region) -> None:
        key = self._tree_of(region)
        *path, gone = self._path(key, region)
        for bundle in reversed(path):
            if children := [child for child in bundle.children if child is not gone]:
                bundle.adopt(children)
            else:
                gone = bundle
        if gone is path[0]:
            del self._roots[key]

    def drop_summaries(self, region: Region) -> None:
        for bundle in self._path(self._tree_of(region), region):
            bundle.drop_summary()

    def search(self, region: Region, *, splits_covered: bool) -> tuple[list[Region], list[Bundle]]:
        """Single regions that may overlap ``region``, and bundles whose regions all do.

        If it ``splits_covered``, no bundle has a region that lies within ``region``.
        """
        singles, bundles, own = [], [], self._layout(region)
        for (layout, pitches), root in self._roots.items():
            by_elements = layout is not None and layout == own
            search = _Search(region, bounds_in(region, pitches) if by_elements else None)
            stack = [root] if all(map(le, root.least, search.reach)) else []
            while stack:
                if not (bundle := stack.pop()).children:
                    singles.append(bundle.first)
                elif search.meets_all(bundle) and not (splits_covered and search.may_cover(bundle)):
                    bundles.append(bundle)
                else:
                    stack += search.among(bundle)[::-1]
        return singles, bundles

    def _tree_of(self, region: Region) -> tuple[Hashable, Dims]:
        pitches = pitches_of(region)
        if len(self._pitches) < _MOST_PITCHES:
            self._pitches.add(pitches)
        return self._layout(region), pitches if pitches in self._pitches else (1,)

    def _path(self, key: tuple[Hashable, Dims], region: Region) -> list[Bundle]:
        """From the root down to ``region``, or to a neighbour of its place."""
        path = [self._roots[key]]
        while children := path[-1].children:
            path.append(children[bisect.bisect(children, region, 1, key=_FIRST) - 1])
        return path


class _Search:
    """What one region makes of a tree's bundles. Without ``bounds``, it compares only ranges."""

    def __init__(self, region: Region, bounds: Bounds | None) -> None:
        self._region, self._bounds = region, bounds
        self._is_loose = bounds is not None and not bounds.is_exact
        self.reach: _Sides = region.end - 1, -region.offset
        if bounds:
            self.reach += (*bounds.highs, *(-low for low in bounds.lows))

    def among(self, bundle: Bundle) -> list[Bundle]:
        """Those of its children that it may meet."""
        if self._is_loose and not overlaps(self._region, _range_of(bundle)):
            return []
        return [child for child in bundle.children if all(map(le, child.least, self.reach))]

    def meets_all(self, bundle: Bundle) -> bool:
        if self._is_loose:
            return covers(self._region, _range_of(bundle))
        return all(map(le, bundle.greatest, self.reach))

    def may_cover(self, bundle: Bundle) -> bool:
        if not self._bounds:
            return False
        return all(map(ge, bundle.greatest, _sides(self._region, self._bounds)))


def _parent_of(children: list[Bundle]) -> Bundle:
    return Bundle(children[0].first, (), ()).adopt(children)


def _sides(region: Region, bounds: Bounds) -> _Sides:
    return region.offset, 1 - region.end, *bounds.lows, *(-high for high in bounds.highs)


def _range_of(bundle: Bundle) -> Region:
    return span(int(bundle.least[0]), int(1 - bundle.least[1] - bundle.least[0]))
