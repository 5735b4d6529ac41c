"""Tells apart the allocations that a ``deps.json`` gives one ``tensor_id``.

The id hashes an address, so a reused heap address reuses it. A task in an auto scope has an edge
from the creator of each output that it names, but the row appears only where that producer is first
mentioned. So for each address we keep the tasks that could be its creator: an access that none
of them precedes belongs to a new allocation. Manual scopes have no creator edges, so give no hint.
"""

from tmr_runtime.base.config import MAX_SIZE
from tmr_runtime.formats.deps.addresses import Addresses
from tmr_runtime.formats.deps.schema import DepsFile, EdgeRow, TaskRow
from tmr_runtime.tensors.buffer import Alias, Buffer
from tmr_runtime.tensors.dtypes import DType


class Allocations:
    def __init__(self, file: DepsFile, edges: dict[int, list[EdgeRow]]) -> None:
        self._edges = edges
        self._numbers = {row.tensor_id: number for number, row in enumerate(file.tensors)}
        self._addresses = Addresses(file, self._created(file), self._unowned(file))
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
