"""Exports the folder that simpler's swimlane tools read. A tick is one ns."""

import collections
from collections.abc import Sequence
from typing import IO

import msgspec

from tmr_runtime.dispatch import costs
from tmr_runtime.exports.deps import DepsWriter, exported_id
from tmr_runtime.exports.timeline import Spans, UnitSpan
from tmr_runtime.formats.log.reading import Log
from tmr_runtime.record import events

FILES = ("deps.json", "name_map.json", "chip_swimlane_records.json")

_LEVEL = 2


def write(log: Log, files: Sequence[IO[bytes]]) -> None:
    graph, spans = DepsWriter(log.config), Spans(log.config)
    dispatches = collections.Counter[int]()
    on_cores, on_cpu = [], []
    for event in log:
        graph.follow(event)
        if isinstance(run := spans.follow(event), UnitSpan):
            dispatches[run.core] += 1
            core, number = run.core, dispatches[run.core]
            dispatched, start, end = _ticks(run)
            task = exported_id(events.task_id(run.dispatch.task))
            on_cores.append((core, task, number, start, end, 0))
            on_cpu.append((core, number, dispatched, end + costs.FINISH_TO_COMPLETION))
    types = [name[:3] for name in spans.cores] * spans.chips
    metadata = {"clock_freq_hz": 10**9, "num_cores": len(types), "core_types": types}
    records = {
        "chip_swimlane_level": _LEVEL,
        "metadata": metadata | {"note": log.note} if log.note else metadata,
        "aicore_tasks": sorted(on_cores, key=lambda row: row[0]),
        "aicpu_tasks": sorted(on_cpu),
    }
    names = {str(number): name for name, number in graph.kernel_ids.items()}
    name_map = {"level": _LEVEL, "orchestrator_name": log.start.name, "callable_id_to_name": names}
    graph.write(files[0], log.note)
    files[1].write(msgspec.json.encode(name_map) + b"\n")
    files[2].write(msgspec.json.encode(records) + b"\n")


def _ticks(run: UnitSpan) -> tuple[int, int, int]:
    """Tick 0 would mean "missing", and a kernel that took no time could not be drawn."""
    start = max(run.start, 1)
    return max(run.dispatch.t, 1), start, max(run.end, start + 1)
