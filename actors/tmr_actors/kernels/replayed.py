"""Runs no kernel, and gives what an earlier run observed of it."""

from collections.abc import Mapping

import attrs

from tmr_actors.kernels.protocol import Done
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.record.observations import ByUnit


@attrs.frozen
class Replayed:
    observations: Mapping[TaskId, ByUnit]

    async def run(self, task: Task, unit: int) -> Done:
        seen = self.observations.get(task.id, {}).get(unit)
        return Done(
            costs.duration(task, unit, seen.bytes_touched if seen else None), observation=seen
        )
