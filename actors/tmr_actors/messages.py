"""Everything that actors say to each other, or to their later selves.

Nobody changes a message. They are not frozen only because frozen classes are slower to build.
"""

import attrs

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import ScopeEnd, Task
from tmr_runtime.dispatch.standstill import Stuck
from tmr_runtime.edges.dependencies import Edge


@attrs.define(weakref_slot=False)
class Submit:
    """Orchestrator to scheduler. A ``ScopeEnd`` call travels the same way, as it is."""

    task: Task
    edges: list[Edge]
    retirements: int  # how many the orchestrator had heard of when it made those edges


@attrs.define(weakref_slot=False)
class Resume:
    """Orchestrator to itself: its last call has taken its time, and the program may go on."""

    after_accessor: int | None = None  # that call's number, if it was an accessor


@attrs.define(weakref_slot=False)
class Ready:
    """Scheduler to itself, so that a schedule can keep a task back before it takes a core."""

    task: Task


@attrs.define(weakref_slot=False)
class Start:
    """Scheduler to worker: the dispatch of one unit."""

    task: Task
    unit: int


@attrs.define(weakref_slot=False)
class Finish:
    """Worker to itself: the kernel's time is up."""

    task: Task
    unit: int


@attrs.define(weakref_slot=False)
class Finished:
    """Worker to scheduler: the unit's writes are in memory, and the core is free."""

    task: Task
    unit: int
    core: int
    duration: int


@attrs.define
class Waiting:
    """Worker to scheduler: the unit cannot go on, and keeps its core."""

    core: int
    reason: str


@attrs.define(weakref_slot=False)
class Progress:
    """Scheduler to orchestrator: the completion events that accessors await, and retirements."""

    completed: list[TaskId]
    retired: list[TaskId]


class Idle:
    """Post to scheduler: no message is on its way, so no actor will ever take another step."""


@attrs.define
class Standstill:
    """Scheduler to orchestrator, after ``Idle``: what each unfinished task waits for, if any is."""

    stuck: dict[TaskId, Stuck]


ForScheduler = Submit | ScopeEnd | Ready | Finished | Waiting | Idle
Message = ForScheduler | Start | Finish | Resume | Progress | Standstill
