"""What a log says of time: spans on each lane, how full the rings were, and captions for both."""

import collections
from collections.abc import Callable, Iterable

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.record import events, rows
from tmr_runtime.regions.region import Dims, whole
from tmr_runtime.tensors.dtypes import as_dtype
from tmr_runtime.tensors.tensor import Buffer, check_shape, region_within


@attrs.define
class UnitPause:
    """A unit waits, and keeps its core."""

    cause: events.Wait
    end: int | None = None  # None if it never woke

    @property
    def title(self) -> str:
        return f"wait for {self.cause.waits_for}"


@attrs.define
class UnitSpan:
    """One block of a task, on one lane."""

    dispatch: events.Dispatch
    core: int  # an index into Spans.cores
    kernel: str = ""
    start: int = -1
    end: int = -1
    finished: bool = False
    pauses: list[UnitPause] = attrs.Factory(list)


@attrs.frozen
class Stretch:
    """A submit that stalled, or an accessor that waited."""

    cause: events.Stall | events.HostWait
    end: int
    finished: bool

    @property
    def title(self) -> str:
        cause = self.cause
        if isinstance(cause, events.HostWait):
            tasks = list(dict.fromkeys(wait.task for wait in cause.waits))
            more = f" and {len(tasks) - 3:,} more" if len(tasks) > 3 else ""
            return f"wait for {', '.join(tasks[:3])}{more}"
        place = "" if cause.resource == "tensormap_pool" else f" of ring {cause.ring}"
        return f"stall on {cause.resource}{place}"


class Spans:
    def __init__(self, config: Config) -> None:
        self.cores = list(config.topology.names().values())
        self._numbers = {name: number for number, name in enumerate(self.cores)}
        self._running: dict[str, UnitSpan] = {}  # by core
        self._waiting: events.Stall | events.HostWait | None = None

    def follow(self, event: events.Event) -> UnitSpan | Stretch | None:
        """The span that ``event`` ends. Raises ``ValueError`` for an event out of place."""
        if isinstance(event, events.Dispatch):
            if event.core not in self._numbers or event.core in self._running:
                raise ValueError(f"{event.core} is no idle core of this machine")
            self._running[event.core] = UnitSpan(event, self._numbers[event.core])
        elif isinstance(event, events.Start):
            run = self._run(event, started=False)
            run.kernel, run.start = event.kernel, event.t
        elif isinstance(event, events.Wait):
            self._run(event, started=True).pauses.append(UnitPause(event))
        elif isinstance(event, events.Wake):
            if not (pauses := self._run(event, started=True).pauses):
                raise ValueError(f"{event.task} is not waiting on {event.actor}")
            pauses[-1].end = event.t
        elif isinstance(event, events.Finish):
            run = self._run(event, started=True)
            run.end, run.finished = event.t, True
            return self._running.pop(event.actor)
        elif isinstance(event, events.Stall | events.HostWait):
            self._waiting = event
        elif self._waiting and isinstance(event, events.Resume | events.Access):
            cause, self._waiting = self._waiting, None
            return Stretch(cause, event.t, finished=True)
        return None

    def unfinished(self, now: int) -> list[UnitSpan | Stretch]:
        """What was under way when the log ended."""
        runs = [attrs.evolve(run, end=now) for run in self._running.values() if run.start >= 0]
        return [*runs, *([Stretch(self._waiting, now, finished=False)] if self._waiting else [])]

    def _run(self, event: events.TaskEvent, started: bool) -> UnitSpan:
        run = self._running.get(event.actor)
        if run is None or run.dispatch.task != event.task or (run.start >= 0) != started:
            state = "running" if started else "due"
            raise ValueError(f"{event.task} is not {state} on {event.actor}")
        return run


_SHARED = "tensormap_pool"  # the one resource that belongs to no ring


@attrs.define(eq=False)
class Gauge:
    name: str
    unit: str
    capacity: int
    t: int = 0
    value: int = 0
    trend: int = 0  # the sign of the changes that have not been reported yet
    # How much each task has, the oldest first. A plain dict gets slow to start from the front.
    holders: collections.OrderedDict[str, int] = attrs.Factory(collections.OrderedDict)


class Occupancy:
    """Reports a gauge once for all its changes at one time in one direction, so peaks survive."""

    def __init__(self, config: Config, report: Callable[[Gauge], None]) -> None:
        slots = [window - config.variant.spare_slots for window in config.sizes("task_window")]
        resources = {
            "task_window": ("slots", "slots", slots),
            "heap": ("heap", "bytes", config.sizes("heap")),
            "dep_pool": ("dep pool", "entries", config.sizes("dep_pool")),
            "spill_pool": ("spill pool", "entries", config.sizes("dep_pool")),
        }
        self._rings = [
            {
                resource: Gauge(f"ring {ring} {name}", unit, sizes[ring])
                for resource, (name, unit, sizes) in resources.items()
            }
            for ring in range(len(slots))
        ]
        self._pool = Gauge("tensormap pool", "entries", config.tensormap_pool)
        self.gauges = [*(gauge for ring in self._rings for gauge in ring.values()), self._pool]
        self._report = report
        self._in_graph = False  # tasks inside a recorded graph take no slots

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.MapInsert):
            self._change(self._pool, event.t, event.task, 1)
        elif isinstance(event, events.MapRemove):
            self._change(self._pool, event.t, event.task, -1)
        elif isinstance(event, events.ScopeBegin):
            self._in_graph |= bool(event.call.graph)
        elif isinstance(event, events.Submit):
            self._in_graph &= not isinstance(event.call, rows.GraphRow)
            ring, who = self._ring_of(event.task), (event.t, event.task)
            self._change(ring["task_window"], *who, int(not self._in_graph))
            self._change(ring["dep_pool"], *who, event.dep_entries or 0)
            self._change(ring["spill_pool"], *who, event.spill_entries or 0)
        elif isinstance(event, events.HeapAlloc):
            self._change(self._ring_of(event.task)["heap"], event.t, event.task, event.bytes)
        elif isinstance(event, events.Retire):
            for gauge in self._ring_of(event.task).values():
                self._change(gauge, event.t, event.task, -gauge.holders.get(event.task, 0))

    def gauge_of(self, stall: events.Stall) -> Gauge | None:
        """What a submit waits for, unless the log has not said who took that."""
        ring = self._ring_of(stall.task)
        gauge = self._pool if stall.resource == _SHARED else ring.get(stall.resource)
        return gauge if gauge and (gauge.holders or stall.free >= gauge.capacity) else None

    def oldest_before(self, stall: events.Stall) -> str | None:
        """The task that must retire before that ring gives anything back."""
        live = () if stall.resource == _SHARED else self._ring_of(stall.task)["task_window"].holders
        return next(iter(live), None)

    def finish(self) -> None:
        for gauge in self.gauges:
            if gauge.trend:
                self._report(gauge)

    def _ring_of(self, task: str) -> dict[str, Gauge]:
        return self._rings[events.task_id(task).ring]

    def _change(self, gauge: Gauge, t: int, task: str | None, by: int) -> None:
        if not by:
            return
        trend = 1 if by > 0 else -1
        if gauge.trend and (t, trend) != (gauge.t, gauge.trend):
            self._report(gauge)
        gauge.t, gauge.trend = t, trend
        gauge.value += by
        if task:
            gauge.holders[task] = gauge.holders.get(task, 0) + by
            if not gauge.holders[task]:
                del gauge.holders[task]


_ANY_DTYPE = as_dtype("uint8")  # slices count in elements


class Captions:
    def __init__(self) -> None:
        self._tensors: dict[str, tuple[str, Dims]] = {}  # a name for people, and a shape
        self._outputs: dict[str, list[str]] = {}  # by creator

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.External):
            self._tensors[event.call.name] = event.call.name, event.call.shape
        elif isinstance(event, events.Submit):
            for row in event.call.args:
                if row.kind == "output" and row.shape:
                    self._tensors[row.tensor] = row.label or row.tensor, row.shape
                    self._outputs.setdefault(event.task, []).append(row.tensor)
        elif isinstance(event, events.Retire):
            for key in self._outputs.pop(event.task, ()):
                self._tensors.pop(key, None)

    def name(self, tensor: str) -> str:
        return self._tensors[tensor][0] if tensor in self._tensors else tensor

    def arguments(self, call: rows.AllocRow) -> list[str]:
        """One line for each tensor, such as ``input x[0:2]``, then one for each other detail."""
        lines = [f"{row.kind} {self._view(row)}" for row in call.args]
        if isinstance(call, rows.TaskRow):
            if call.scalars:
                lines.append(f"scalars {', '.join(map(str, call.scalars))}")
            if call.block_num > 1 or call.sync_start:
                lines.append(f"blocks {call.block_num}{', sync start' * call.sync_start}")
            if test := call.predicate:
                lines.append(f"predicate {self.element(test)} {test.op} {test.value}")
        return lines

    def element(self, row: rows.PredicateRow | rows.GetRow) -> str:
        return f"{self._view(row)}{list(row.index)}"

    def reasons(self, reasons: Iterable[events.Reason]) -> str:
        return ", ".join(dict.fromkeys(map(self._reason, reasons)))

    def _reason(self, reason: events.Reason) -> str:
        if not reason.tensor:
            return reason.source
        how = f"tensormap {reason.hazard} on" if reason.hazard else "creator of"
        return f"{how} {self.name(reason.tensor)}"

    def _view(self, row: rows.ArgumentRow | rows.PredicateRow | rows.GetRow) -> str:
        if row.shape is None or row.strides is None:
            return self.name(row.tensor)
        if row.tensor not in self._tensors:  # its creator has retired
            return f"{row.tensor}.as_strided({row.shape}, {row.strides}, {row.offset})"
        name, shape = self._tensors[row.tensor]
        check_shape(shape)
        buffer = Buffer(name, shape, _ANY_DTYPE, whole(shape).end)
        return buffer.describe(region_within(buffer, row.offset or 0, row.shape, row.strides))
