"""Whether two regions of one buffer meet: exactly, or as the device decides it."""

import enum
import functools
import itertools
import types

import numpy as np

from tmr_runtime.regions.region import Dims, Region, axes, coordinates, is_dense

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
