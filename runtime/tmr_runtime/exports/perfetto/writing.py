"""Exports a log as a trace: which event becomes which slice, arrow, counter or mark."""

from typing import IO

import attrs
import msgspec

from tmr_runtime.dispatch import costs
from tmr_runtime.exports.perfetto.anchors import Anchors
from tmr_runtime.exports.perfetto.trace import Arrow, Fields, Trace
from tmr_runtime.exports.timeline.captions import Captions
from tmr_runtime.exports.timeline.occupancy import Gauge, Occupancy
from tmr_runtime.exports.timeline.spans import Pause, Spans, UnitSpan
from tmr_runtime.formats.log.reading import Log
from tmr_runtime.record import events

_ORCHESTRATOR, _SCHEDULER, _FINDINGS, _FIRST_CORE = 1, 2, 3, 10


def write(log: Log, file: IO[bytes]) -> None:
    _Drawing(log, Trace(file, log.start.name)).draw()


@attrs.define
class _Pending:
    """A task that has not completed."""

    kernel: str
    args: Fields
    edges: list[tuple[events.Edge, str]] = attrs.Factory(list)  # until they are drawn
    ran: bool = False
    skipped: bool = False


class _Drawing:
    def __init__(self, log: Log, trace: Trace) -> None:
        self._log, self._trace = log, trace
        self._captions, self._anchors = Captions(), Anchors()
        self._pending: dict[str, _Pending] = {}
        self._accessed: dict[str, int] = {}  # when each accessor ran, if a finding may ask

    def draw(self) -> None:
        log, trace = self._log, self._trace
        spans, occupancy = Spans(log.config), Occupancy(log.config, self._count)
        trace.name_track(_ORCHESTRATOR, "orchestrator")
        trace.name_track(_SCHEDULER, "scheduler")
        for event in log:
            self._captions.follow(event)
            occupancy.follow(event)
            if span := spans.follow(event):
                self._span(span)
            if isinstance(event, events.TaskEvent):
                self._step(event)
            elif isinstance(event, events.Access):
                self._access(event)
            elif isinstance(event, events.Finding):
                self._finding(event)
        occupancy.finish()
        for span in spans.unfinished(log.now):
            self._span(span)
        for task in self._pending:
            self._without_core(task, log.now, completed=False)
        self._close()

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
            self._trace.slice(_SCHEDULER, "scheduler", "dispatch", (event.t, event.t), args)
        elif isinstance(event, events.Complete):
            self._without_core(event.task, event.t, completed=True)
            del self._pending[event.task]

    def _submit(self, event: events.Submit) -> None:
        call = event.call
        args: Fields = {"task": event.task, "site": call.site or "unknown"}
        if call.name != event.task:
            args["name"] = call.name
        times = event.t, event.t + costs.SUBMIT - 1
        self._anchors[event.task] = self._trace.slice(_ORCHESTRATOR, "call", "submit", times, args)
        arguments = "; ".join(self._captions.arguments(call))
        self._pending[event.task] = _Pending(event.kernel, args | {"arguments": arguments})

    def _access(self, event: events.Access) -> None:
        call, name = event.call, "get" if isinstance(event, events.HostRead) else "set"
        args = {"accessor": call.name, "element": self._captions.element(call)}
        args["site"] = call.site or "unknown"
        title = "raw pointer" if call.raw else f"{name}_tensor_data"
        self._trace.slice(_ORCHESTRATOR, "call", title, (event.t, event.t), args)
        if self._log.start.check:
            self._accessed[call.name] = event.t

    def _span(self, span: UnitSpan | Pause) -> None:
        state = {} if span.finished else {"unfinished": True}
        if isinstance(span, Pause):
            args, times = _fields(span.cause) | state, (span.cause.t, span.end)
            self._trace.slice(_ORCHESTRATOR, "wait", span.title, times, args)
            return
        dispatch, track = span.dispatch, _FIRST_CORE + span.core
        task = self._task(dispatch.task)
        task.ran = True
        args = task.args | {"block": dispatch.block, "lane": dispatch.lane} | state
        self._trace.name_track(track, dispatch.core)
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
                _SCHEDULER, "task", state + task.kernel, (t, t), task.args, self._arrows(task)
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
            self._trace.count(gauge.name, gauge.t, {"used": gauge.value})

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
