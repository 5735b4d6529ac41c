"""What can have retired by each submit, given that a task may wait for one that comes later."""

import heapq

from tmr_runtime.base.ids import RINGS
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.happens_before.graph import Graph
from tmr_runtime.checks.waits.order import HandoverOrder
from tmr_runtime.edges.dependencies import Dependencies
from tmr_runtime.rings.sizing import Floors, highest_floors


def sure_floors(graph: Graph, handovers: HandoverOrder | None) -> list[Floors]:
    """As ``highest_floors``, less each task that cannot complete until a later one is submitted.

    Such a task keeps its own slot, and those of the producers that it retains.
    """
    calls, config = graph.recording.calls, graph.recording.config
    floors = highest_floors(calls, config)
    if not (handovers and handovers.may_wait_for_later_tasks):
        return floors
    last_needed, dependencies = handovers.last_submit_needed, Dependencies(config)
    held: list[list[tuple[int, int]]] = [[] for _ in range(RINGS)]  # each task, and until when
    for task in (call for call in calls if isinstance(call, Task)):
        for ring in held:
            while ring and ring[0][1] < task.order:
                heapq.heappop(ring)
        pairs = zip(floors[task.order], held, strict=True)
        floors[task.order] = tuple(min(floor, r[0][0]) if r else floor for floor, r in pairs)
        retained = [edge.pred for edge in dependencies.add(task).edges if edge.retains]
        if (until := last_needed[graph.node[task.id]]) > task.order:
            for kept in task.id, *retained:
                heapq.heappush(held[kept.ring], (kept.local, until))
    return _never_falling(floors)


def _never_falling(floors: list[Floors]) -> list[Floors]:
    """A producer that a later task retains need not have retired before that task came."""
    for order in reversed(range(len(floors) - 1)):
        floors[order] = tuple(map(min, floors[order], floors[order + 1]))
    return floors
