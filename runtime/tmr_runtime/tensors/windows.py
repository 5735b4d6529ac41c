"""Windows: the memory of one chip that the other chips of its *domain* can reach."""

from typing import NamedTuple

from tmr_runtime.regions.region import Dims, Region, strided
from tmr_runtime.tensors.dtypes import DType

# Where C++ finds windows, contexts and the rest of the chips' lasting memory.
LASTING_ADDRESSES = range(1 << 45, (1 << 45) + (1 << 41))


class Part(NamedTuple):
    """One of the buffers that a window is divided into. They serve only to name its bytes."""

    name: str
    start: int
    size: int  # in bytes
    shape: Dims
    dtype: DType

    def elements_in(self, region: Region) -> Region | None:
        """Its own elements that some bytes of the window are, unless they cut through any."""
        width, (*counts, length), (*steps, step) = self.dtype.itemsize, region.shape, region.strides
        start = region.offset - self.start
        if step != 1 or start < 0 or any(n % width for n in (start, length, *steps)):
            return None
        steps = [each // width for each in steps]
        return strided(start // width, (*counts, length // width), (*steps, 1))


class Window(NamedTuple):
    """What all the windows of one domain have in common."""

    domain: str
    chips: tuple[int, ...]  # by rank
    parts: tuple[Part, ...] = ()
    is_context: bool = False  # it is the table that tells a kernel where the windows are

    def part_at(self, byte: int) -> Part | None:
        return next((part for part in self.parts if 0 <= byte - part.start < part.size), None)
