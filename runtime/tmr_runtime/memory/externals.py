"""A run's own tensors: the caller's NumPy arrays, copies of those, and mere descriptions."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from tmr_runtime.base.errors import misuse
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import NOT_UPLOADED, Direction
from tmr_runtime.regions.region import Dims, strided, whole
from tmr_runtime.tensors.dtypes import Array, DType, as_dtype
from tmr_runtime.tensors.tensor import Alias, Buffer, Run, Tensor, check_shape


@attrs.frozen(eq=False)
class TensorSpec:
    """An external tensor that costs no memory unless each of its elements is given."""

    shape: Dims
    dtype: DType
    values: Array | None  # all its elements, or one for all of them; None if they are unknown
    why_unknown: str = "only the tensor's shape was given"
    flags: Array | None = None  # for each byte of ``values``, unless all of those are known
    is_default: bool = False  # its values are zeros, as nobody gave any
    direction: Direction | None = None
    is_input: bool = True  # or else no file could give its values

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_missing(self) -> bool:
        is_uploaded = self.direction not in NOT_UPLOADED
        return self.values is None and self.is_input and is_uploaded


def arrays_among(arguments: dict[str, Any]) -> dict[str, Array]:
    return {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}


def external_tensors(
    arrays: dict[str, Array], run: Run | None, site: Site | None
) -> dict[str, tuple[Tensor, Array]]:
    """For each named array, its tensor and the bytes behind that tensor's buffer.

    An array that is passed twice is one buffer, as on the device, which goes by address. It is
    writable if it is so under any of its names.
    """
    distinct: dict[object, str] = {}
    first_name = {
        name: distinct.setdefault((byte_bounds(a), a.shape, a.strides, a.dtype), name)
        for name, a in arrays.items()
    }
    names = list(distinct.values())
    writable = {first_name[name]: a for name, a in arrays.items() if a.flags.writeable}
    made = {name: _external(name, writable.get(name, arrays[name]), run, site) for name in names}
    for group in sharing_groups([arrays[name] for name in names]):
        starts = {names[member]: byte_bounds(arrays[names[member]])[0] for member in group}
        for name, start in starts.items() if len(group) > 1 else ():
            made[name][0].buffer.alias = Alias(names[group[0]], start - min(starts.values()))
    return {name: made[first] for name, first in first_name.items()}


def sharing_groups(arrays: Sequence[Array]) -> list[list[int]]:
    """The indexes of ``arrays``, grouped so that arrays whose byte ranges meet are together."""
    groups = [[index] for index, array in enumerate(arrays) if not array.size]
    reach = 0
    for (start, end), index in sorted((byte_bounds(a), i) for i, a in enumerate(arrays) if a.size):
        if start >= reach:
            groups.append([])
        groups[-1].append(index)
        reach = max(reach, end)
    return sorted(sorted(group) for group in groups)


def copy_together(arrays: Sequence[Array]) -> list[Array]:
    """Copies with the same strides, which share memory with each other as the originals do."""
    layouts, block = _pack(arrays)
    return [layout.over(block) for layout in layouts]


class Snapshot:
    """An orchestration's arguments, from which any process can make fresh ones for a run."""

    def __init__(self, args: Sequence[Any]) -> None:
        places = [place for place, value in enumerate(args) if isinstance(value, np.ndarray)]
        self._others = [None if place in places else value for place, value in enumerate(args)]
        self._groups = []
        for members in sharing_groups([args[place] for place in places]):
            group = [places[member] for member in members]
            self._groups.append((group, *_pack([args[place] for place in group])))

    def fresh(self, *, last: bool = False) -> tuple[Any, ...]:
        """New arguments. The ``last`` ones get the snapshot's own memory, which saves a copy."""
        args = list(self._others)
        for group, layouts, original in self._groups:
            block = original if last else original.copy()
            for place, layout in zip(group, layouts, strict=True):
                array = args[place] = layout.over(block)
                array.flags.writeable = layout.writeable
        return tuple(args)


@attrs.frozen
class _Layout:
    shape: Dims
    dtype: DType
    byte_offset: int
    byte_strides: Dims
    writeable: bool

    def over(self, block: Array) -> Array:
        return np.ndarray(self.shape, self.dtype, block, self.byte_offset, self.byte_strides)


def _pack(arrays: Sequence[Array]) -> tuple[list[_Layout], Array]:
    """One new block that holds the arrays' elements, as far apart as they were."""
    starts, ends = zip(*map(byte_bounds, arrays), strict=True)
    layouts = []
    for array in arrays:
        if array.dtype.hasobject:
            raise misuse("an array of Python objects cannot be a tensor")
        offset = array.__array_interface__["data"][0] - min(starts)
        layouts.append(
            _Layout(array.shape, array.dtype, offset, array.strides, array.flags.writeable)
        )
    block = np.zeros(max(ends) - min(starts), np.uint8)
    for layout, array in zip(layouts, arrays, strict=True):
        layout.over(block)[...] = array
    return layouts, block


def _external(name: str, array: Array, run: Run | None, site: Site | None) -> tuple[Tensor, Array]:
    try:
        check_shape(array.shape)
        dtype = as_dtype(array.dtype)
    except ValueError as error:
        raise misuse(f"the array {name} cannot be a tensor: {error}", site) from None
    region, shape = whole(array.shape), array.shape
    if not array.flags.c_contiguous:
        strides = [
            s if n > 1 else dtype.itemsize for n, s in zip(shape, array.strides, strict=True)
        ]
        if any(stride <= 0 or stride % dtype.itemsize for stride in strides):
            problem = "its strides are not positive numbers of elements: pass a copy"
            raise misuse(f"the array {name} cannot be a tensor: {problem}", site)
        region = strided(0, shape, tuple(stride // dtype.itemsize for stride in strides))
        shape = (region.end,)
    buffer = Buffer(name, shape, dtype, region.end, run, read_only=not array.flags.writeable)
    words = np.asarray(array).view(f"V{dtype.itemsize}")  # NumPy cannot restride every dtype
    flat = as_strided(words, (region.end,), (dtype.itemsize,))
    return Tensor(buffer, region), flat.view(np.uint8)
