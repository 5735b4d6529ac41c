"""The schema of the events that exports use. Other fields pass, as a logger may add its own."""

from typing import Annotated, Any

import msgspec

from tmr_runtime.edges.dependencies import Hazard, Source
from tmr_runtime.formats.program import rows
from tmr_runtime.ids import RINGS, TaskId
from tmr_runtime.stats import Stats

Amount = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
PrintedId = Annotated[str, msgspec.Meta(pattern=rf"\Ar[0-{RINGS - 1}]t(0|[1-9][0-9]{{0,9}})\Z")]


def task_id(printed: PrintedId) -> TaskId:
    return TaskId(int(printed[1]), int(printed[3:]))


class Event(msgspec.Struct, tag_field="event", kw_only=True, gc=False):
    t: Amount
    user: bool = False


class RunStart(Event, tag="run.start"):
    name: str
    config: dict[str, Any]
    schedule: str
    check: bool


class RunEnd(Event, tag="run.end"):
    stats: Stats
    verdict: str | None = None
    not_checked: tuple[str, ...] = ()


class Fatal(RunEnd, tag="fatal", kw_only=True):
    code: int | None
    name: str
    message: str
    call: Any = None  # a rejected call need not be a valid row


class Side(msgspec.Struct):
    task: str
    task_id: PrintedId | None
    kernel: str
    action: str
    region: str
    site: str | None


class Finding(Event, tag="finding"):
    kind: str
    severity: str
    summary: str
    first: Side
    second: Side
    count: Amount
    why: str
    fix: str
    likely_tiles: bool = False
    witness: str | None = None


class External(Event, tag="tensor.external"):
    call: rows.TensorRow


class ScopeBegin(Event, tag="scope.begin"):
    call: rows.ScopeBeginRow


class ScopeEnd(Event, tag="scope.end"):
    call: rows.ScopeEndRow


class HostRead(Event, tag="host.read"):
    call: rows.GetRow


class HostWrite(Event, tag="host.write"):
    call: rows.SetRow


class Awaited(msgspec.Struct):
    task: PrintedId
    role: str


class HostWait(Event, tag="host.wait"):
    accessor: str
    tensor: str
    site: str | None
    waits: list[Awaited]


class Stall(Event, tag="ring.stall"):
    task: PrintedId
    ring: int
    resource: str
    needed: int
    free: int
    site: str | None


class Resume(Event, tag="ring.resume"):
    pass


class MapInsert(Event, tag="map.insert"):
    pass


class MapRemove(Event, tag="map.remove"):
    pass


class TaskEvent(Event):
    task: PrintedId


class Submit(TaskEvent, tag="task.submit"):
    kernel: str
    call: rows.AllocRow | rows.DummyRow | rows.TaskRow


class HeapAlloc(TaskEvent, tag="heap.alloc"):
    address: Amount
    bytes: Amount


class Reason(msgspec.Struct, gc=False):
    source: Source
    tensor: str | None = None
    hazard: Hazard | None = None


class Edge(TaskEvent, tag="task.edge"):
    pred: PrintedId
    retains: bool
    reasons: list[Reason]


class Ready(TaskEvent, tag="task.ready"):
    pass


class Skip(TaskEvent, tag="task.skip"):
    pass


class Dispatch(TaskEvent, tag="task.dispatch"):
    core: str
    block: Amount
    lane: str


class Start(TaskEvent, tag="task.start"):
    actor: str
    kernel: str


class Finish(TaskEvent, tag="task.finish"):
    actor: str


class Complete(TaskEvent, tag="task.complete"):
    pass


class Consume(TaskEvent, tag="task.consume"):
    pass


class Retire(TaskEvent, tag="task.retire"):
    pass


Access = HostRead | HostWrite
CallEvent = External | ScopeBegin | ScopeEnd | Submit | Access
Known = (
    (RunStart | RunEnd | Fatal | Finding | CallEvent)
    | (HostWait | Stall | Resume | MapInsert | MapRemove | HeapAlloc | Edge)
    | (Ready | Skip | Dispatch | Start | Finish | Complete | Consume | Retire)
)
