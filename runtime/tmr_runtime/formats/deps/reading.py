"""Imports a ``deps.json`` as a recording whose edges are trusted as they stand."""

import graphlib
from collections.abc import Iterator
from pathlib import Path

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.topology import LANES
from tmr_runtime.calls.call import Argument, Kind, Scope, Task
from tmr_runtime.calls.kernels import Kernel
from tmr_runtime.calls.scopes import ROOT
from tmr_runtime.edges.dependencies import Edge, Reason, Source
from tmr_runtime.formats.deps.allocations import Allocations
from tmr_runtime.formats.deps.decoding import located, read_json
from tmr_runtime.formats.deps.schema import DepsFile, EdgeRow, NameMap, TaskRow
from tmr_runtime.formats.text import PathLike, read_text
from tmr_runtime.record.recording import Recording
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import span
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import as_dtype
from tmr_runtime.tensors.tensor import Tensor, region_within

_KINDS = {kind.value: kind for kind in Kind} | {"unknown": Kind.NO_DEP}
_SOURCES: dict[str, Source] = {"creator": "creator", "tensormap": "tensormap"}
_MOST_NAMED = 4
_MANUAL = Scope((0, 1), ring=0, first_local=0, manual=True, site=None)
# The file gives a new output no id and no shape, so it stands as a view of nothing.
_UNRECORDED = Tensor(Buffer("a new output", (0,), as_dtype("uint8"), 0), span(0, 0))


def read_deps(path: PathLike) -> tuple[Recording, int]:
    """The recording, and how many of its reads have no known writer.

    Raises ``FormatError``, with the line and the cause, for a broken file.
    """
    file = read_json(path, DepsFile)
    maps = sorted(Path(path).parent.glob("name_map*.json"))
    names = read_json(maps[0], NameMap).callable_id_to_name if maps else {}
    try:
        return _Importer(file, names).run()
    except ValueError as error:
        raise located(path, read_text(path), error) from None


class _Importer:
    def __init__(self, file: DepsFile, names: dict[int, str | None]) -> None:
        self._file = file
        self._names = names
        self._edges = _edges_by_successor(file)
        self._allocations = Allocations(file, self._edges)
        self._written: dict[object, RegionIndex[None]] = {}
        self._reads_without_writer = 0

    def run(self) -> tuple[Recording, int]:
        tasks: dict[int, Task] = {}
        edges: dict[TaskId, list[Edge]] = {}
        for number, row in enumerate(self._file.tasks):
            rows = self._edges.get(row.task_id, [])
            for pred in (edge.pred for edge in rows):
                if pred not in tasks:  # allocs show only as predecessors
                    edges[alloc := TaskId.from_raw(pred)] = []
                    tasks[pred] = Task("alloc", alloc, len(tasks), ROOT, None, (), ())
            try:
                task = tasks[row.task_id] = self._task(row, len(tasks))
            except ValueError as error:
                raise ValueError(f"{error} - at `$.tasks[{number}]`") from None
            edges[task.id] = [_edge(edge, task) for edge in rows]
        recording = Recording(Config.profile("device"), has_data=False, finished=True)
        recording.calls += tasks.values()
        recording.imported_edges = edges
        recording.limits += self._gaps(list(tasks.values()))
        return recording, self._reads_without_writer

    def _gaps(self, tasks: list[Task]) -> Iterator[str]:
        """What this file in particular cannot tell."""
        if dummies := [task.name for task in tasks if task.op == "dummy" and task.args]:
            doubt = "a dummy with arguments may be a recorded graph, whose tasks the file lacks"
            yield f"the accesses of {_some(dummies)}, as {doubt}"
        if tensors := self._allocations.undecided():
            doubt = "their addresses overlap, but a heap may have reused them"
            yield f"races between {_some(tensors)}, as {doubt}"
        if any(argument.kind is Kind.NO_DEP for task in tasks for argument in task.args):
            yield "writes through NO_DEP, which counts as a read"

    def _task(self, row: TaskRow, order: int) -> Task:
        lanes = tuple(
            (lane, Kernel(self._names.get(kernel_id) or f"kernel{kernel_id}"))
            for lane, kernel_id in zip(LANES, row.kernel_ids or (-1, 0, -1), strict=True)
            if kernel_id >= 0
        )
        args = tuple(self._argument(row, index) for index in range(len(row.args)))
        if lanes:
            self._count_reads(row, args)
        scope = _MANUAL if row.is_manual else ROOT
        task_id = TaskId.from_raw(row.task_id)
        return Task("task" if lanes else "dummy", task_id, order, scope, None, lanes, args)

    def _argument(self, task: TaskRow, index: int) -> Argument:
        row = task.args[index]
        kind = _KINDS.get(row.type.lower())
        if kind is None:
            raise ValueError(f"argument {index} has the unknown type {row.type!r}")
        if kind is Kind.OUTPUT:
            return Argument(kind, _UNRECORDED)
        if row.tensor_id is None:
            raise ValueError(f"argument {index} has no tensor_id")
        buffer = self._allocations.buffer(task, index, row.tensor_id, as_dtype(row.dtype))
        region = region_within(buffer, row.start_offset, row.shape, row.strides)
        return Argument(kind, Tensor(buffer, region))

    def _count_reads(self, task: TaskRow, args: tuple[Argument, ...]) -> None:
        for row, argument in zip(task.args, args, strict=True):
            if argument.tensor.region.is_empty:
                continue
            memory, region = argument.tensor.buffer.place(argument.tensor.region)
            written = self._written.setdefault(memory, RegionIndex())
            if argument.kind not in (Kind.INPUT, Kind.NO_DEP):
                written.add(region, None)
            elif not self._allocations.has_creator(row.tensor_id or 0):
                known = any(overlaps(region, other) for other, _ in written.near(region))
                self._reads_without_writer += not known


def _some(names: list[str]) -> str:
    shown, rest = names[:_MOST_NAMED], len(names) - _MOST_NAMED
    *others, last = [*shown, f"{rest:,} more"] if rest > 0 else shown
    return f"{', '.join(others)} and {last}" if others else last


def _edge(row: EdgeRow, succ: Task) -> Edge:
    argument = row.arg if 0 <= row.arg < len(succ.args) else None
    reason = Reason(_SOURCES.get(row.source.lower(), "explicit"), False, argument)
    return Edge(TaskId.from_raw(row.pred), succ.id, (reason,))


def _edges_by_successor(file: DepsFile) -> dict[int, list[EdgeRow]]:
    places: dict[int, int] = {}
    for place, task in enumerate(file.tasks):
        if places.setdefault(task.task_id, place) != place:
            raise ValueError(f"{_name(task.task_id)} is listed twice - at `$.tasks[{place}]`")
    edges: dict[int, list[EdgeRow]] = {}
    for place, edge in enumerate(file.edges):
        if edge.succ not in places:
            raise ValueError(f"the successor {_name(edge.succ)} is no task - at `$.edges[{place}]`")
        edges.setdefault(edge.succ, []).append(edge)
    for place, edge in enumerate(file.edges):
        if places.get(edge.pred, -1) >= places[edge.succ]:
            raise ValueError(f"{_backwards(edge, edges)} - at `$.edges[{place}]`")
    return edges


def _backwards(edge: EdgeRow, edges: dict[int, list[EdgeRow]]) -> str:
    try:
        graphlib.TopologicalSorter({s: [e.pred for e in es] for s, es in edges.items()}).prepare()
    except graphlib.CycleError as error:
        cycle = [str(TaskId.from_raw(raw)) for raw in error.args[1]]
        shown = cycle if len(cycle) < 10 else [*cycle[:4], "...", *cycle[-4:]]
        return f"the edges have a cycle: {' -> '.join(shown)}"
    return f"{_name(edge.succ)} waits for {_name(edge.pred)}, which is listed after it"


def _name(raw: int) -> str:
    return f"{raw} ({TaskId.from_raw(raw)})"
