"""Writes a run's timeline as a trace for Perfetto.

It drops slices that partly overlap on a track, and arrows that lie in no slice or point back in
time. Steps that take no time would do all three, so they are given a few ns each.
"""

import array
import collections
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import attrs
import msgspec

from tmr_runtime.dispatch import costs
from tmr_runtime.exports.timeline import (
    Captions,
    Gauge,
    Occupancies,
    Signal,
    SignalsBetweenChips,
    Spans,
    Stretch,
    UnitSpan,
)
from tmr_runtime.formats.log.reading import Log
from tmr_runtime.record import events
from tmr_runtime.record.events import PrintedId, task_id

Fields = dict[str, Any]

_TRACKS = 10_000  # of one chip. Each chip is a process, with a range of track numbers.
_LEAST = 2  # ns: a slice this long has an instant strictly inside it


class Anchor(NamedTuple):
    """An instant inside a slice."""

    track: int
    t: int


class Arrow(NamedTuple):
    tail: Anchor
    name: str
    args: Fields


class Trace:
    def __init__(self, file: IO[bytes], title: str) -> None:
        self._file = file
        self._free_from: dict[int, int] = {}
        self._arrows = 0
        process = {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": title}}
        file.write(b'{"traceEvents":[\n' + msgspec.json.encode(process))

    def name_process(self, first_track: int, name: str) -> None:
        self._add("M", "process_name", first_track, 0, args={"name": name})
        self._add("M", "process_sort_index", first_track, 0, args={"sort_index": first_track})

    def name_track(self, track: int, name: str) -> None:
        if track not in self._free_from:
            self._free_from[track] = 0
            self._add("M", "thread_name", track, 0, args={"name": name})
            self._add("M", "thread_sort_index", track, 0, args={"sort_index": track})

    def slice(
        self,
        track: int,
        category: str,
        name: str,
        times: tuple[int, int],
        args: Fields,
        arrows: Sequence[Arrow] = (),
        inside: Sequence[tuple[str, tuple[int, int], Fields]] = (),
    ) -> Anchor:
        """Add a track's next slice, the arrows that point to it, and the waits ``inside`` it."""
        start = max(times[0], self._free_from[track], *(arrow.tail.t for arrow in arrows))
        nested, free = [], start + _LEAST
        for title, (since, until), fields in inside:
            since = max(since, free)
            free = max(until, since + _LEAST) + 1
            nested.append((title, since, free - 1 - since, fields))
        end = max(times[1], free)
        self._free_from[track] = end + 1  # as decimal µs, slices that touch could seem to overlap
        if arrows:  # Perfetto drops an arrow's own args, and keeps those of the slice at its head
            args = args | {"edges": [{"reason": arrow.name} | arrow.args for arrow in arrows]}
        self._add("X", name, track, start, cat=category, dur=(end - start) / 1000, args=args)
        for title, since, length, fields in nested:
            self._add("X", title, track, since, cat="wait", dur=length / 1000, args=fields)
        head = Anchor(track, start + 1)
        for tail, reason, fields in arrows:
            self._arrows += 1
            self._add("s", reason, *tail, cat="edge", id=self._arrows, args=fields)
            self._add("f", reason, *head, cat="edge", id=self._arrows, bp="e")
        return head

    def mark(self, track: int, category: str, name: str, t: int, args: Fields) -> None:
        self._add("i", name, track, t, cat=category, s="t", args=args)

    def count(self, track: int, name: str, t: int, args: Fields) -> None:
        self._add("C", name, track, t, args=args)

    def close(self, about: Fields) -> None:
        self._file.write(b'\n],\n"otherData":' + msgspec.json.encode(about) + b"}\n")

    def _add(self, phase: str, name: str, track: int, t: int, **fields: Any) -> None:
        process = 1 + track // _TRACKS
        event = {"ph": phase, "name": name, "pid": process, "tid": track, "ts": t / 1000, **fields}
        self._file.write(b",\n" + msgspec.json.encode(event))


class Anchors:
    """All that this export keeps of a retired task, so it is packed: 16 bytes each."""

    def __init__(self) -> None:
        self._rings = collections.defaultdict[object, Any](lambda: array.array("q"))

    def __setitem__(self, task: PrintedId, anchor: Anchor) -> None:
        """Tasks are first set in submit order."""
        ring, local, launch = task_id(task)
        self._rings[launch, ring][2 * local : 2 * local + 2] = array.array("q", anchor)

    def __getitem__(self, task: PrintedId) -> Anchor:
        ring, local, launch = task_id(task)
        if pair := self._rings[launch, ring][2 * local : 2 * local + 2]:
            return Anchor(*pair)
        raise ValueError(f"{task} was never submitted")


_ORCHESTRATOR, _SCHEDULER, _FINDINGS, _LAUNCHES, _SENT, _RECEIVED, _FIRST_CORE = (
    1,
    2,
    3,
    4,
    5,
    6,
    10,
)
_NAMES = {
    **{_ORCHESTRATOR: "orchestrator", _SCHEDULER: "scheduler", _LAUNCHES: "launches"},
    **{_SENT: "signals sent", _RECEIVED: "signals received"},
}


def write(log: Log, file: IO[bytes]) -> None:
    _Drawing(log, Trace(file, log.start.name)).draw()


@attrs.define
class _Pending:
    """A task that has not completed."""

    kernel: str
    args: Fields
    scheduler: int  # the track of its chip's
    edges: list[tuple[events.Edge, str]] = attrs.Factory(list)  # until they are drawn
    ran: bool = False
    skipped: bool = False


class _Drawing:
    def __init__(self, log: Log, trace: Trace) -> None:
        self._log, self._trace = log, trace
        self._captions, self._anchors = Captions(), Anchors()
        self._pending: dict[str, _Pending] = {}
        self._accessed: dict[str, int] = {}  # when each accessor ran, if a finding may ask
        self._spans, self._chips = Spans(log.config), set[int]()
        self._begun: dict[int, events.LaunchBegin] = {}  # by launch, until it ends
        self._launched: dict[int, Anchor] = {}
        self._signals: list[Signal] = []

    def draw(self) -> None:
        log, spans = self._log, self._spans
        occupancy, signals = (
            Occupancies(log.config, self._count),
            SignalsBetweenChips(self._captions),
        )
        for event in log:
            self._captions.follow(event)
            occupancy.follow(event)
            self._signals += signals.follow(event)
            if span := spans.follow(event):
                self._span(span)
            if isinstance(event, events.TaskEvent):
                self._step(event)
            elif isinstance(event, events.Access):
                self._access(event)
            elif isinstance(event, events.Finding):
                self._finding(event)
            elif isinstance(event, events.LaunchBegin):
                self._begun[event.launch or 0] = event
            elif isinstance(event, events.LaunchEnd):
                self._launch(event.launch or 0, event.t)
        occupancy.finish()
        for launch in list(self._begun):
            self._launch(launch, log.now, unfinished=True)
        self._draw_signals()
        for span in spans.unfinished(log.now):
            self._span(span)
        for task in self._pending:
            self._without_core(task, log.now, completed=False)
        self._close()

    def _track(self, event: events.Event, number: int, name: str = "") -> int:
        """A program with a host keeps the first process for that, and for the findings."""
        first = 0 if event.chip is msgspec.UNSET else (1 + event.chip) * _TRACKS
        if first and first not in self._chips:
            self._chips.add(first)
            self._trace.name_process(first, f"chip {event.chip}")
        self._trace.name_track(first + number, name or _NAMES[number])
        return first + number

    def _launch(self, number: int, end: int, **state: bool) -> None:
        if not (begin := self._begun.pop(number, None)):
            raise ValueError(f"launch {number} has not begun")
        launch = self._log.launches[number]
        args = {"launch": number, "site": launch.site or "unknown", **state}
        after = [
            Arrow(self._launched[n], "host", {"pred": f"l{n}"})
            for n in launch.after
            if n in self._launched
        ]
        track, times = self._track(begin, _LAUNCHES), (begin.t, end)
        self._launched[number] = self._trace.slice(track, "launch", launch.name, times, args, after)

    def _draw_signals(self) -> None:
        """A track's slices must come in order of time, which is not the order of the waits."""
        tails = {}
        for signal in sorted(self._signals, key=lambda signal: signal.notify.t):
            sent, args = signal.notify, {"task": signal.notify.task, "cell": signal.cell}
            track = self._track(sent, _SENT)
            tails[id(sent)] = self._trace.slice(track, "signal", "notify", (sent.t, sent.t), args)
        for sent, wait, cell in self._signals:
            arrow = Arrow(tails[id(sent)], "signal", {"pred": sent.task, "succ": wait.task})
            args, track = {"task": wait.task, "cell": cell}, self._track(wait, _RECEIVED)
            self._trace.slice(track, "signal", "wait", (wait.t, wait.t), args, [arrow])

    def _step(self, event: events.TaskEvent) -> None:
        if isinstance(event, events.Submit):
            self._submit(event)
        elif isinstance(event, events.Edge):
            self._anchors[event.pred]  # refuse an unknown task here, where the line is known
            self._task(event.task).edges.append((event, self._captions.reasons(event.reasons)))
        elif isinstance(event, events.Skip):
            self._task(event.task).skipped = True
        elif isinstance(event, events.Dispatch):
            args = {"task": event.task, "core": event.core}
            track = self._track(event, _SCHEDULER)
            self._trace.slice(track, "scheduler", "dispatch", (event.t, event.t), args)
        elif isinstance(event, events.Complete):
            self._without_core(event.task, event.t, completed=True)
            del self._pending[event.task]

    def _submit(self, event: events.Submit) -> None:
        call = event.call
        args: Fields = {"task": event.task, "site": call.site or "unknown"}
        if call.name != event.task:
            args["name"] = call.name
        times = event.t, event.t + costs.SUBMIT - 1
        track = self._track(event, _ORCHESTRATOR)
        self._anchors[event.task] = self._trace.slice(track, "call", "submit", times, args)
        args = args | {"arguments": "; ".join(self._captions.arguments(call))}
        self._pending[event.task] = _Pending(event.kernel, args, self._track(event, _SCHEDULER))

    def _access(self, event: events.Access) -> None:
        call, name = event.call, "get" if isinstance(event, events.HostRead) else "set"
        args = {"accessor": call.name, "element": self._captions.element(call)}
        args["site"] = call.site or "unknown"
        title = "raw pointer" if call.raw else f"{name}_tensor_data"
        self._trace.slice(
            self._track(event, _ORCHESTRATOR), "call", title, (event.t, event.t), args
        )
        if self._log.start.check:
            self._accessed[call.name] = event.t

    def _span(self, span: UnitSpan | Stretch) -> None:
        state = {} if span.finished else {"unfinished": True}
        if isinstance(span, Stretch):
            args, times = _fields(span.cause) | state, (span.cause.t, span.end)
            self._trace.slice(
                self._track(span.cause, _ORCHESTRATOR), "wait", span.title, times, args
            )
            return
        dispatch = span.dispatch
        track = self._track(
            dispatch, _FIRST_CORE + span.core % len(self._spans.cores), dispatch.core
        )
        task = self._task(dispatch.task)
        task.ran = True
        args = task.args | {"block": dispatch.block, "lane": dispatch.lane} | state
        waits = [(p.title, (p.cause.t, p.end or span.end), _fields(p.cause)) for p in span.pauses]
        self._anchors[dispatch.task] = self._trace.slice(
            track, "kernel", span.kernel, (span.start, span.end), args, self._arrows(task), waits
        )

    def _without_core(self, name: str, t: int, *, completed: bool) -> None:
        """Arrows need a slice to join, even for an alloc, a dummy, or a task that never ran."""
        task = self._task(name)
        if not task.ran:
            state = "skipped: " if task.skipped else "" if completed else "not run: "
            self._anchors[name] = self._trace.slice(
                task.scheduler, "task", state + task.kernel, (t, t), task.args, self._arrows(task)
            )

    def _arrows(self, task: _Pending) -> list[Arrow]:
        edges, task.edges = task.edges, []
        return [
            Arrow(
                self._anchors[e.pred], why, {"pred": e.pred, "succ": e.task, "retains": e.retains}
            )
            for e, why in edges
        ]

    def _count(self, gauge: Gauge) -> None:
        if not gauge.name.endswith(("dep pool", "spill pool")):
            first = (1 + gauge.chip) * _TRACKS if self._log.launches else 0
            self._trace.count(first + _ORCHESTRATOR, gauge.name, gauge.t, {"used": gauge.value})

    def _finding(self, finding: events.Finding) -> None:
        side = finding.second
        # What only another schedule showed may be about a task that this run never submitted.
        task = side.task_id if side.task_id and self._log.has_task(side.task_id) else None
        t = self._anchors[task].t if task else self._accessed.get(side.task, 0)
        fields = {name: value for name, value in _fields(finding).items() if name != "pairs"}
        self._mark("finding", f"{finding.severity}[{finding.kind}]", t, fields)

    def _close(self) -> None:
        log, end = self._log, self._log.end
        about = {"profile": log.config.profile_name, "schedule": log.start.schedule}
        about["verdict"] = (end and end.verdict) or "not checked for races"
        if end and end.mismatch:
            about["mismatch"] = end.mismatch
            self._mark("end", "the run failed verification", log.now, {"message": end.mismatch})
        if log.note:
            about["note"] = log.note
            args = {"message": end.message} if isinstance(end, events.Fatal) else {}
            self._mark("end", log.note, log.now, args)
        self._trace.close(about)

    def _mark(self, category: str, name: str, t: int, args: Fields) -> None:
        self._trace.name_track(_FINDINGS, "findings")
        self._trace.mark(_FINDINGS, category, name, t, args)

    def _task(self, name: str) -> _Pending:
        if name not in self._pending:
            raise ValueError(f"{name} has not been submitted, or has completed")
        return self._pending[name]


def _fields(event: events.Event) -> Fields:
    fields = msgspec.to_builtins(event)
    return {key: value for key, value in fields.items() if key not in ("t", "actor", "event")}
