"""Everything that actors say to each other, or to their later selves."""

import attrs

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import ScopeEnd, Task
from tmr_runtime.edges.dependencies import Edge
from tmr_runtime.record.recording import Seen


@attrs.frozen(weakref_slot=False)
class Submit:
    """Orchestrator to scheduler. A ``ScopeEnd`` call travels the same way, as it is."""

    task: Task
    edges: list[Edge]
    retirements: int  # how many the orchestrator had heard of when it made those edges


@attrs.frozen(weakref_slot=False)
class Resume:
    """Orchestrator to itself: it gave up its turn, and may now go on."""

    after_accessor: int | None = None


@attrs.frozen(weakref_slot=False)
class Ready:
    """Scheduler to itself, so that a schedule can keep a task back before it takes a core."""

    task: Task


@attrs.frozen(weakref_slot=False)
class Start:
    """Scheduler to worker: the dispatch of one unit."""

    task: Task
    unit: int


@attrs.frozen(weakref_slot=False)
class Finish:
    """Worker to itself: the kernel's time is up."""

    task: Task
    unit: int


@attrs.frozen(weakref_slot=False)
class Finished:
    """Worker to scheduler."""

    task: Task
    unit: int
    core: int
    duration: int
    seen: Seen | None


@attrs.frozen(weakref_slot=False)
class Progress:
    """Scheduler to orchestrator: the completion events that accessors await, and retirements."""

    completed: list[TaskId]
    retired: list[TaskId]


@attrs.frozen
class Idle:
    """Post to orchestrator: no actor can take a step, so the run is finished or deadlocked."""


Message = Submit | ScopeEnd | Resume | Ready | Start | Finish | Finished | Progress | Idle
