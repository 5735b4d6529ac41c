"""Everything that actors say to each other, or to their later selves."""

from msgspec import Struct

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import ScopeEnd, Task
from tmr_runtime.dispatch.handovers import UnitWait
from tmr_runtime.dispatch.standstill import Key, Stuck
from tmr_runtime.edges.dependencies import Edge


class Launch(Struct, frozen=True):
    """Host to chip, and chip to orchestrator: one whole run of an orchestration is to begin."""

    number: int = 0
    chip: int = 0
    after: tuple[int, ...] = ()  # the launches that must end first


class Ended(Struct, frozen=True):
    """Orchestrator to chip, and chip to host: all the tasks of a launch have retired."""

    launch: Launch


class Submit(Struct, frozen=True):
    """Orchestrator to scheduler. A ``ScopeEnd`` call travels the same way, as it is."""

    task: Task
    edges: list[Edge]
    retirements: int  # how many the orchestrator had heard of when it made those edges


class Resume(Struct, frozen=True):
    """Orchestrator to itself: its last call has taken its time, and the program may go on."""

    after_accessor: int | None = None  # that call's number, if it was an accessor


class Ready(Struct, frozen=True):
    """Scheduler to itself, so that a schedule can keep a task back before it takes a core."""

    task: Task


class Start(Struct, frozen=True):
    """Scheduler to worker: the dispatch of one unit."""

    task: Task
    unit: int


class Finish(Struct, frozen=True):
    """Worker to itself: the kernel's time is up."""

    task: Task
    unit: int
    has_writes: bool  # to land or to report


class Finished(Struct, frozen=True):
    """Worker to scheduler: the unit's writes are in memory, and the core is free."""

    task: Task
    unit: int
    core: int
    duration: int


class Waiting(Struct, frozen=True):
    """Worker to scheduler: the unit cannot go on, and keeps its core."""

    core: int
    wait: UnitWait


class GoOn(Struct, frozen=True):
    """To a worker whose unit is part-way: from itself, or from the scheduler after ``Waiting``."""

    task: Task
    unit: int


class Sent(Struct, frozen=True):
    """To the scheduler: a notify or a send may end the waits on this topic, and a set any wait."""

    topic: object


class Polling(Struct, frozen=True):
    """Orchestrator to scheduler: it keeps getting, so no ``Idle`` will come to end a wait."""

    is_endless: bool = False


class CutShort:
    """Orchestrator to scheduler: the program stopped early, so some senders may never come."""


class Progress(Struct, frozen=True):
    """Scheduler to orchestrator: the completion events that accessors await, and retirements."""

    completed: list[TaskId]
    retired: list[TaskId]
    has_waiters: bool = False  # said once, when a unit first has to wait


class Idle:
    """Post to host, and on to each scheduler: no message is on its way, so nothing can happen."""


class Standstill(Struct, frozen=True):
    """Scheduler to orchestrator, after ``Idle``: what each unfinished task waits for, if any is."""

    stuck: dict[Key, Stuck]


ForScheduler = Submit | ScopeEnd | Ready | Finished | Waiting | Sent | Polling | CutShort | Idle
Message = ForScheduler | Launch | Ended | Start | GoOn | Finish | Resume | Progress | Standstill
