"""Explains a run in which nothing can move although tasks are unfinished.

The explanation follows the *wait-for graph*, which gives each unfinished task one thing that it
waits for: a producer, a core, or a unit of its own that is on a core and does not finish.
"""

from collections.abc import Iterable
from typing import NamedTuple

from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.topology import kind_of_lane
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.dispatch.lifecycle import TaskState


class Stuck(NamedTuple):
    task: Task
    why: str
    behind: TaskId | None = None  # the task that it waits for, unless the cause is its own


def wait_for_graph(states: Iterable[TaskState], on_cores: list[Stuck]) -> dict[TaskId, Stuck]:
    """An entry for each unfinished task, in submit order. ``on_cores`` are the unfinished units."""
    graph, running = {}, {unit.task.id: unit for unit in on_cores}
    producers: dict[TaskId, TaskId] = {}
    for state in (state for state in states if not state.completed):
        task = state.task
        producers |= {waiter.task.id: task.id for waiter in state.waiters}
        if state.waiting_for:
            graph[task.id] = Stuck(task, "it needs its producer", producers[task.id])
        elif task.id in running:
            graph[task.id] = running[task.id]
        else:
            rival = max(on_cores, key=lambda unit: len(_kinds(unit.task) & _kinds(task)))
            graph[task.id] = Stuck(task, "it needs a core that is taken", rival.task.id)
    return graph


def standstill(
    graph: dict[TaskId, Stuck], call: Task | Accessor | None, awaited: TaskId | None
) -> FatalError:
    """The error for a ``call``, or the run's end, that awaits one task or else any progress."""
    lines = [f"{call or 'the end of the run'} would wait for ever, as nothing can move"]
    step: TaskId | None = awaited or next(iter(graph))
    while step:
        task, why, step = graph[step]
        lines.append(f"waits    for {task}, submitted{at(task.site)}: {why}")
    return FatalError(ErrorCode.SCHEDULER_TIMEOUT, "\n  ".join(lines), call.site if call else None)


def _kinds(task: Task) -> set[str]:
    return {kind_of_lane(lane) for lane, _ in task.lanes}
