"""Gathers what the page shows. A *node* is a task or an accessor, numbered in the order of calls.

There are too many nodes, links and runs to spell out their fields, so each is a tuple, with texts
as numbers into one table. ``assets/run.js`` unpacks them.
"""

import collections
import contextlib
import itertools
from collections.abc import Mapping
from typing import Any

import attrs
import msgspec
from msgspec import UNSET

from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.dispatch import costs
from tmr_runtime.exports.timeline import (
    Captions,
    Gauge,
    Occupancies,
    Occupancy,
    Signal,
    SignalsBetweenChips,
    Spans,
    Stretch,
    UnitSpan,
    chip_of,
)
from tmr_runtime.formats.log.reading import Log, Replay
from tmr_runtime.record import events, rows
from tmr_runtime.record.token import AccessorId, Token, Work

_MOST_HOLDERS = 4


class Node(msgspec.Struct, array_like=True, gc=False):
    name: str
    id: str | None  # None for an accessor
    kernel: int
    site: int
    callers: int
    arguments: list[int]
    submitted: int
    chip: int
    ready: int | None = None
    completed: int | None = None
    retired: int | None = None
    skipped: bool = False
    stuck: bool = False  # the call never got through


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
        self._named: dict[str, int] = {}  # tasks and accessors
        self._accessors: dict[AccessorId, int] = {}
        self._launches: dict[int, dict[str, Any]] = {}  # those that began on a chip
        self._signals: list[tuple[int, ...]] = []
        # By chip, the waits of the call that is the next to be logged, each with what it lacked.
        self._unplaced: dict[int, list[tuple[Stretch, dict[str, Any] | None]]] = {}
        self._links: dict[tuple[int, int], NodeEdge] = {}
        self._runs: list[tuple[int, ...]] = []
        self._unit_pauses: list[tuple[int | None, ...]] = []  # by the place of their run
        self._pauses: list[tuple[int, int, int, int, bool, dict[str, Any] | None]] = []
        self._lacks: dict[int, dict[str, Any] | None] = {}  # by chip, of its latest stall
        self._findings: list[dict[str, Any]] = []
        self._wait_lines: dict[str | None, None] = {}
        self._levels = collections.defaultdict[Gauge, list[int]](list)

    def read(self) -> dict[str, Any]:
        log = self._log
        spans, occupancy = Spans(log.config), Occupancies(log.config, self._level)
        signals = SignalsBetweenChips(self._captions)
        for event in log:
            self._captions.follow(event)
            occupancy.follow(event)
            if span := spans.follow(event):
                self._span(span)
            self._signals += (self._signal(each, spans.cores) for each in signals.follow(event))
            if isinstance(event, events.CallEvent):
                self._call(event)
            elif isinstance(event, events.LaunchSubmit):
                self._replay.add_launch(event)
            elif isinstance(event, events.LaunchBegin | events.LaunchEnd):
                self._launch(event)
            elif isinstance(event, events.TaskEvent):
                self._step(event)
            elif isinstance(event, events.Finding):
                self._findings.append(self._finding(event))
            elif isinstance(event, events.Stall):
                self._lacks[chip_of(event)] = self._lack_of(event, occupancy.of(event))
        occupancy.finish()
        for span in spans.unfinished(log.now):
            self._span(span)
        for chip in dict.fromkeys([*self._unplaced, chip_of(log.end or log.start)]):
            self._add_stuck(chip)
        gauges = [
            {"name": g.name, "unit": g.unit, "capacity": g.capacity, "points": self._levels[g]}
            for chip in sorted(occupancy)
            for g in occupancy[chip].gauges
            if g in self._levels
        ]
        return {
            "profile": log.config.profile_name,
            "buildsGraphFirst": not log.config.variant.concurrent,
            "schedule": log.start.schedule,
            "reorders": reorders(log),
            "holds": holds_of(log, self._tasks, self._accessors),
            "costs": {"submit": costs.SUBMIT, "dispatch": costs.DISPATCH_TO_START},
            "end": log.now,
            "stats": log.end and log.end.stats,
            "findings": self._findings,
            "cores": spans.cores,
            "chips": spans.chips,
            "launches": list(self._launches.values()),
            "signals": self._signals,
            "texts": list(self._texts),
            "nodes": self._nodes,
            "links": list(self._links.values()),
            "runs": self._runs,
            "pauses": self._pauses,
            "unitPauses": self._unit_pauses,
            "gauges": gauges,
        }

    def sites(self) -> list[str | None]:
        """Those whose source the page would show, the most wanted first. Ask after ``read``."""
        sides = [finding[side] for finding in self._findings for side in ("first", "second")]
        texts, found = list(self._texts), [side[key] for side in sides for key in ("site", "line")]
        return [*found, *self._wait_lines, *(texts[node.site] for node in self._nodes)]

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
            self._accessors[AccessorId(call.order, call.scope.launch)] = number
            self._add(call, None, [self._captions.element(event.call)], event.t)
            for wait in self._replay.waits(call):
                self._link(str(wait.task), number, wait.role)

    def _add(self, call: Task | Accessor, task: str | None, lines: list[str], t: int) -> None:
        callers = ", from ".join(call.site.callers) if call.site else ""
        texts = self._text(call.kernel), self._text(str(call.site or "")), self._text(str(callers))
        self._named[call.name] = len(self._nodes)
        self._place(
            Node(call.name, task, *texts, [*map(self._text, lines)], t, call.scope.chip or 0)
        )

    def _add_stuck(self, chip: int) -> None:
        pause = next((s for s, _ in self._unplaced.get(chip, ()) if not s.finished), None)
        if call := stuck_call(self._log, chip, pause, self._captions):
            texts = self._text(call.kernel), self._text(call.site or ""), self._text("")
            lines = list(map(self._text, call.arguments))
            self._place(Node(call.name, call.task, *texts, lines, call.t, chip, stuck=True))

    def _place(self, node: Node) -> None:
        for span, lack in self._unplaced.pop(node.chip, ()):
            head = len(self._nodes), self._text(span.title), span.cause.t, span.end
            self._pauses.append((*head, span.finished, lack))
        self._nodes.append(node)

    def _launch(self, event: events.LaunchBegin | events.LaunchEnd) -> None:
        if event.chip is not UNSET and event.launch is not UNSET:
            launch = self._log.launches[event.launch]
            title = f"{launch.name}, launch {launch.number}"
            own = {"title": title, "chip": event.chip, "start": event.t, "end": None}
            if self._launches.setdefault(event.launch, own) is not own:
                self._launches[event.launch]["end"] = event.t

    def _signal(self, signal: Signal, cores: list[str]) -> tuple[int, ...]:
        """Its cell, and then for each end a task, a time, and a core or else -1."""
        ends = [self._text(signal.cell)]
        for event in signal.notify, signal.wait:
            core = (
                chip_of(event) * len(cores) + cores.index(event.actor)
                if event.actor in cores
                else -1
            )
            ends += self._task(event.task), event.t, core
        return tuple(ends)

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

    def _span(self, span: UnitSpan | Stretch) -> None:
        if isinstance(span, Stretch):
            chip = chip_of(span.cause)
            lack = self._lacks.get(chip) if isinstance(span.cause, events.Stall) else None
            self._unplaced.setdefault(chip, []).append((span, lack))
        else:
            for pause in span.pauses:
                title = self._text(pause.title + at(pause.cause.line))
                self._wait_lines[pause.cause.line] = None
                about = title, self._text(pause.cause.line or "")
                self._unit_pauses.append((len(self._runs), *about, pause.cause.t, pause.end))
            head = self._task(span.dispatch.task), span.core, self._text(span.kernel)
            unit = span.dispatch.block, self._text(span.dispatch.lane)
            self._runs.append((*head, *unit, span.dispatch.t, span.start, span.end, span.finished))

    def _level(self, gauge: Gauge) -> None:
        self._levels[gauge] += gauge.t, gauge.value

    def _lack_of(self, stall: events.Stall, occupancy: Occupancy) -> dict[str, Any] | None:
        """What a submit lacked, and who had it at that moment."""
        if not (gauge := occupancy.gauge_of(stall)):
            return None
        self._levels.setdefault(gauge, [])  # it gets a chart, even if nothing ever fitted
        holders = itertools.islice(gauge.holders.items(), _MOST_HOLDERS)
        oldest = occupancy.oldest_before(stall)
        return {
            "gauge": gauge.name,
            "needed": stall.needed,
            "free": stall.free,
            "holders": [(self._task(task), held) for task, held in holders],
            "count": len(gauge.holders),
            "oldest": oldest and self._task(oldest),
        }

    def _finding(self, finding: events.Finding) -> dict[str, Any]:
        nodes = [self._side(finding.first), self._side(finding.second)]
        pairs = [list(map(self._named.get, pair)) for pair in finding.pairs]
        return dict(msgspec.to_builtins(finding), nodes=nodes, pairs=pairs)

    def _side(self, side: events.Side) -> int | None:
        return self._tasks.get(side.task_id) if side.task_id else self._named.get(side.task)

    def _task(self, printed: str) -> int:
        if printed not in self._tasks:
            raise ValueError(f"{printed} was never submitted")
        return self._tasks[printed]

    def _text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))


def reorders(log: Log) -> bool:
    """Whether anything but time decided what went next."""
    token = _token(log)
    return token.base != "timed" or bool(token.holds)


def holds_of(
    log: Log, tasks: Mapping[str, int], accessors: Mapping[AccessorId, int]
) -> list[dict[str, Any]]:
    """Each task or accessor is given as its node, which ``tasks`` and ``accessors`` know."""
    unkept, holds = set((log.end and log.end.unkept_holds) or ()), []
    for hold in _token(log).holds:
        if not isinstance(hold.work, Work) or (node := tasks.get(str(hold.work.task))) is None:
            continue
        until = None
        if isinstance(hold.until, Work):
            until = tasks.get(str(hold.until.task))
        elif isinstance(hold.until, AccessorId):
            until = accessors.get(hold.until)
        about = {"node": node, "step": hold.step, "unit": hold.work.unit}
        holds.append(about | {"until": until, "kept": str(hold) not in unkept})
    return holds


def _token(log: Log) -> Token:
    try:
        return Token.parse(log.start.schedule)
    except FormatError:  # "live", or a later release's token: the rest of the log is still good
        return Token("timed")


_Row = rows.SubmitRow | rows.GetRow | rows.SetRow


@attrs.define
class StuckCall:
    name: str
    task: str | None  # None for an accessor
    kernel: str
    site: str | None
    t: int
    arguments: list[str] = attrs.Factory(list)


def stuck_call(log: Log, chip: int, pause: Stretch | None, captions: Captions) -> StuckCall | None:
    """``pause`` is the wait of the chip's orchestrator that never ended, if there was one."""
    call = None
    if cause := pause and pause.cause:
        if isinstance(cause, events.Stall):
            call = StuckCall(cause.task, cause.task, "submit", cause.site, cause.t)
        else:
            call = StuckCall(cause.accessor, None, "accessor", cause.site, cause.t)
    if log.end and chip_of(log.end) == chip and (row := _failed_row(log)):
        task = None if isinstance(row, rows.GetRow) else row.name
        call = call or StuckCall(row.name, task, "", row.site, log.now)
        call.name, call.kernel = row.name, _kernel(row)
        with contextlib.suppress(ValueError):  # it may have been rejected for these very views
            if isinstance(row, rows.GetRow):
                call.arguments = [captions.element(row)]
            else:
                call.arguments = captions.arguments(row)
    return call


def _failed_row(log: Log) -> _Row | None:
    if isinstance(log.end, events.Fatal) and log.end.call:
        with contextlib.suppress(msgspec.ValidationError):
            row: _Row = msgspec.convert(log.end.call, _Row)
            return row
    return None


def _kernel(row: _Row) -> str:
    op = str(row.__struct_config__.tag)
    if isinstance(row, rows.GetRow):
        return "raw pointer" if row.raw else f"{op}_tensor_data"
    lanes = msgspec.structs.astuple(row.kernels) if isinstance(row, rows.TaskRow) else ()
    return "+".join(dict.fromkeys(filter(None, lanes))) or op
