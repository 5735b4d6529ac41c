"""The smallest part of a view that slicing can give, and that holds some regions."""

from collections.abc import Sequence

from tmr_runtime.regions.overlap import covers
from tmr_runtime.regions.region import Region, coordinates, strided


def enclosing_box(view: Region, regions: Sequence[Region]) -> Region:
    """``view`` itself if there are no regions, or if they do not line up with its axes."""
    long_axes = (axis for axis, count in enumerate(view.shape) if count > 1)
    axes = sorted(long_axes, key=lambda axis: -view.strides[axis])
    ends = {place - view.offset for region in regions for place in (region.offset, region.end - 1)}
    corners = [coordinates(place, [view.strides[axis] for axis in axes]) for place in ends]
    if not corners or not all(corners):
        return view
    extents = [(min(places), max(places)) for places in zip(*filter(None, corners), strict=True)]
    # A region that runs on into the next row needs all of the inner axes.
    for narrowed in reversed(range(1, len(axes) + 1)):
        offset, shape = view.offset, list(view.shape)
        for axis, (low, high) in zip(axes[:narrowed], extents, strict=False):
            offset, shape[axis] = offset + low * view.strides[axis], high - low + 1
        box = strided(offset, tuple(shape), view.strides)
        if covers(view, box) and all(covers(box, region) for region in regions):
            return box
    return view
