"""The limits that the device's ``host_build_graph`` puts on the shape of a graph."""

from collections.abc import Sequence

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch.cores import Cores
from tmr_runtime.edges.dependencies import Edge


class GraphLimits:
    """Takes each task in submit order. What a recorded graph holds is not counted."""

    def __init__(self, config: Config) -> None:
        self._max_producers = config.variant.max_producers
        # The device queues every task that waits for nothing before it dispatches the first.
        self._at_start = Cores(config.topology, config.variant.max_ready)
        self._allocs: set[TaskId] = set()
        self._in_graphs: set[TaskId] = set()

    def admit(self, task: Task, edges: Sequence[Edge]) -> None:
        """Raises ``FatalError`` if the device has no room for ``task``."""
        if task.scope.graph:
            self._in_graphs.add(task.id)
            return
        producers = {edge.pred for edge in edges} - self._in_graphs
        if len(producers) > self._max_producers:
            raise FatalError(
                ErrorCode.DEP_POOL_OVERFLOW,
                f"{task} has {len(producers)} producers, and host_build_graph allows "
                f"{self._max_producers}\n  fix      in a manual scope, gather them with dummy "
                f"tasks of at most {self._max_producers} each, and add_dep those in their place",
                task.site,
            )
        if task.op == "alloc":
            self._allocs.add(task.id)
        elif task.lanes and not task.predicate and producers <= self._allocs:
            self._at_start.enqueue(task)
