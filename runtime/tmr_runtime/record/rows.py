"""Calls as plain data: the rows of a program file, which a log's events carry too."""

from typing import Annotated, Any, Literal

import msgspec

from tmr_runtime.base.config import Lane
from tmr_runtime.base.errors import Gap
from tmr_runtime.calls.call import Direction
from tmr_runtime.calls.kernels import Registration
from tmr_runtime.calls.launch import Launch
from tmr_runtime.calls.scopes import MAX_BLOCKS
from tmr_runtime.record.accesses import FallbackCause, FallbackKind
from tmr_runtime.record.faults import Fault
from tmr_runtime.tensors.dtypes import in_our_case

VERSION = 1

Number = bool | int | float | str  # text for NaN, the infinities and complex numbers
Name = Annotated[str, msgspec.Meta(min_length=1)]


class _Strict(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class View(_Strict, kw_only=True):
    offset: int | None = None
    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None


class ArgumentRow(View):
    kind: str
    tensor: Name
    dtype: str | None = None
    label: str | None = None
    initial_value: Number | None = None
    manual_dep: bool = False
    atomic: bool = False
    touches: tuple[View, ...] | None = None
    unit_touches: tuple[tuple[View, ...] | None, ...] | None = None
    owner: str | None = None  # an assigned owner_task_id: a task's name, or empty for none

    def __post_init__(self) -> None:
        self.kind, self.dtype = self.kind.lower(), self.dtype and in_our_case(self.dtype)


class PredicateRow(View):
    tensor: Name
    index: tuple[int, ...]
    op: str
    value: int
    passed: bool = True
    manual_dep: bool = False


ModeName = Literal["read", "write", "atomic"]
UseName = Literal["data", "signal", "slot", "assumed", "unfollowed"]
Count = Annotated[int, msgspec.Meta(ge=0)]


class TouchRow(View):
    tensor: Name
    mode: ModeName
    line: str | None = None
    cached: bool = False
    written: bool = False
    phase: Count = 0
    use: UseName = "data"
    starts_outside: bool = False
    exchanged: int | None = None
    trace: Count = 0
    late: bool = False
    direct: bool = False
    asynchronous: bool = False
    cached_in: Count | None = None


class EscapeRow(_Strict):
    trace: Count
    where: str
    line: str | None = None
    doubtful: bool = False


class OverrunRow(_Strict):
    tensor: Name
    mode: ModeName
    first_byte: int
    last_byte: int
    line: str | None = None


class FallbackRow(_Strict):
    kind: FallbackKind
    reason: str
    line: str | None = None
    cause: FallbackCause | None = None
    tensor: str | None = None


class CellRow(_Strict):
    tensor: Name
    byte_offset: Count
    width: Literal[1, 2, 4, 8]
    epoch: Count = 0
    initial: int = 0


class DefaultReadRow(_Strict):
    tensor: str
    line: str | None = None
    cell: CellRow | None = None


class _HandoverRow(_Strict, tag_field="op", kw_only=True):
    line: str | None = None


class NotifyRow(_HandoverRow, tag="notify"):
    cell: CellRow
    value: int
    sets: bool = False
    implied: bool = False


class AwaitRow(_HandoverRow, tag="wait"):
    cell: CellRow
    comparison: Literal["==", "!=", "<", "<=", ">", ">="] | None
    value: int
    bound: Literal["none", "far", "near"] = "none"
    rejects: tuple[tuple[int, int], ...] = ()
    others: tuple[CellRow, ...] = ()
    ticket: bool = False
    deferred: bool = False


class OtherChipRow(_HandoverRow, tag="other_chip"):
    cell: CellRow


class SendRow(_HandoverRow, tag="send"):
    channel: Name


class ReceiveRow(_HandoverRow, tag="receive"):
    channel: Name
    peers: tuple[int, ...]
    count: Annotated[int, msgspec.Meta(ge=1)]
    optional: int | None = None


HandoverRow = NotifyRow | AwaitRow | OtherChipRow | SendRow | ReceiveRow


class ObservationRow(_Strict):
    unit: Count
    touches: tuple[TouchRow, ...] = ()
    overruns: tuple[OverrunRow, ...] = ()
    fallback: FallbackRow | None = None
    simulated: bool = False
    opening: HandoverRow | None = None
    goes_on: bool = False
    pending: AwaitRow | ReceiveRow | None = None
    defaults: tuple[DefaultReadRow, ...] = ()
    escapes: tuple[EscapeRow, ...] = ()
    faults: tuple[Fault, ...] = ()
    dirty: tuple[TouchRow, ...] = ()
    conditions: Count = 0


class Kernels(_Strict):
    aic: Name | None = None
    aiv0: Name | None = None
    aiv1: Name | None = None


class AliasRow(_Strict):
    group: Name
    byte_offset: Annotated[int, msgspec.Meta(ge=0, le=1 << 56)]


class BaseRow(_Strict):
    tensor: Name
    byte_offset: Annotated[int, msgspec.Meta(ge=0, le=1 << 56)]


class SourceRow(View):
    tensor: Name


class PartRow(_Strict):
    name: Name
    byte_offset: Count
    bytes: Count
    shape: tuple[int, ...]
    dtype: str


class WindowRow(_Strict):
    domain: Name
    chips: tuple[Count, ...]
    parts: tuple[PartRow, ...] = ()
    context: bool = False


class _Row(_Strict, tag_field="op", kw_only=True):
    site: str | None = None
    callers: tuple[str, ...] = ()  # the lines that led to its site, the nearest first


class Header(_Row, tag="program"):
    version: int
    name: str | None = None
    config: dict[str, Any] = {}
    note: str | None = None  # for people: an export says here that its log was incomplete
    stopped: str | None = None  # why its C++ orchestration was not followed to its end
    assumptions: tuple[str, ...] = ()  # on which its calls rest
    gaps: tuple[Gap, ...] = ()  # what made its run incomplete, beside what its rows show


class TensorRow(_Row, tag="tensor"):
    name: Name
    shape: tuple[int, ...]
    dtype: str
    alias: AliasRow | None = None
    base: BaseRow | None = None
    direction: Direction | None = None
    label: str | None = None
    chip: Count | None = None
    window: WindowRow | None = None
    source: SourceRow | None = None  # the host's memory, of which it is a launch's copy

    def __post_init__(self) -> None:
        self.dtype = in_our_case(self.dtype)


class LaunchRow(_Row, tag="launch"):
    """The rows that follow it are that launch's."""

    launch: Launch


class ScopeBeginRow(_Row, tag="scope_begin"):
    mode: str | None = None  # read as "auto"
    graph: tuple[ArgumentRow, ...] = ()  # the boundary, if this scope is a recorded graph


class ScopeEndRow(_Row, tag="scope_end"):
    mode: str | None = None


class AllocRow(_Row, tag="alloc"):
    name: Name
    args: tuple[ArgumentRow, ...]


class GraphRow(AllocRow, tag="graph"):
    pass


class DummyRow(AllocRow, tag="dummy"):
    deps: tuple[str, ...] = ()
    wait_deps: tuple[str, ...] = ()


class TaskRow(DummyRow, tag="task", kw_only=True):
    kernels: Kernels
    scalars: tuple[Number, ...] = ()
    block_num: Annotated[int, msgspec.Meta(le=MAX_BLOCKS)] = 1
    sync_start: bool = False
    early_resolve: bool = False
    predicate: PredicateRow | None = None
    observed: tuple[ObservationRow, ...] = ()
    misfits: dict[Lane, Registration] = {}  # the lanes for which their kernels are not registered


class GetRow(_Row, tag="get"):
    name: Name
    tensor: Name
    index: tuple[int, ...]
    offset: int | None = None
    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None
    manual_dep: bool = False
    deps: tuple[str, ...] = ()
    owner: str | None = None
    raw: bool = False


class SetRow(GetRow, tag="set"):
    value: Number | None = None


SubmitRow = AllocRow | GraphRow | DummyRow | TaskRow
CallRow = TensorRow | ScopeBeginRow | ScopeEndRow | SubmitRow | GetRow | SetRow
