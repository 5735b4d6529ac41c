"""Tells apart the allocations that a ``deps.json`` gives one ``tensor_id``.

The id hashes an address, so a reused heap address reuses it. A task in an auto scope has an edge
from the creator of each output that it names, but the row appears only where that producer is first
mentioned. So for each id we keep the tasks that could be its creator: an access that none of them
precedes belongs to a new allocation. Manual scopes have no creator edges, and give no such hint.
"""

import contextlib

from tmr_runtime.base.config import MAX_SIZE
from tmr_runtime.formats.deps.schema import DepsFile, EdgeRow, TaskRow
from tmr_runtime.tensors.buffer import Alias, Buffer
from tmr_runtime.tensors.dtypes import DType, as_dtype


class Allocations:
    def __init__(self, file: DepsFile, edges: dict[int, list[EdgeRow]]) -> None:
        self._edges = edges
        self._numbers = {row.tensor_id: number for number, row in enumerate(file.tensors)}
        self._in_heap = _heap_ids(file, edges)
        self._creators: dict[int, set[int]] = {}
        self._generations: dict[int, int] = {}
        self._buffers: dict[tuple[str, DType], Buffer] = {}

    def buffer(self, task: TaskRow, index: int, tensor_id: int, dtype: DType) -> Buffer:
        """The allocation that argument ``index`` names. Ask in submit order."""
        if tensor_id in self._in_heap and (suspects := self._suspects(task, index)):
            known = self._creators.get(tensor_id, suspects)
            if not known & suspects:
                self._generations[tensor_id] = self._generations.get(tensor_id, 0) + 1
            self._creators[tensor_id] = known & suspects or suspects
        name = f"tensor{self._numbers.setdefault(tensor_id, len(self._numbers))}"
        if generation := self._generations.get(tensor_id):
            name += f"#{generation + 1}"
        if (name, dtype) not in self._buffers:
            # A row describes only an id's first use, so its size says nothing about later ones.
            buffer = Buffer(name, (MAX_SIZE,), dtype, MAX_SIZE, alias=Alias(name, 0))
            self._buffers[name, dtype] = buffer
        return self._buffers[name, dtype]

    def has_creator(self, tensor_id: int) -> bool:
        return tensor_id in self._creators

    def _suspects(self, task: TaskRow, index: int) -> set[int]:
        if task.scope.lower() == "manual":
            return set()
        edges = [e for e in self._edges.get(task.task_id, []) if e.source.lower() != "tensormap"]
        return {e.pred for e in edges if e.arg == index} or {e.pred for e in edges if e.arg < index}


def _heap_ids(file: DepsFile, edges: dict[int, list[EdgeRow]]) -> set[int]:
    """The ids with a creator edge, and those that lie back to back with one of them."""
    found = {
        task.args[edge.arg].tensor_id or 0
        for task in file.tasks
        for edge in edges.get(task.task_id, [])
        if edge.source.lower() == "creator" and 0 <= edge.arg < len(task.args)
    }
    rows = []
    for row in file.tensors:
        with contextlib.suppress(ValueError):  # reported where an argument uses it
            size = row.buffer_numel * as_dtype(row.dtype).itemsize
            rows.append((row.buffer_addr, row.buffer_addr + size, row.tensor_id))
    run: list[int] = []
    reach = -1
    for start, end, tensor_id in [*sorted(rows), (1 << 80, 0, 0)]:
        if start > reach:
            found.update(run if found.intersection(run) else [])
            run = []
        run.append(tensor_id)
        reach = max(reach, end)
    return found
