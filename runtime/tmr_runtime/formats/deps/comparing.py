"""Compares a run's graph with the one that the device recorded for the same program."""

import collections
import itertools
from collections.abc import Iterator
from pathlib import Path

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import at, listed, many
from tmr_runtime.calls.call import Task
from tmr_runtime.edges.dependencies import edges_of
from tmr_runtime.formats.deps.decoding import read_json
from tmr_runtime.formats.deps.schema import DepsFile, TaskRow
from tmr_runtime.record.recording import Recording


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
