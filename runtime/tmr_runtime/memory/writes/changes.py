"""What a kernel changed in one of its arguments."""

from types import EllipsisType
from typing import NamedTuple

import numpy as np

from tmr_runtime.regions.region import Dims
from tmr_runtime.tensors.dtypes import Array, bits_of

Positions = tuple[Array, ...]  # of some elements, on each axis

_SPARSE = 64  # positions take less room than a mask if at most one element in so many changed


class Change(NamedTuple):
    """``array[where] = values`` makes it."""

    where: EllipsisType | Array | Positions
    values: Array

    @classmethod
    def between(cls, old: Array, new: Array) -> "Change":
        mask = bits_of(old) != bits_of(new)
        if (count := np.count_nonzero(mask)) == mask.size:
            return cls(..., new)
        if count * _SPARSE > mask.size:
            return cls(mask, new[mask])
        where = np.unravel_index(np.flatnonzero(mask), mask.shape)
        return cls(where, new[where])

    def positions(self, shape: Dims) -> Positions:
        if isinstance(self.where, tuple):
            return self.where
        return np.nonzero(np.ones(shape, bool) if self.where is ... else self.where)
