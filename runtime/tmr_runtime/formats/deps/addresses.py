"""Works out which of a ``deps.json``'s tensor ids share bytes.

An id hashes an address and a version, so ids at one address are one memory. Ids that overlap at
different addresses share bytes too, unless a heap gave them out at different times.
"""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from tmr_runtime.formats.deps.schema import ArgRow, DepsFile
from tmr_runtime.tensors.buffer import ALIGNMENT
from tmr_runtime.tensors.dtypes import as_dtype


class Extent(NamedTuple):
    start: int
    end: int
    tensor_id: int


class Addresses:
    """``created`` are the ids with a creator edge, and ``unowned`` those that surely have none."""

    def __init__(self, file: DepsFile, created: set[int], unowned: Collection[int]) -> None:
        buffers = list(_buffers(file))
        # A heap's allocations lie back to back, so one that is known gives its neighbours away.
        self.in_heap = set(created)
        for run in _runs(buffers, gap=1):
            if any(extent.tensor_id in created for extent in run):
                self.in_heap.update(extent.tensor_id for extent in run)
        aligned = {b.tensor_id for b in buffers if b.start % ALIGNMENT == b.end % ALIGNMENT == 0}
        self.undecided: list[int] = []  # ids that overlap, but perhaps at different times
        self._places: dict[int, tuple[int, int]] = {}
        for run in _runs(_viewed(file, buffers), gap=0):
            blocks = {e.start for e in run if e.tensor_id in aligned and e.tensor_id not in unowned}
            may_be_reuse = len(blocks) > 1 or any(e.tensor_id in self.in_heap for e in run)
            firsts: dict[int, Extent] = {}
            for extent in run:
                first = firsts.setdefault(extent.start, extent) if may_be_reuse else run[0]
                self._places[extent.tensor_id] = first.tensor_id, extent.start - first.start
            if len(firsts) > 1:
                self.undecided += [extent.tensor_id for extent in run]

    def place(self, tensor_id: int) -> tuple[int, int]:
        """The id that stands for all those with which it shares bytes, and its offset from that."""
        return self._places.get(tensor_id, (tensor_id, 0))


def _buffers(file: DepsFile) -> Iterator[Extent]:
    for row in file.tensors:
        if row.buffer_addr is not None:
            size = row.buffer_numel * _width(row.dtype)
            yield Extent(row.buffer_addr, row.buffer_addr + size, row.tensor_id)


def _viewed(file: DepsFile, buffers: list[Extent]) -> list[Extent]:
    """A row has the size of an id's first use only, so the arguments say how far each reaches."""
    reach: dict[int | None, int] = {}
    for task in file.tasks:
        for row in task.args:
            reach[row.tensor_id] = max(reach.get(row.tensor_id, 1), _bytes_reached(row))
    return [b._replace(end=b.start + reach[b.tensor_id]) for b in buffers if b.tensor_id in reach]


def _bytes_reached(row: ArgRow) -> int:
    last = sum((count - 1) * stride for count, stride in zip(row.shape, row.strides, strict=False))
    return (row.start_offset + last + 1) * _width(row.dtype)


def _width(dtype: str) -> int:
    with contextlib.suppress(ValueError):  # reported where an argument uses it
        return as_dtype(dtype).itemsize
    return 0


def _runs(extents: Iterable[Extent], gap: int) -> list[list[Extent]]:
    """The extents by address, cut wherever ``gap`` or more bytes lie between two."""
    runs: list[list[Extent]] = []
    reach = 0
    for extent in sorted(extents):
        if not runs or extent.start - reach >= gap:
            runs.append([])
            reach = extent.end
        runs[-1].append(extent)
        reach = max(reach, extent.end)
    return runs
