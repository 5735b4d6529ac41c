"""A region as a box, when its buffer is read as an array whose axes have given pitches."""

import math
from typing import NamedTuple

from tmr_runtime.regions.region import Dims, Region, axes, coordinates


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
