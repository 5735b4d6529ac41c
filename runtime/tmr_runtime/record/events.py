"""A log's events. The log instrument builds these structures, and the exports decode into them.

A field that no export needs has a default, so that a log which lacks it can still be read.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from tmr_runtime.base.errors import Gap
from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.calls.launch import Launch, Number
from tmr_runtime.edges.dependencies import Hazard, Source
from tmr_runtime.record import rows
from tmr_runtime.record.faults import Drawing
from tmr_runtime.record.stats import Stats

VERSION = 1

Amount = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
_ID = rf"\A(l[1-9][0-9]{{0,8}})?r[0-{RINGS - 1}]t(0|[1-9][0-9]{{0,9}})\Z"
PrintedId = Annotated[str, msgspec.Meta(pattern=_ID)]


def task_id(printed: PrintedId) -> TaskId:
    launch, _, rest = printed.partition("r")
    return TaskId(int(rest[0]), int(rest[2:]), int(launch[1:] or 0))


class _Placed(
    msgspec.Struct, tag_field="event", forbid_unknown_fields=True, gc=False, kw_only=True
):
    """Only where the program has a host, and only an event of one launch."""

    launch: Number | UnsetType = UNSET
    chip: Number | UnsetType = UNSET


class Event(_Placed):
    t: Amount
    actor: str


class RunStart(Event, tag="run.start"):
    name: str
    config: dict[str, Any]
    schedule: str
    check: bool
    version: int
    profile: str | None = None


class Failure(msgspec.Struct, forbid_unknown_fields=True):
    """How the program failed when it was run again, under another schedule."""

    schedule: str
    message: str


class RunEnd(Event, tag="run.end"):
    stats: Stats
    verdict: str | UnsetType | None = UNSET
    not_checked: list[str] | UnsetType = UNSET
    assumptions: list[str] | UnsetType = UNSET
    verified: bool | UnsetType | None = UNSET  # only an older log lacks it
    mismatch: str | UnsetType = UNSET
    failures: list[Failure] | UnsetType = UNSET
    warnings: list[str] | UnsetType = UNSET
    unkept_holds: list[str] | UnsetType = UNSET
    incomplete: list[Gap] | UnsetType = UNSET
    gaps: list[Gap] | UnsetType = UNSET  # those that no other event shows, accepted or not


class Fatal(RunEnd, tag="fatal", kw_only=True):
    code: int | None
    name: str
    message: str
    call: Any = UNSET  # a rejected call need not be a valid row
    task: PrintedId | UnsetType = UNSET  # these two if a kernel failed
    line: str | UnsetType = UNSET


class Side(msgspec.Struct, forbid_unknown_fields=True):
    task: str
    task_id: PrintedId | None
    kernel: str
    action: str
    region: str
    site: str | None
    argument: int | None = None
    line: str | None = None
    callers: tuple[str, ...] = ()
    scalars: tuple[rows.Number, ...] = ()
    origin: str | None = None
    launch: int | UnsetType = UNSET
    chip: int | UnsetType | None = UNSET


class Root(msgspec.Struct, forbid_unknown_fields=True):
    """A finding's place in its root cause."""

    number: Amount
    role: Literal["first", "removed", "shared"]
    fix: str | UnsetType = UNSET  # on the first, if others go with it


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
    task: str | UnsetType = UNSET
    tensor: str | None = None
    cause: str | None = None
    basis: str | None = None
    confirmed: bool | None = None
    seen: str | None = None
    outgrown: str | None = None
    reuse: str | None = None
    reused_by: str | None = None
    witness_heap: str | None = None
    basis_note: str | None = None
    pipes: Drawing | None = None
    root: Root | None = None
    pairs: list[tuple[str, str]] = []

    def __post_init__(self) -> None:
        self.kind = self.kind.lower()


class LaunchSubmit(Event, tag="launch.submit"):
    call: Launch


class LaunchReady(Event, tag="launch.ready"): ...


class LaunchBegin(Event, tag="launch.begin"): ...


class LaunchEnd(Event, tag="launch.end"): ...


class External(Event, tag="tensor.external"):
    call: rows.TensorRow
    tensor: str | None = None


class _ScopeEvent(Event, kw_only=True):
    scope: int | None = None
    depth: int | None = None
    ring: int | None = None


class ScopeBegin(_ScopeEvent, tag="scope.begin"):
    call: rows.ScopeBeginRow


class ScopeEnd(_ScopeEvent, tag="scope.end"):
    call: rows.ScopeEndRow


class _HostEvent(Event, kw_only=True):
    accessor: str | None = None
    tensor: str | None = None
    site: str | None = None
    value: Any = None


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
    task: str | None = None
    ring: int | None = None
    resource: str | None = None
    waited: int | None = None


class MapEvent(Event):
    task: str | None = None
    tensor: str | None = None
    writes: bool | None = None


class MapInsert(MapEvent, tag="map.insert"): ...


class MapRemove(MapEvent, tag="map.remove"):
    cause: str | None = None


class TaskEvent(Event):
    task: PrintedId


class Submit(TaskEvent, tag="task.submit"):
    kernel: str
    call: rows.SubmitRow
    site: str | None = None
    dep_entries: Amount | UnsetType = UNSET
    spill_entries: Amount | UnsetType = UNSET


class HeapAlloc(TaskEvent, tag="heap.alloc"):
    address: Amount
    bytes: Amount
    ring: int | None = None


class Reason(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    source: Source
    argument: int | UnsetType = UNSET
    tensor: str | UnsetType = UNSET
    hazard: Hazard | UnsetType = UNSET


class Edge(TaskEvent, tag="task.edge"):
    pred: PrintedId
    retains: bool
    reasons: list[Reason]
    succ: str | None = None


class Ready(TaskEvent, tag="task.ready"): ...


class Skip(TaskEvent, tag="task.skip"): ...


class Queue(TaskEvent, tag="task.queue"):
    core: str
    block: Amount
    lane: str
    staged: bool


class Dispatch(TaskEvent, tag="task.dispatch"):
    core: str
    block: Amount
    lane: str


class Start(TaskEvent, tag="task.start"):
    kernel: str
    block: int | None = None
    lane: str | None = None


class Observe(TaskEvent, tag="task.observe"):
    seen: rows.ObservationRow


class Wait(TaskEvent, tag="task.wait"):
    waits_for: str
    line: str | None = None
    block: int | None = None
    lane: str | None = None


class Wake(TaskEvent, tag="task.wake"):
    block: int | None = None
    lane: str | None = None


class Finish(TaskEvent, tag="task.finish"):
    kernel: str | None = None
    block: int | None = None
    lane: str | None = None


class Complete(TaskEvent, tag="task.complete"): ...


class Consume(TaskEvent, tag="task.consume"): ...


class Retire(TaskEvent, tag="task.retire"): ...


Access = HostRead | HostWrite
CallEvent = External | ScopeBegin | ScopeEnd | Submit | Access
Known = (
    (RunStart | RunEnd | Fatal | Finding | CallEvent)
    | (HostWait | Stall | Resume | MapInsert | MapRemove | HeapAlloc | Edge)
    | (LaunchSubmit | LaunchReady | LaunchBegin | LaunchEnd)
    | (Ready | Skip | Queue | Dispatch | Start | Observe | Wait | Wake | Finish)
    | (Complete | Consume | Retire)
)
