"""How full each ring's slots, heap and pools, and the TensorMap's pool, are over time."""

import collections
from collections.abc import Callable

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.record import events, rows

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
