"""The schema of a log's events."""

from typing import Annotated, Any

import msgspec

from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.edges.dependencies import Hazard, Source
from tmr_runtime.record import rows
from tmr_runtime.record.stats import Stats

Amount = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
PrintedId = Annotated[str, msgspec.Meta(pattern=rf"\Ar[0-{RINGS - 1}]t(0|[1-9][0-9]{{0,9}})\Z")]
Unused = Any  # by exports, but listed so that a misspelling of it can be told


def task_id(printed: PrintedId) -> TaskId:
    return TaskId(int(printed[1]), int(printed[3:]))


class Event(msgspec.Struct, tag_field="event", forbid_unknown_fields=True, kw_only=True, gc=False):
    t: Amount
    actor: str
    user: bool = False


class RunStart(Event, tag="run.start"):
    name: str
    config: dict[str, Any]
    schedule: str
    check: bool
    version: int
    profile: Unused = None


class RunEnd(Event, tag="run.end"):
    stats: Stats
    verdict: str | None = None
    not_checked: tuple[str, ...] = ()


class Fatal(RunEnd, tag="fatal", kw_only=True):
    code: int | None
    name: str
    message: str
    call: Any = None  # a rejected call need not be a valid row


class Side(msgspec.Struct, forbid_unknown_fields=True):
    task: str
    task_id: PrintedId | None
    kernel: str
    action: str
    region: str
    site: str | None
    argument: int | None = None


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
    task: Unused = None
    tensor: Unused = None
    cause: Unused = None
    confirmed: Unused = None
    seen: Unused = None

    def __post_init__(self) -> None:
        self.kind = self.kind.lower()


class External(Event, tag="tensor.external"):
    call: rows.TensorRow
    tensor: Unused = None


class _ScopeEvent(Event, kw_only=True):
    scope: Unused = None
    depth: Unused = None
    ring: Unused = None


class ScopeBegin(_ScopeEvent, tag="scope.begin"):
    call: rows.ScopeBeginRow


class ScopeEnd(_ScopeEvent, tag="scope.end"):
    call: rows.ScopeEndRow


class _HostEvent(Event, kw_only=True):
    accessor: Unused = None
    tensor: Unused = None
    site: Unused = None
    value: Unused = None


class HostRead(_HostEvent, tag="host.read"):
    call: rows.GetRow


class HostWrite(_HostEvent, tag="host.write"):
    call: rows.SetRow


class Awaited(msgspec.Struct, forbid_unknown_fields=True):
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
    task: Unused = None
    ring: Unused = None
    resource: Unused = None
    waited: Unused = None


class MapInsert(Event, tag="map.insert"):
    task: Unused = None
    tensor: Unused = None
    writes: Unused = None


class MapRemove(Event, tag="map.remove"):
    task: Unused = None
    tensor: Unused = None
    writes: Unused = None
    cause: Unused = None


class TaskEvent(Event):
    task: PrintedId


class Submit(TaskEvent, tag="task.submit"):
    kernel: str
    call: rows.AllocRow | rows.DummyRow | rows.TaskRow
    site: Unused = None


class HeapAlloc(TaskEvent, tag="heap.alloc"):
    address: Amount
    bytes: Amount
    ring: Unused = None


class Reason(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    source: Source
    tensor: str | None = None
    hazard: Hazard | None = None
    argument: Unused = None


class Edge(TaskEvent, tag="task.edge"):
    pred: PrintedId
    retains: bool
    reasons: list[Reason]
    succ: Unused = None


class Ready(TaskEvent, tag="task.ready"):
    pass


class Skip(TaskEvent, tag="task.skip"):
    pass


class Dispatch(TaskEvent, tag="task.dispatch"):
    core: str
    block: Amount
    lane: str


class Start(TaskEvent, tag="task.start"):
    kernel: str
    block: Unused = None
    lane: Unused = None


class Finish(TaskEvent, tag="task.finish"):
    kernel: Unused = None
    block: Unused = None
    lane: Unused = None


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
