"""What a log says of time: spans on each lane, how full the rings were, and captions for both."""

import collections
from collections.abc import Callable, Iterable
from typing import NamedTuple

import attrs
from msgspec import UNSET

from tmr_runtime.base.config import Config
from tmr_runtime.dispatch.handovers import Cell
from tmr_runtime.formats.program.reading import buffer_from
from tmr_runtime.host.planner import MOST_CHIPS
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


def chip_of(event: events.Event) -> int:
    return event.chip or 0


def chip_prefix(event: events.Event) -> str:
    """What the names of its chip's lanes and gauges begin with."""
    return "" if event.chip is UNSET else f"chip {event.chip} "


class Spans:
    """Cores are numbered chip by chip."""

    def __init__(self, config: Config) -> None:
        self.cores = list(config.topology.names().values())  # of one chip
        self.chips = 1
        self._numbers = {name: number for number, name in enumerate(self.cores)}
        self._running: dict[tuple[int, str], UnitSpan] = {}  # by chip and core
        self._waiting: dict[int, events.Stall | events.HostWait] = {}  # by chip

    def follow(self, event: events.Event) -> UnitSpan | Stretch | None:
        """The span that ``event`` ends. Raises ``ValueError`` for an event out of place."""
        chip = chip_of(event)
        if isinstance(event, events.Dispatch):
            if event.core not in self._numbers or (chip, event.core) in self._running:
                raise ValueError(f"{event.core} is no idle core of this machine")
            number = chip * len(self.cores) + self._numbers[event.core]
            self._running[chip, event.core] = UnitSpan(event, number)
        elif isinstance(event, events.LaunchSubmit):
            if chip >= MOST_CHIPS:
                raise ValueError(f"there are at most {MOST_CHIPS:,} chips")
            self.chips = max(self.chips, chip + 1)
        elif isinstance(event, events.Wait | events.Wake) and event.actor == "scheduler":
            return None  # its kernel has returned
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
            return self._running.pop((chip, event.actor))
        elif isinstance(event, events.Stall | events.HostWait):
            self._waiting[chip] = event
        elif chip in self._waiting and isinstance(event, events.Resume | events.Access):
            return Stretch(self._waiting.pop(chip), event.t, finished=True)
        return None

    def running(self, event: events.TaskEvent) -> UnitSpan | None:
        """The unit that an event of a core is of."""
        return self._running.get((chip_of(event), event.actor))

    def unfinished(self, now: int) -> list[UnitSpan | Stretch]:
        """What was under way when the log ended."""
        runs = [attrs.evolve(run, end=now) for run in self._running.values() if run.start >= 0]
        return [*runs, *(Stretch(cause, now, finished=False) for cause in self._waiting.values())]

    def _run(self, event: events.TaskEvent, started: bool) -> UnitSpan:
        run = self.running(event)
        if run is None or run.dispatch.task != event.task or (run.start >= 0) != started:
            state = "running" if started else "due"
            raise ValueError(f"{event.task} is not {state} on {event.actor}")
        return run


class Signal(NamedTuple):
    """A notify from another chip, and the first wait that passed on its cell after it."""

    notify: events.Observe
    wait: events.Observe
    cell: str


class SignalsBetweenChips:
    def __init__(self, captions: "Captions") -> None:
        self._captions = captions
        self._unseen: dict[tuple[str, int], list[events.Observe]] = {}  # by cell

    def follow(self, event: events.Event) -> list[Signal]:
        """Those that ``event`` takes in."""
        if not isinstance(event, events.Observe) or event.chip is UNSET:
            return []
        made = event.seen.opening
        if isinstance(made, rows.NotifyRow):
            self._unseen.setdefault((made.cell.tensor, made.cell.byte_offset), []).append(event)
        elif isinstance(made, rows.AwaitRow):
            sent = self._unseen.pop((made.cell.tensor, made.cell.byte_offset), [])
            afar = (notify for notify in sent if notify.chip != event.chip)
            return [Signal(notify, event, self._captions.cell(made.cell)) for notify in afar]
        return []


_SHARED = "tensormap_pool"  # the one resource that belongs to no ring


@attrs.define(eq=False)
class Gauge:
    name: str
    unit: str
    capacity: int
    chip: int
    t: int = 0
    value: int = 0
    trend: int = 0  # the sign of the changes that have not been reported yet
    # How much each task has, the oldest first. A plain dict gets slow to start from the front.
    holders: collections.OrderedDict[str, int] = attrs.Factory(collections.OrderedDict)


class Occupancies(dict[int, "Occupancy"]):
    """By chip."""

    def __init__(self, config: Config, report: Callable[[Gauge], None]) -> None:
        self._config, self._report = config, report

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.LaunchSubmit) and event.chip is not UNSET:
            self._add(event, event.call.configured(self._config))
        elif isinstance(event, events.TaskEvent | events.ScopeBegin | events.MapEvent):
            self.of(event).follow(event)

    def of(self, event: events.Event) -> "Occupancy":
        return self.get(chip_of(event)) or self._add(event, self._config)

    def finish(self) -> None:
        for occupancy in self.values():
            occupancy.finish()

    def _add(self, event: events.Event, config: Config) -> "Occupancy":
        """A chip's gauges have the capacities of its roomiest launch."""
        new = Occupancy(config, self._report, chip_of(event), chip_prefix(event))
        own = self.setdefault(chip_of(event), new)
        for gauge, other in zip(own.gauges, new.gauges, strict=True):
            gauge.capacity = max(gauge.capacity, other.capacity)
        return own


class Occupancy:
    """Reports a gauge once for all its changes at one time in one direction, so peaks survive."""

    def __init__(
        self, config: Config, report: Callable[[Gauge], None], chip: int, prefix: str
    ) -> None:
        slots = [window - config.variant.spare_slots for window in config.sizes("task_window")]
        resources = {
            "task_window": ("slots", "slots", slots),
            "heap": ("heap", "bytes", config.sizes("heap")),
            "dep_pool": ("dep pool", "entries", config.sizes("dep_pool")),
            "spill_pool": ("spill pool", "entries", config.sizes("dep_pool")),
        }
        self._rings = [
            {
                resource: Gauge(f"{prefix}ring {ring} {name}", unit, sizes[ring], chip)
                for resource, (name, unit, sizes) in resources.items()
            }
            for ring in range(len(slots))
        ]
        self._pool = Gauge(f"{prefix}tensormap pool", "entries", config.tensormap_pool, chip)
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
        self._windows: dict[str, Buffer] = {}

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.External):
            row = event.call
            self._tensors[row.name] = row.label or row.name, row.shape
            if row.window:
                self._windows[row.name] = buffer_from(row)
        elif isinstance(event, events.Submit):
            for new in event.call.args:
                if new.kind == "output" and new.shape:
                    self._tensors[new.tensor] = new.label or new.tensor, new.shape
                    self._outputs.setdefault(event.task, []).append(new.tensor)
        elif isinstance(event, events.Retire):
            for key in self._outputs.pop(event.task, ()):
                self._tensors.pop(key, None)

    def name(self, tensor: str) -> str:
        return self._tensors[tensor][0] if tensor in self._tensors else tensor

    def cell(self, row: rows.CellRow) -> str:
        window = self._windows.get(row.tensor)
        return str(Cell(window, row.byte_offset, row.width)) if window else self.name(row.tensor)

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
