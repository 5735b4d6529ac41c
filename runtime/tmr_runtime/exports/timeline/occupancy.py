"""How full each ring's slots and heap, and the TensorMap's pool, are over time."""

from collections.abc import Callable

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.record import events, rows


@attrs.define(eq=False)
class Gauge:
    name: str
    unit: str
    capacity: int
    t: int = 0
    value: int = 0
    trend: int = 0  # the sign of the changes that have not been reported yet


class Occupancy:
    """Reports a gauge once for all its changes at one time in one direction, so peaks survive."""

    def __init__(self, config: Config, report: Callable[[Gauge], None]) -> None:
        self._slots = [
            Gauge(f"ring {ring} slots", "slots", window - config.variant.spare_slots)
            for ring, window in enumerate(config.sizes("task_window"))
        ]
        self._heaps = [
            Gauge(f"ring {ring} heap", "bytes", heap)
            for ring, heap in enumerate(config.sizes("heap"))
        ]
        self._pool = Gauge("tensormap pool", "entries", config.tensormap_pool)
        self.gauges = [*self._slots, *self._heaps, self._pool]
        self._blocks: dict[str, int] = {}
        self._report = report
        self._in_graph = False
        self._slotless: set[str] = set()  # the tasks inside recorded graphs

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.MapInsert):
            self._change(self._pool, event.t, 1)
        elif isinstance(event, events.MapRemove):
            self._change(self._pool, event.t, -1)
        elif isinstance(event, events.ScopeBegin):
            self._in_graph |= bool(event.call.graph)
        elif isinstance(event, events.Submit):
            self._in_graph &= not isinstance(event.call, rows.GraphRow)
            if self._in_graph:
                self._slotless.add(event.task)
            else:
                self._change(self._slots[events.task_id(event.task).ring], event.t, 1)
        elif isinstance(event, events.HeapAlloc):
            self._blocks[event.task] = event.bytes
            self._change(self._heaps[events.task_id(event.task).ring], event.t, event.bytes)
        elif isinstance(event, events.Retire):
            ring = events.task_id(event.task).ring
            if event.task not in self._slotless:
                self._change(self._slots[ring], event.t, -1)
            if size := self._blocks.pop(event.task, 0):
                self._change(self._heaps[ring], event.t, -size)

    def finish(self) -> None:
        for gauge in self.gauges:
            if gauge.trend:
                self._report(gauge)

    def _change(self, gauge: Gauge, t: int, by: int) -> None:
        trend = 1 if by > 0 else -1
        if gauge.trend and (t, trend) != (gauge.t, gauge.trend):
            self._report(gauge)
        gauge.t, gauge.trend = t, trend
        gauge.value += by
