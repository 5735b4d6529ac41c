"""Calls: one frozen record for each thing that an orchestration does.

The same record is the message to the scheduler, the checker's input, the log's payload and the
row of a program file.
"""

import collections
import enum
import operator
from collections.abc import Callable, Iterable
from typing import Any, Literal

import attrs
import msgspec

from tmr_runtime.base.config import Lane
from tmr_runtime.base.ids import TaskId, launch_prefix
from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import at, on_chip
from tmr_runtime.calls.kernels import Kernel
from tmr_runtime.regions.region import Dims, Region, span
from tmr_runtime.tensors.dtypes import Array, Scalar
from tmr_runtime.tensors.tensor import Tensor

Op = Literal["task", "alloc", "dummy", "graph"]
# How the host copies an argument: "out" is never uploaded, and "in" is never copied back.
# A "partial" one is an OUT of which the host may use only a part.
Direction = Literal["in", "out", "inout", "partial"]
NOT_UPLOADED: tuple[Direction, ...] = "out", "partial"
Regions = tuple[Region, ...]

COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class ScopeMode(enum.StrEnum):
    AUTO = "auto"
    MANUAL = "manual"


class Kind(enum.StrEnum):
    """How a task uses a tensor."""

    INPUT = "input"
    INOUT = "inout"
    OUTPUT_EXISTING = "output_existing"
    OUTPUT = "output"
    NO_DEP = "no_dep"


# For the hottest loops: on Python 3.11, looking a member up costs more than the test it is for.
INPUT, _, OUTPUT_EXISTING, OUTPUT, NO_DEP = Kind


@attrs.frozen(eq=False, weakref_slot=False)
class Scope:
    path: tuple[int, ...]  # the numbers of the scopes around it, root first, then its own
    ring: int
    first_local: int  # how many tasks its ring had been given when it opened
    manual: bool
    site: Site | None
    graph: "RecordedGraph | None" = None  # the recorded graph that it is, or is inside
    launch: int = 0
    chip: int | None = None  # unless its launch is all of the program

    @property
    def number(self) -> int:
        return self.path[-1]

    @property
    def depth(self) -> int:
        return len(self.path) - 1

    def encloses(self, other: "Scope") -> bool:
        """Whether this scope is open for as long as ``other`` is."""
        return self is other or other.path[: len(self.path)] == self.path

    def __str__(self) -> str:
        if not self.depth:
            return "the root scope"
        kind = "manual scope" if self.manual else "scope"
        return f"the {kind} opened{at(self.site)}" if self.site else f"{kind} number {self.number}"


# Records that every submit makes are Structs, which are built in C at a fraction of the cost.
class Argument(msgspec.Struct, frozen=True, gc=False):
    kind: Kind
    tensor: Tensor
    initial_value: Scalar | None = None
    atomic: bool = False
    touches: Regions | None = None  # the footprint of the whole task; None for all of the view
    unit_touches: tuple[Regions | None, ...] | None = None  # the same, for each block and lane

    def footprint_of(self, unit: int) -> Regions | None:
        """The unit's own, or else the task's."""
        own = self.unit_touches[unit] if self.unit_touches else None
        return self.touches if own is None else own


@attrs.frozen(eq=False)
class RecordedGraph:
    """A recorded graph. Its calls are a scope, followed by one task that stands for all of them."""

    boundary: tuple[Argument, ...]
    outside: Scope  # the scope in which it was submitted
    site: Site | None

    def __str__(self) -> str:
        return f"the graph submitted{at(self.site)}"


@attrs.frozen
class Predicate:
    tensor: Tensor
    index: Dims
    op: str
    value: int
    passed: bool = True  # the answer where there is no data to ask
    assumed: bool = False  # nobody computed the operand, so ``passed`` is the answer

    @property
    def region(self) -> Region:
        return span(self.tensor.region.element(self.index), 1)

    def is_true_of(self, element: Array) -> bool:
        """The device sign-extends the element, whatever its dtype."""
        return COMPARISONS[self.op](element.view(f"i{element.itemsize}").item(), self.value)


class Task(msgspec.Struct, frozen=True, eq=False):
    """A submit. It runs as *units*: one for each block on each lane, numbered block by block."""

    op: Op
    id: TaskId
    order: int  # how many tasks its launch had submitted
    scope: Scope
    site: Site | None
    lanes: tuple[tuple[Lane, Kernel], ...]
    args: tuple[Argument, ...]
    scalars: tuple[Any, ...] = ()
    deps: tuple[TaskId, ...] = ()
    wait_deps: tuple[TaskId, ...] = ()
    block_num: int = 1
    sync_start: bool = False
    early_resolve: bool = False
    predicate: Predicate | None = None
    label: str | None = None
    words: tuple[int, ...] = ()  # from C++: the scalars' own bits
    outputs: tuple[Argument, ...] = ()  # set below: the new ones among its arguments

    def __post_init__(self) -> None:
        outputs = tuple([argument for argument in self.args if argument.kind is OUTPUT])
        msgspec.structs.force_setattr(self, "outputs", outputs)

    @property
    def name(self) -> str:
        return self.label or str(self.id)

    @property
    def kernel(self) -> str:
        if len(self.lanes) == 1:
            return self.lanes[0][1].name
        return "+".join(dict.fromkeys(kernel.name for _, kernel in self.lanes)) or self.op

    @property
    def units(self) -> int:
        return self.block_num * len(self.lanes)

    def unit(self, number: int) -> tuple[int, Lane, Kernel]:
        """The block, lane and kernel of a unit."""
        block, place = divmod(number, len(self.lanes))
        return block, *self.lanes[place]

    def describe_unit(self, number: int) -> str:
        block, lane, _ = self.unit(number)
        return f"block {block}" + (f" on {lane}" if len(self.lanes) > 1 else "")

    def __str__(self) -> str:
        name = self.name + on_chip(self.scope.chip)
        return name if self.name == self.kernel else f"{self.kernel} ({name})"


def is_async(task: Task) -> bool:
    return any(kernel.is_async for _, kernel in task.lanes)


@attrs.frozen(eq=False, weakref_slot=False)
class Accessor:
    """A ``get_tensor_data`` or ``set_tensor_data``, or the same through a raw pointer."""

    op: Literal["get", "set"]
    order: int  # how many accessors its launch had made
    scope: Scope
    site: Site | None
    tensor: Tensor
    index: Dims
    deps: tuple[TaskId, ...] = ()
    value: Any = None  # what a set writes
    label: str | None = None
    raw: bool = False  # it touches all of ``tensor``, and waits for nothing

    @property
    def name(self) -> str:
        return self.label or f"{launch_prefix(self.scope.launch)}h{self.order}"

    @property
    def kernel(self) -> str:
        return "raw pointer" if self.raw else f"{self.op}_tensor_data"

    @property
    def region(self) -> Region:
        """The elements that it touches."""
        return self.tensor.region if self.raw else span(self.tensor.region.element(self.index), 1)

    def __str__(self) -> str:
        return f"{self.kernel} ({self.name}{on_chip(self.scope.chip)})"


@attrs.frozen(eq=False)
class External:
    """A buffer that no task made enters the run, such as an array of the caller's."""

    tensor: Tensor
    direction: Direction | None = None  # where its target says
    launch: int | None = 0  # or None for memory that outlasts launches
    source: Tensor | None = None  # the host's memory, of which it is its launch's private copy


@attrs.frozen(eq=False, weakref_slot=False)
class ScopeBegin:
    scope: Scope


@attrs.frozen(eq=False, weakref_slot=False)
class ScopeEnd:
    scope: Scope


Call = Task | Accessor | External | ScopeBegin | ScopeEnd


def launch_of(call: Call) -> int | None:
    return call.launch if isinstance(call, External) else call.scope.launch


def by_launch(calls: Iterable[Call]) -> dict[int | None, list[Call]]:
    """A launch that has none gives an empty list."""
    found = collections.defaultdict[int | None, list[Call]](list)
    for call in calls:
        found[launch_of(call)].append(call)
    return found
