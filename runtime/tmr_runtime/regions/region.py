"""A region is the elements of one buffer that a strided view names. This says how two meet."""

import enum
import functools
import itertools
import math
import types
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Dims = tuple[int, ...]


class Region(NamedTuple):
    """All in elements. ``end`` is one past the last element, or ``offset`` when there is none."""

    offset: int
    shape: Dims
    strides: Dims
    end: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_empty(self) -> bool:
        return self.end == self.offset

    def element(self, index: Sequence[int]) -> int:
        """Where ``index`` lies in the buffer."""
        place = self.offset
        for position, stride in zip(index, self.strides, strict=True):
            place += position * stride
        return place


def strided(offset: int, shape: Dims, strides: Dims) -> Region:
    return Region(offset, shape, strides, offset + _extent(shape, strides))


def span(offset: int, length: int) -> Region:
    return Region(offset, (length,), (1,), offset + length)


@functools.lru_cache(maxsize=1024)
def whole(shape: Dims) -> Region:
    """The row-major region of ``shape`` at a buffer's start."""
    strides = tuple(max(1, math.prod(shape[axis + 1 :])) for axis in range(len(shape)))
    return strided(0, shape, strides)


@functools.lru_cache(maxsize=4096)
def axes(shape: Dims, strides: Dims) -> tuple[tuple[int, int], ...]:
    """The same elements as few (stride, count) pairs as possible, widest stride first."""
    merged: list[tuple[int, int]] = []
    for stride, count in sorted(zip(strides, shape, strict=True)):
        if count == 1:
            continue
        if merged and merged[-1][0] * merged[-1][1] == stride:
            merged[-1] = (merged[-1][0], merged[-1][1] * count)
        else:
            merged.append((stride, count))
    return tuple(reversed(merged))


def is_dense(region: Region) -> bool:
    """Whether the region is one run of elements with no gap."""
    steps = axes(region.shape, region.strides)
    return not steps or steps[0][0] == 1


def is_row_major(region: Region) -> bool:
    expected = whole(region.shape).strides
    return region.is_empty or all(
        count == 1 or stride == wanted
        for count, stride, wanted in zip(region.shape, region.strides, expected, strict=True)
    )


def is_contiguous_on_device(region: Region) -> bool:
    """The device also counts the stride of an axis of one element, although that moves nothing."""
    return region.is_empty or region.strides == whole(region.shape).strides


def coordinates(offset: int, strides: Sequence[int]) -> list[int] | None:
    """``offset`` as a whole number of each stride, taken in turn; ``None`` if some is left."""
    found = []
    for stride in strides:
        steps, offset = divmod(offset, stride)
        found.append(steps)
    return None if offset else found


@functools.lru_cache(maxsize=4096)
def _extent(shape: Dims, strides: Dims) -> int:
    if 0 in shape:
        return 0
    return 1 + sum((count - 1) * stride for count, stride in zip(shape, strides, strict=True))


# The general problem is NP-hard. Past this much work the answer is "they overlap".
_MAX_WORK = 1_000_000


class Relation(enum.Enum):
    """How a new access stands to an older one."""

    DISJOINT = enum.auto()
    PARTIAL = enum.auto()
    COVERS = enum.auto()


def overlaps(a: Region, b: Region) -> bool:
    """Whether the two share an element."""
    if _apart(a, b):
        return False
    if a.offset == b.offset or (is_dense(a) and is_dense(b)):
        return True
    return _share(a.shape, a.strides, b.shape, b.strides, b.offset - a.offset)


def covers(outer: Region, inner: Region) -> bool:
    """Whether ``outer`` holds all of ``inner``.

    Never wrongly true. Exact for identical views, a dense ``outer``, and boxes of one layout.
    """
    if inner.offset < outer.offset or inner.end > outer.end:
        return False
    if outer == inner or is_dense(outer):
        return True
    strides, counts = zip(*axes(outer.shape, outer.strides), strict=True)
    reach = coordinates(inner.offset - outer.offset, strides)
    for count, stride in zip(inner.shape, inner.strides, strict=True):
        if count > 1 and reach is not None:
            step = coordinates(stride, strides)
            reach = step and [r + (count - 1) * s for r, s in zip(reach, step, strict=True)]
    return reach is not None and all(r < count for r, count in zip(reach, counts, strict=True))


def relate_exactly(new: Region, old: Region, capacity: int) -> Relation:
    if new == old:
        return Relation.COVERS
    if not overlaps(new, old):
        return Relation.DISJOINT
    return Relation.COVERS if covers(new, old) else Relation.PARTIAL


def relate_as_device(new: Region, old: Region, capacity: int) -> Relation:
    """Compares only boxes on one grid that tiles the buffer's ``capacity`` elements."""
    if _apart(new, old):
        return Relation.DISJOINT
    if new.strides == old.strides and device_layout(new, capacity) and device_layout(old, capacity):
        return relate_exactly(new, old, capacity)
    return Relation.PARTIAL


def device_layout(region: Region, capacity: int) -> Dims | None:
    """Its strides, if the device can compare it with other regions that have them."""
    grid = _grid(region.strides, capacity)
    return region.strides if grid is not None and _fits(region, grid) else None


def _apart(a: Region, b: Region) -> bool:
    return a.end <= b.offset or b.end <= a.offset or a.end == a.offset or b.end == b.offset


@functools.lru_cache(maxsize=1024)
def _grid(strides: Dims, capacity: int) -> Dims | None:
    pairs = list(itertools.pairwise((capacity, *strides)))
    if strides[-1] != 1 or any(outer % inner for outer, inner in pairs):
        return None
    return tuple(outer // inner for outer, inner in pairs)


def _fits(region: Region, grid: Dims) -> bool:
    corner = coordinates(region.offset, region.strides) or ()
    return all(c + n <= most for c, n, most in zip(corner, region.shape, grid, strict=True))


@functools.lru_cache(maxsize=4096)
def _share(shape_a: Dims, strides_a: Dims, shape_b: Dims, strides_b: Dims, apart: int) -> bool:
    try:
        return np.shares_memory(
            _phantom(max(0, -apart), shape_a, strides_a),
            _phantom(max(0, apart), shape_b, strides_b),
            max_work=_MAX_WORK,  # type: ignore[arg-type]
        )
    except (np.exceptions.TooHardError, OverflowError):
        return True


def _phantom(offset: int, shape: Dims, strides: Dims) -> np.ndarray:
    """An array with this geometry and no memory behind it. It must never be read."""
    layout = {"version": 3, "typestr": "|u1", "shape": shape, "strides": strides}
    interface = layout | {"data": (offset + 1, True)}
    return np.asarray(types.SimpleNamespace(__array_interface__=interface))
