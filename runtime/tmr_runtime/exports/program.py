"""Exports a log's calls as a program file."""

import collections
import contextlib
import itertools
import tempfile
from collections.abc import Iterator
from typing import IO

import attrs
import msgspec

from tmr_runtime.base.errors import CrashError, IncompleteError
from tmr_runtime.formats.log.reading import Log
from tmr_runtime.record import events, rows

_Row = rows.CallRow | rows.LaunchRow
_STOPS = CrashError.__name__, IncompleteError.__name__


def write(log: Log, file: IO[bytes]) -> None:
    # The header tells how the log ends, and launches interleave in it, so rows first wait on disk.
    with tempfile.TemporaryFile() as body:
        stretches = collections.defaultdict[int, list[tuple[int, int]]](list)
        for launch, own in itertools.groupby(_rows(log), lambda placed: placed[0]):
            start = body.tell()
            body.writelines(_line(row) for _, row in own)
            stretches[launch].append((start, body.tell()))
        header = rows.Header(rows.VERSION, log.start.name, attrs.asdict(log.config), log.note)
        if log.end and log.end.assumptions:
            header.assumptions = tuple(log.end.assumptions)
        if log.end and log.end.gaps:  # a program file has no results to verify
            header.gaps = tuple(gap for gap in log.end.gaps if gap.cause != "not_verified")
        if isinstance(log.end, events.Fatal) and log.end.name in _STOPS:
            header.stopped = log.end.message
        file.write(_line(header))
        for start, end in (each for launch in sorted(stretches) for each in stretches[launch]):
            body.seek(start)
            while body.tell() < end:
                file.write(body.readline())


def _line(row: object) -> bytes:
    return msgspec.json.encode(row) + b"\n"


def _rows(log: Log) -> Iterator[tuple[int, _Row]]:
    """Each with its launch. A task, and all behind it, waits until it is known what came of it."""
    queue = collections.deque[tuple[str | None, tuple[int, _Row]]]()
    undecided: dict[str | None, rows.PredicateRow] = {}
    running: dict[str | None, tuple[rows.TaskRow, list[rows.ObservationRow]]] = {}
    never_ready: set[str] = set()
    has_labels = False
    for event in log:
        if isinstance(event, events.Submit):
            queue.append((event.task, _placed(event, event.call)))
            has_labels |= event.call.name != event.task
            if isinstance(event.call, rows.TaskRow):
                running[event.task] = event.call, []
            if isinstance(event.call, rows.TaskRow) and event.call.predicate:
                undecided[event.task] = event.call.predicate
                never_ready.add(event.task)
        elif isinstance(event, events.CallEvent):
            queue.append((None, _placed(event, event.call)))
        elif isinstance(event, events.LaunchSubmit):
            queue.append((None, _placed(event, rows.LaunchRow(event.call))))
        elif isinstance(event, events.Ready):
            never_ready.discard(event.task)
        elif isinstance(event, events.Skip | events.Dispatch) and event.task in undecided:
            undecided.pop(event.task).passed = isinstance(event, events.Dispatch)
        elif isinstance(event, events.Observe) and event.task in running:
            running[event.task][1].append(event.seen)
        elif isinstance(event, events.Complete) and event.task in running:
            _attach(*running.pop(event.task))
        while queue and queue[0][0] not in running:
            yield queue.popleft()[1]
    for unfinished in running.values():
        _attach(*unfinished)
    if isinstance(log.end, events.Fatal):
        for task in never_ready & undecided.keys():
            undecided[task].passed = False  # as the run's own checker counted it
        failed = _failed_call(log.end, log, has_labels)
        queue.extend((None, _placed(log.end, row)) for row in failed)
    yield from (row for _, row in queue)


def _placed(event: events.Event, row: _Row) -> tuple[int, _Row]:
    """What belongs to no launch comes first."""
    return -1 if event.launch is msgspec.UNSET else event.launch, row


def _attach(row: rows.TaskRow, seen: list[rows.ObservationRow]) -> None:
    row.observed = tuple(sorted(seen, key=lambda observation: observation.unit))


def _failed_call(fatal: events.Fatal, log: Log, has_labels: bool) -> list[rows.CallRow]:
    """With it the program fails as the run did, unless it would make the file a broken one."""
    with contextlib.suppress(msgspec.ValidationError):
        row = msgspec.convert(fatal.call, rows.CallRow)
        owners = [getattr(part, "owner", None) for part in (row, *getattr(row, "args", ()))]
        deps = (*getattr(row, "deps", ()), *getattr(row, "wait_deps", ()), *filter(None, owners))
        # Labels come from a program file, whose dependencies were all found when it was read.
        if has_labels or all(map(log.has_task, msgspec.convert(deps, list[events.PrintedId]))):
            return [row]
    return []
