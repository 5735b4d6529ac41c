"""What the checker is given: a run's calls, and each task's outcome."""

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Call, Task
from tmr_runtime.edges.dependencies import Edge
from tmr_runtime.regions.region import Region

Seen = dict[int, list[Region]]  # what one unit changed, by argument


@attrs.define
class Recording:
    config: Config
    has_data: bool
    calls: list[Call] = attrs.Factory(list)
    passed: set[TaskId] = attrs.Factory(set)  # tasks whose predicate held
    seen: dict[TaskId, dict[int, Seen]] = attrs.Factory(dict)  # by task, then by unit
    finished: bool = False
    imported_edges: dict[TaskId, list[Edge]] | None = None  # trusted in place of the rules

    def ran(self, task: Task) -> bool:
        """Whether its kernels ran, or were sure to if the run had gone on."""
        return task.op == "task" and (task.predicate is None or task.id in self.passed)
