"""Gathers what the page shows. A *node* is a task or an accessor, numbered in the order of calls.

There are too many nodes, links and runs to spell out their fields, so each is a tuple, with texts
as numbers into one table. ``assets/run.js`` unpacks them.
"""

import collections
from typing import Any

import msgspec
from msgspec import UNSET

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.exports.timeline.captions import Captions
from tmr_runtime.exports.timeline.occupancy import Gauge, Occupancy
from tmr_runtime.exports.timeline.spans import Pause, Spans, UnitSpan
from tmr_runtime.formats.log.reading import Log
from tmr_runtime.formats.log.replay import Replay
from tmr_runtime.record import events


class Node(msgspec.Struct, array_like=True, gc=False):
    name: str
    id: str | None  # None for an accessor
    kernel: int
    site: int
    arguments: list[int]
    submitted: int
    ready: int | None = None
    completed: int | None = None
    retired: int | None = None
    skipped: bool = False


class NodeEdge(msgspec.Struct, array_like=True, gc=False):
    pred: int
    succ: int
    why: int
    live: bool = False  # its producer was not known to have retired


class Story:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._replay, self._captions = Replay(log.config), Captions()
        self._texts: dict[str, int] = {}
        self._nodes: list[Node] = []
        self._tasks: dict[str, int] = {}  # by id
        self._accessors: dict[str, int] = {}  # by name
        self._links: dict[tuple[int, int], NodeEdge] = {}
        self._runs: list[tuple[int, ...]] = []
        self._unit_pauses: list[tuple[int, int, int, int | None]] = []  # by the place of their run
        self._pauses: list[tuple[int, int, int, int, bool]] = []
        self._levels = collections.defaultdict[Gauge, list[int]](list)

    def read(self) -> dict[str, Any]:
        log, findings = self._log, []
        spans, occupancy = Spans(log.config), Occupancy(log.config, self._level)
        for event in log:
            self._captions.follow(event)
            occupancy.follow(event)
            if span := spans.follow(event):
                self._span(span)
            if isinstance(event, events.CallEvent):
                self._call(event)
            elif isinstance(event, events.TaskEvent):
                self._step(event)
            elif isinstance(event, events.Finding):
                nodes = [self._side(event.first), self._side(event.second)]
                findings.append(msgspec.to_builtins(event) | {"nodes": nodes})
        occupancy.finish()
        for span in spans.unfinished(log.now):
            self._span(span)
        gauges = [
            {"name": g.name, "unit": g.unit, "capacity": g.capacity, "points": self._levels[g]}
            for g in occupancy.gauges
            if g in self._levels
        ]
        return {
            "name": log.start.name,
            "profile": log.config.profile_name,
            "runtime": log.config.runtime,
            "schedule": log.start.schedule,
            "end": log.now,
            "stats": log.end and log.end.stats,
            "findings": findings,
            "cores": spans.cores,
            "texts": list(self._texts),
            "nodes": self._nodes,
            "links": list(self._links.values()),
            "runs": self._runs,
            "pauses": self._pauses,
            "unitPauses": self._unit_pauses,
            "gauges": gauges,
        }

    def _call(self, event: events.CallEvent) -> None:
        call, number = self._replay.call(event), len(self._nodes)
        if isinstance(call, Task) and isinstance(event, events.Submit):
            self._tasks[event.task] = number
            self._add(call, event.task, self._captions.arguments(event.call), event.t)
            for edge in self._replay.edges(call):
                reasons = []
                for reason in edge.reasons:
                    index = reason.argument
                    name = UNSET if index is None else call.args[index].tensor.buffer.name
                    reasons.append(
                        events.Reason(reason.source, UNSET, name, reason.hazard or UNSET)
                    )
                self._link(str(edge.pred), number, self._captions.reasons(reasons))
        elif isinstance(call, Accessor) and isinstance(event, events.Access):
            self._accessors[call.name] = number
            self._add(call, None, [self._captions.element(event.call)], event.t)
            for wait in self._replay.waits(call):
                self._link(str(wait.task), number, wait.role)

    def _add(self, call: Task | Accessor, task: str | None, lines: list[str], t: int) -> None:
        stack = ", called from ".join([call.site, *call.site.callers]) if call.site else ""
        texts = self._text(call.kernel), self._text(str(stack))
        self._nodes.append(Node(call.name, task, *texts, list(map(self._text, lines)), t))

    def _link(self, task: str, succ: int, why: str) -> None:
        pred = self._task(task)
        self._links.setdefault((pred, succ), NodeEdge(pred, succ, self._text(why)))

    def _step(self, event: events.TaskEvent) -> None:
        number = self._task(event.task)
        node = self._nodes[number]
        if isinstance(event, events.Edge):
            self._link(event.pred, number, self._captions.reasons(event.reasons))
            self._links[self._task(event.pred), number].live = True
        elif isinstance(event, events.Ready):
            node.ready = event.t
        elif isinstance(event, events.Skip):
            node.skipped = True
        elif isinstance(event, events.Complete):
            node.completed = event.t
        elif isinstance(event, events.Retire):
            node.retired = event.t

    def _span(self, span: UnitSpan | Pause) -> None:
        if isinstance(span, Pause):
            node = len(self._nodes)  # the call that waited is the next one to be logged
            self._pauses.append(
                (node, self._text(span.title), span.cause.t, span.end, span.finished)
            )
        else:
            for pause in span.pauses:
                title = self._text(pause.title + at(pause.cause.line))
                self._unit_pauses.append((len(self._runs), title, pause.cause.t, pause.end))
            head = self._task(span.dispatch.task), span.core, self._text(span.kernel)
            self._runs.append((*head, span.dispatch.t, span.start, span.end, span.finished))

    def _level(self, gauge: Gauge) -> None:
        self._levels[gauge] += gauge.t, gauge.value

    def _side(self, side: events.Side) -> int | None:
        return self._tasks.get(side.task_id) if side.task_id else self._accessors.get(side.task)

    def _task(self, printed: str) -> int:
        if printed not in self._tasks:
            raise ValueError(f"{printed} was never submitted")
        return self._tasks[printed]

    def _text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))
