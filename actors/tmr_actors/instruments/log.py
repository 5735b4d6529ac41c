"""Logs everything that happens in a run, as one structlog event each."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import msgspec

from tmr_actors.instruments.protocol import Instrument
from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Accessor, Call, External, ScopeBegin, ScopeEnd, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.dispatch.handovers import UnitWait
from tmr_runtime.dispatch.slots import InSlot
from tmr_runtime.edges.dependencies import Entry, Reason, Wait
from tmr_runtime.findings.report import Result
from tmr_runtime.formats.log.writing import Logger, emitter, ending
from tmr_runtime.formats.program.observations import observation_row
from tmr_runtime.formats.program.writing import accessor_row, external_row, scope_row, task_row
from tmr_runtime.record import events, rows
from tmr_runtime.record.accesses import Access, Observation
from tmr_runtime.rings.ring import Shortage, Slot
from tmr_runtime.tensors.dtypes import to_json

HOST, ORCHESTRATOR, SCHEDULER = "host", "orchestrator", "scheduler"


class LogWriter(Instrument):
    def __init__(self, logger: Logger, now: Callable[[], int], config: Config) -> None:
        self._logger, self._now, self._config = logger, now, config
        self._emit = emitter(logger)
        self._cores = config.topology.names()
        self._labels: dict[TaskId, str] = {}  # only a program file's tasks have them
        self._place: dict[str, int] = {}  # of the launch that this one writes for
        self._failed: list[tuple[Any, dict[str, int]]] = []  # each call's row, and its place

    def of_launch(self, launch: Launch) -> "LogWriter":
        own = copy.copy(self)
        own._place = {"launch": launch.number}
        own._place |= {} if launch.chip is None else {"chip": launch.chip}
        own._emit = functools.partial(self._emit_at, own._place)
        return own

    def start(self, name: str, schedule: str, check: bool) -> None:
        """Log the first event. Raises ``TypeError`` if the logger cannot take such events."""
        about = name, attrs.asdict(self._config), schedule, check, events.VERSION
        try:
            self._emit(events.RunStart(0, ORCHESTRATOR, *about, self._config.profile_name))
        except (KeyError, TypeError) as error:
            raise TypeError(
                f"this logger cannot take a run's events ({error}). They have fields such as "
                "`name`, which render_to_log_kwargs cannot pass on: end the processors with "
                "ProcessorFormatter.wrap_for_formatter, or give log= the logging.Logger itself"
            ) from error

    def run_ended(self, result: Result) -> None:
        call, place = self._failed[0] if self._failed else (msgspec.UNSET, {})
        for event in ending(result, ORCHESTRATOR, call):
            self._emit_at(place if isinstance(event, events.Fatal) else {}, event)

    def launch_submitted(self, launch: Launch) -> None:
        if self._place:
            plain = msgspec.structs.replace(launch, site=launch.site and str(launch.site))
            self._emit(events.LaunchSubmit(self._now(), HOST, plain))

    def launch_ready(self, launch: Launch) -> None:
        self._by_host(events.LaunchReady)

    def launch_began(self, launch: Launch) -> None:
        self._by_host(events.LaunchBegin)

    def launch_ended(self, launch: Launch) -> None:
        self._by_host(events.LaunchEnd)

    def call_accepted(self, call: Call) -> None:
        if isinstance(call, External):
            row = external_row(call)
            actor = HOST if call.launch is None else ORCHESTRATOR
            self._emit(events.External(self._now(), actor, row, row.name))
        elif isinstance(call, (ScopeBegin, ScopeEnd)):
            kind = events.ScopeBegin if isinstance(call, ScopeBegin) else events.ScopeEnd
            place = {"scope": call.scope.number, "depth": call.scope.depth, "ring": call.scope.ring}
            self._emit(kind(self._now(), ORCHESTRATOR, self._row(call), **place))

    def call_failed(self, call: Call) -> None:
        """With this call in it, the log replays as a program that fails in the same way."""
        self._failed.append((self._row(call), self._place))

    def task_submitted(self, slot: Slot) -> None:
        task, wiring = slot.task, slot.wiring
        head = self._now(), ORCHESTRATOR, str(task.id)
        if task.label:
            self._labels[task.id] = task.label
        entries = slot.dep_entries or msgspec.UNSET, slot.spill_entries or msgspec.UNSET
        row = task_row(task, self._name)
        self._emit(events.Submit(*head, task.kernel, row, task.site, *entries))
        if slot.heap_bytes:
            self._emit(events.HeapAlloc(*head, slot.address, slot.heap_bytes, task.id.ring))
        for edge in wiring.edges:
            reasons = [_reason(task, reason) for reason in edge.reasons]
            self._emit(events.Edge(*head, str(edge.pred), edge.retains, reasons, head[2]))
        self._removed(wiring.removed, "covered")
        head = self._now(), *head[1:]  # under the live schedule, time has moved on
        for entry in wiring.entries:
            self._emit(events.MapInsert(*head, entry.tensor.buffer.key, entry.writes))

    def submit_stalled(self, task: Task, shortage: Shortage) -> None:
        lack = shortage.resource, shortage.needed, shortage.free, task.site
        self._emit(events.Stall(self._now(), ORCHESTRATOR, str(task.id), task.id.ring, *lack))

    def submit_resumed(self, task: Task, resource: str, waited: int) -> None:
        who = str(task.id), task.id.ring
        self._emit(events.Resume(self._now(), ORCHESTRATOR, *who, resource, waited))

    def accessor_waiting(self, call: Accessor, waits: list[Wait]) -> None:
        awaited = [events.Awaited(str(wait.task), wait.role) for wait in waits]
        who = call.name, call.tensor.buffer.key, call.site
        self._emit(events.HostWait(self._now(), ORCHESTRATOR, *who, awaited))

    def accessor_done(self, call: Accessor, value: Any) -> None:
        kind, row = events.HostRead if call.op == "get" else events.HostWrite, self._row(call)
        who = {"accessor": row.name, "tensor": row.tensor, "site": row.site}
        self._emit(kind(self._now(), ORCHESTRATOR, row, value=to_json(value), **who))

    def room_freed(self, task: TaskId, entries: list[Entry]) -> None:
        self._removed(entries, "retired")

    def user_event(self, level: str, fields: dict[str, Any]) -> None:
        fields = fields | {"t": self._now(), "actor": ORCHESTRATOR, "user": True} | self._place
        getattr(self._logger, level)(str(fields.pop("event", "")), **fields)

    def task_ready(self, task: Task, runs: bool) -> None:
        self._emit(events.Ready(self._now(), SCHEDULER, str(task.id)))
        if task.lanes and not runs:
            self._emit(events.Skip(self._now(), SCHEDULER, str(task.id)))

    def unit_queued(self, slot: InSlot) -> None:
        where = self._cores[slot.core], *slot.task.unit(slot.unit)[:2]
        self._emit(events.Queue(self._now(), SCHEDULER, str(slot.task.id), *where, slot.is_staged))

    def unit_dispatched(self, task: Task, unit: int, core: int) -> None:
        where = self._cores[core], *task.unit(unit)[:2]
        self._emit(events.Dispatch(self._now(), SCHEDULER, str(task.id), *where))

    def task_completed(self, task: Task) -> None:
        self._emit(events.Complete(self._now(), SCHEDULER, str(task.id)))

    def tasks_consumed(self, consumed: list[TaskId], retired: list[TaskId]) -> None:
        for kind, tasks in (events.Consume, consumed), (events.Retire, retired):
            for task in tasks:
                self._emit(kind(self._now(), SCHEDULER, str(task)))

    def unit_started(self, task: Task, unit: int, core: int) -> None:
        self._on_core(events.Start, task, unit, core)

    def unit_observed(self, task: Task, unit: int, core: int, seen: Observation) -> None:
        row = observation_row(unit, seen)
        self._emit(events.Observe(self._now(), self._actor(core), str(task.id), row))

    def unit_waiting(self, task: Task, unit: int, core: int, wait: UnitWait) -> None:
        head = self._now(), self._actor(core), str(task.id)
        self._emit(events.Wait(*head, str(wait), wait.line, *task.unit(unit)[:2]))

    def unit_woken(self, task: Task, unit: int, core: int) -> None:
        self._emit(events.Wake(self._now(), self._actor(core), str(task.id), *task.unit(unit)[:2]))

    def unit_finished(self, task: Task, unit: int, core: int, seen: Sequence[Access]) -> None:
        self._on_core(events.Finish, task, unit, core)

    def _emit_at(self, place: dict[str, int], event: events.Event) -> None:
        self._emit(msgspec.structs.replace(event, **place))

    def _by_host(self, kind: Callable[[int, str], events.Event]) -> None:
        if self._place:
            self._emit(kind(self._now(), HOST))

    def _actor(self, core: int) -> str:
        """A unit that has returned with conditions has no core."""
        return self._cores.get(core, SCHEDULER)

    def _on_core(self, kind: Callable[..., events.Event], task: Task, unit: int, core: int) -> None:
        block, lane, kernel = task.unit(unit)
        self._emit(kind(self._now(), self._cores[core], str(task.id), kernel.name, block, lane))

    def _removed(self, entries: list[Entry], cause: str) -> None:
        for entry in entries:
            about = str(entry.task), entry.tensor.buffer.key, entry.writes
            self._emit(events.MapRemove(self._now(), ORCHESTRATOR, *about, cause))

    def _row(self, call: Call) -> Any:
        if isinstance(call, Task):
            return task_row(call, self._name)
        if isinstance(call, Accessor):
            return accessor_row(call, self._name)
        if isinstance(call, ScopeBegin):
            return scope_row(call.scope, self._name)
        return rows.ScopeEndRow()

    def _name(self, task: TaskId) -> str:
        return self._labels.get(task) or str(task)


def _reason(task: Task, reason: Reason) -> events.Reason:
    if reason.argument is None:
        return events.Reason(reason.source)
    tensor = task.args[reason.argument].tensor.buffer.key
    return events.Reason(reason.source, reason.argument, tensor, reason.hazard or msgspec.UNSET)
