"""Imports a ``deps.json`` as a recording whose edges are trusted as they stand."""

import collections
import graphlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import attrs

from tmr_runtime.base.config import LANES, Config
from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import at, listed, many
from tmr_runtime.calls.call import Argument, Kind, Scope, Task
from tmr_runtime.calls.kernels import Kernel
from tmr_runtime.calls.scopes import ROOT
from tmr_runtime.edges.dependencies import Edge, Reason, Source, edges_of
from tmr_runtime.formats.deps.allocations import Allocations
from tmr_runtime.formats.deps.schema import DepsFile, EdgeRow, NameMap, TaskRow, located, read_json
from tmr_runtime.formats.files import PathLike, read_text
from tmr_runtime.record.recording import Recording
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import overlaps, span
from tmr_runtime.tensors.dtypes import as_dtype
from tmr_runtime.tensors.tensor import Buffer, Tensor, region_within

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
            yield f"the accesses of {listed(dummies, most=_MOST_NAMED)}, as {doubt}"
        if tensors := self._allocations.undecided():
            doubt = "their addresses overlap, but a heap may have reused them"
            yield f"races between {listed(tensors, most=_MOST_NAMED)}, as {doubt}"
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


@attrs.frozen
class DeviceGraph:
    matches: bool | None  # None if the file cannot be read, or the run ended before any difference
    message: str


def compare_with_device(recording: Recording, path: Path) -> DeviceGraph:
    """By the device's own rules, whatever the run's profile was."""
    try:
        file = read_json(path, DepsFile)
    except FormatError as error:
        return DeviceGraph(None, f"the device's graph cannot be compared: {error}")
    config = Config.profile("device", runtime=recording.config.runtime)
    ours, theirs = (collections.defaultdict[int, set[int]](set) for _ in range(2))
    for edge in edges_of(recording.calls, config):
        ours[edge.succ.raw].add(edge.pred.raw)
    for recorded in file.edges:
        theirs[recorded.succ].add(recorded.pred)
    tasks = [call for call in recording.calls if isinstance(call, Task) and call.op != "alloc"]
    rows = file.tasks if recording.finished else file.tasks[: len(tasks)]
    graph = f"the device's graph in {path.parent.name}/{path.name}"
    for number, (task, row) in enumerate(itertools.zip_longest(tasks, rows)):
        if difference := next(_differences(task, row, ours, theirs), None):
            doubt = "if the device had other inputs or an older build, that may be why"
            where = f"after {many(number, 'task')} alike"
            return DeviceGraph(False, f"ours differs from {graph}, {where}: {difference}; {doubt}")
    size = f"{many(len(tasks), 'task')} and {many(sum(map(len, ours.values())), 'edge')}"
    if len(tasks) < len(file.tasks):
        return DeviceGraph(None, f"ours matches {graph} as far as the run went: {size}")
    return DeviceGraph(True, f"ours matches {graph}: {size}")


def _differences(
    task: Task | None, row: TaskRow | None, ours: dict[int, set[int]], theirs: dict[int, set[int]]
) -> Iterator[str]:
    if task is None:
        assert row
        yield f"the device goes on with {TaskId.from_raw(row.task_id)}, where this run ends"
        return
    who = f"{task}{at(task.site)}"
    if row is None or row.task_id != task.id.raw:
        instead = TaskId.from_raw(row.task_id) if row else "no more"
        yield f"this run submits {who}, and the device {instead}"
        return
    own = sorted(kernel.number for _, kernel in task.lanes if kernel.number is not None)
    if row.kernel_ids and own != (other := sorted(n for n in row.kernel_ids if n >= 0)):
        yield f"{who} runs the kernel ids {own} here, and {other} on the device"
    here, there = ours[row.task_id], theirs[row.task_id]
    for only, side in (there - here, "on the device"), (here - there, "here"):
        if preds := [TaskId.from_raw(raw) for raw in sorted(only)]:
            yield f"{who} waits for {listed(preds)} only {side}"
