"""Tells apart the allocations that a ``deps.json`` gives one ``tensor_id``.

The id hashes an address, so a reused heap address reuses it. A task in an auto scope has an edge
from the creator of each output that it names, but the row appears only where that producer is first
mentioned. So for each address we keep the tasks that could be its creator: an access that none
of them precedes belongs to a new allocation. Manual scopes have no creator edges, so give no hint.

An id hashes an address and a version, so ids at one address are one memory. Ids that overlap at
different addresses share bytes too, unless a heap gave them out at different times.
"""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from tmr_runtime.base.config import MAX_SIZE
from tmr_runtime.formats.deps.schema import ArgRow, DepsFile, EdgeRow, TaskRow
from tmr_runtime.tensors.dtypes import DType, as_dtype
from tmr_runtime.tensors.tensor import ALIGNMENT, Alias, Buffer


class Allocations:
    def __init__(self, file: DepsFile, edges: dict[int, list[EdgeRow]]) -> None:
        self._edges = edges
        self._numbers = {row.tensor_id: number for number, row in enumerate(file.tensors)}
        self._addresses = SharedBytes(file, self._created(file), self._unowned(file))
        self._creators: dict[int, set[int]] = {}
        self._generations: dict[int, int] = {}
        self._buffers: dict[tuple[str, DType], Buffer] = {}

    def buffer(self, task: TaskRow, index: int, tensor_id: int, dtype: DType) -> Buffer:
        """The allocation that argument ``index`` names. Ask in submit order."""
        memory, offset = self._addresses.place(tensor_id)
        if tensor_id in self._addresses.in_heap and (suspects := self._suspects(task, index)):
            known = self._creators.get(memory, suspects)
            if not known & suspects:
                self._generations[memory] = self._generations.get(memory, 0) + 1
            self._creators[memory] = known & suspects or suspects
        reuse = f"#{generation + 1}" if (generation := self._generations.get(memory)) else ""
        name = self._name(tensor_id) + reuse
        if (name, dtype) not in self._buffers:
            # A row describes only an id's first use, so its size says nothing about later ones.
            alias = Alias(self._name(memory) + reuse, offset)
            self._buffers[name, dtype] = Buffer(name, (MAX_SIZE,), dtype, MAX_SIZE, alias=alias)
        return self._buffers[name, dtype]

    def has_creator(self, tensor_id: int) -> bool:
        return self._addresses.place(tensor_id)[0] in self._creators

    def undecided(self) -> list[str]:
        """The tensors that overlap others, and may or may not have done so at the same time."""
        return list(map(self._name, self._addresses.undecided))

    def _name(self, tensor_id: int) -> str:
        return f"tensor{self._numbers.setdefault(tensor_id, len(self._numbers))}"

    def _suspects(self, task: TaskRow, index: int) -> set[int]:
        if task.is_manual:
            return set()
        edges = [e for e in self._edges.get(task.task_id, []) if e.source.lower() != "tensormap"]
        return {e.pred for e in edges if e.arg == index} or {e.pred for e in edges if e.arg < index}

    def _created(self, file: DepsFile) -> set[int]:
        return {
            task.args[edge.arg].tensor_id or 0
            for task in file.tasks
            for edge in self._edges.get(task.task_id, [])
            if edge.source.lower() == "creator" and 0 <= edge.arg < len(task.args)
        }

    def _unowned(self, file: DepsFile) -> set[int]:
        """The ids that an auto scope uses with no edge that could be from their creator."""
        return {
            row.tensor_id or 0
            for task in file.tasks
            for index, row in enumerate(task.args)
            if not task.is_manual and not self._suspects(task, index)
        }


class ByteRange(NamedTuple):
    start: int
    end: int
    tensor_id: int


class SharedBytes:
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
            firsts: dict[int, ByteRange] = {}
            for extent in run:
                first = firsts.setdefault(extent.start, extent) if may_be_reuse else run[0]
                self._places[extent.tensor_id] = first.tensor_id, extent.start - first.start
            if len(firsts) > 1:
                self.undecided += [extent.tensor_id for extent in run]

    def place(self, tensor_id: int) -> tuple[int, int]:
        """The id that stands for all those with which it shares bytes, and its offset from that."""
        return self._places.get(tensor_id, (tensor_id, 0))


def _buffers(file: DepsFile) -> Iterator[ByteRange]:
    for row in file.tensors:
        if row.buffer_addr is not None:
            size = row.buffer_numel * _width(row.dtype)
            yield ByteRange(row.buffer_addr, row.buffer_addr + size, row.tensor_id)


def _viewed(file: DepsFile, buffers: list[ByteRange]) -> list[ByteRange]:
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


def _runs(extents: Iterable[ByteRange], gap: int) -> list[list[ByteRange]]:
    """The extents by address, cut wherever ``gap`` or more bytes lie between two."""
    runs: list[list[ByteRange]] = []
    reach = 0
    for extent in sorted(extents):
        if not runs or extent.start - reach >= gap:
            runs.append([])
            reach = extent.end
        runs[-1].append(extent)
        reach = max(reach, extent.end)
    return runs
