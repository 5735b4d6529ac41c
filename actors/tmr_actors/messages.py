"""Everything that actors say to each other, or to their later selves."""

from msgspec import Struct

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import ScopeEnd, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.dispatch.handovers import UnitWait
from tmr_runtime.dispatch.standstill import Stalled, WaitForGraph
from tmr_runtime.edges.dependencies import Edge
from tmr_runtime.record.token import AccessorId


class SubmitNext:
    """Host to itself, so that a schedule can let the chips get ahead of it."""


class Offer(Struct, frozen=True):
    """Host to itself: a launch or a group is ready, and a hold may keep it out of its queue."""

    members: tuple[Launch, ...]


class Begin(Struct, frozen=True):
    """Host to chip: copy a launch's arguments in, and run it."""

    launch: Launch


class End(Struct, frozen=True):
    """Orchestrator to chip: all the tasks of a launch have retired, so copy its results back."""

    launch: Launch
    is_whole: bool  # or else its orchestration could not be followed to its end


class Ended(Struct, frozen=True):
    """Chip to host: the results are back, and the chip is idle."""

    launch: Launch


class Submit(Struct, frozen=True):
    """Orchestrator to scheduler. A ``ScopeEnd`` call travels the same way, as it is."""

    task: Task
    edges: list[Edge]
    retirements: int  # how many the orchestrator had heard of when it made those edges


class Resume(Struct, frozen=True):
    """Orchestrator to itself: its last call has taken its time, and the program may go on."""

    launch: int = 0
    after_accessor: AccessorId | None = None  # that call, if it was an accessor


class Play:
    """Chip to orchestrator: begin."""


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
    started: int  # these two on its core
    ended: int
    conditions: int = 0  # that must yet hold before it is done with


class Waiting(Struct, frozen=True):
    """Worker to scheduler: the unit cannot go on, and keeps its core."""

    core: int
    wait: UnitWait


class GoOn(Struct, frozen=True):
    """To a worker whose unit is part-way: from itself, or from the scheduler."""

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
    """Post to host, and on to schedulers: no message is on its way, so nothing can happen."""


class Nothing(Struct, frozen=True):
    """Scheduler to host, after ``Idle``: it has found no wait to end either."""

    stalled: Stalled


class Standstill(Struct, frozen=True):
    """To an orchestrator: nothing can ever move. With no graph, all its tasks have completed."""

    graph: WaitForGraph | None


ForHost = SubmitNext | Offer | Ended | Nothing | Idle
ForScheduler = Submit | ScopeEnd | Ready | Finished | Waiting | Sent | Polling | CutShort | Idle
ForOrchestrator = Play | Resume | Progress | Standstill
Message = ForHost | Begin | End | ForScheduler | ForOrchestrator | Start | GoOn | Finish
