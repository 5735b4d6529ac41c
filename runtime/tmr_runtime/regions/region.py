"""A region: the elements of one buffer that a strided view names."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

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
