"""The one place that makes edges, and the TensorMap in which it looks tensors up.

A run tells it what retires. Told nothing, it gives the graph *as if nothing retired*, which is the
same under every schedule and is what the checker and the exporters use.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Literal

import attrs
import msgspec

from tmr_runtime.base.config import Config, Overlap
from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.calls.call import (
    INPUT,
    NO_DEP,
    OUTPUT,
    OUTPUT_EXISTING,
    Accessor,
    Argument,
    Call,
    RecordedGraph,
    Task,
)
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import (
    Region,
    Relation,
    device_layout,
    relate_as_device,
    relate_exactly,
)
from tmr_runtime.tensors.tensor import Buffer, Tensor


class Entry(msgspec.Struct, frozen=True, eq=False, gc=False):
    task: TaskId
    tensor: Tensor
    writes: bool


Entries = dict[Entry, None]
Met = list[tuple[Entry, bool]]  # each with whether the view that was looked up covers it
Purpose = Literal["read", "write", "set"]  # a task's read or a get; a task's write; a set
_Table = dict[Buffer, RegionIndex[Entries]]


class TensorMap:
    """Readers are kept apart from writers, so that a reader's lookup never walks past readers."""

    def __init__(self, overlap: Overlap) -> None:
        self._exact = overlap == "exact"
        self._relate = relate_exactly if self._exact else relate_as_device
        self._tables: tuple[_Table, _Table] = ({}, {})  # readers, writers
        self._chains: dict[Buffer, int] = {}
        self.entries = 0
        self.peak_entries = 0
        self.longest_chain = 0
        self.lookups = 0
        self.entries_visited = 0

    def overlapping(self, tensor: Tensor, purpose: Purpose, *, writers: bool) -> Met:
        """The writers or readers that meet ``tensor``."""
        buffer = tensor.buffer.twin or tensor.buffer
        index = self._tables[writers].get(buffer)
        if index is None or tensor.region.is_empty:
            return []
        if buffer.has_twins:
            return self._overlapping_any_dtype(tensor, index)
        return self._search(index, tensor, purpose)

    def insert(self, entry: Entry) -> Entries:
        """Returns all entries of the same role on the same region."""
        buffer, region = entry.tensor.buffer.twin or entry.tensor.buffer, entry.tensor.region
        table = self._tables[entry.writes]
        index = table.get(buffer)
        if index is None:
            # The device's rule can relate views that share no element, whenever their ranges meet.
            layout = functools.partial(device_layout, capacity=buffer.capacity)
            index = table[buffer] = RegionIndex(None if self._exact else layout, keeps_order=True)
        if entries := index.values.get(region):
            entries[entry] = None
            index.revised(region)
        else:
            entries = index.add(region, {entry: None})
        chain = self._chains[buffer] = self._chains.get(buffer, 0) + 1
        self.entries += 1
        if chain > self.longest_chain:
            self.longest_chain = chain
        if self.entries > self.peak_entries:
            self.peak_entries = self.entries
        return entries

    def remove(self, entry: Entry) -> bool:
        """Remove ``entry``, and say whether it was still there."""
        buffer, region = entry.tensor.buffer.twin or entry.tensor.buffer, entry.tensor.region
        table = self._tables[entry.writes]
        index = table.get(buffer)
        if index is None or entry not in (entries := index.values.get(region, {})):
            return False
        del entries[entry]
        if entries:
            index.revised(region)
        else:
            index.remove(region)
            if not index.values:
                del table[buffer]
        self.entries -= 1
        if chain := self._chains.pop(buffer) - 1:
            self._chains[buffer] = chain
        return True

    def forget(self, buffer: Buffer) -> None:
        """Drop all entries of a buffer that will never be named again."""
        self.entries -= self._chains.pop(buffer, 0)
        for table in self._tables:
            table.pop(buffer, None)

    def _search(self, index: RegionIndex[Entries], tensor: Tensor, purpose: Purpose) -> Met:
        return self._meeting(tensor, index.near(tensor.region))

    def _meeting(self, tensor: Tensor, near: list[tuple[Region, Entries]]) -> Met:
        found = []
        capacity = 0 if self._exact else tensor.buffer.capacity
        for region, entries in near:
            self.entries_visited += len(entries)
            relation = self._relate(tensor.region, region, capacity)
            if relation is not Relation.DISJOINT:
                covered = relation is Relation.COVERS
                for entry in entries:
                    found.append((entry, covered))
        return found

    def _overlapping_any_dtype(self, tensor: Tensor, index: RegionIndex[Entries]) -> Met:
        """Views in two dtypes meet if their element ranges do, which the device does not scale."""
        found, new = [], tensor.region
        for old, entries in index.values.items():
            self.entries_visited += len(entries)
            for entry in entries if new.offset < old.end and old.offset < new.end else ():
                relation = Relation.PARTIAL
                if entry.tensor.buffer is tensor.buffer:
                    relation = self._relate(new, old, tensor.buffer.capacity)
                if relation is not Relation.DISJOINT:
                    found.append((entry, relation is Relation.COVERS))
        return found


Source = Literal["explicit", "creator", "tensormap"]
Hazard = Literal["raw", "war", "waw"]


@attrs.frozen(weakref_slot=False)
class Reason:
    source: Source
    retains: bool
    argument: int | None = None  # of the successor
    hazard: Hazard | None = None
    entry: Entry | None = attrs.field(default=None, eq=False, repr=False)
    covered: bool = False


@attrs.frozen(weakref_slot=False)
class Edge:
    """``succ`` waits for ``pred``. If it ``retains``, ``pred`` cannot retire until it completes."""

    pred: TaskId
    succ: TaskId
    reasons: tuple[Reason, ...]

    @property
    def retains(self) -> bool:
        for reason in self.reasons:  # noqa: SIM110 - a generator costs more than the test
            if reason.retains:
                return True
        return False


class Wiring(msgspec.Struct):
    """What a task's lookups found, what they removed, and what the task will register."""

    task: TaskId
    edges: list[Edge]
    removed: list[Entry]
    entries: list[Entry]


@attrs.frozen(weakref_slot=False)
class Wait:
    """A task that an accessor waits for."""

    task: TaskId
    role: Literal["creator", "writer", "declared", "reader", "consumer"]
    producer: TaskId | None = None  # that a consumer retains


_NOBODY = TaskId.invalid()
_EXPLICIT = Reason("explicit", retains=True)
_EXPLICIT_WAIT = Reason("explicit", retains=False)


@functools.cache
def _creator_of(argument: int) -> Reason:
    return Reason("creator", retains=True, argument=argument)


class Dependencies:
    """Takes tasks in submit order. It never gives an edge from a task that it knows has retired."""

    def __init__(self, config: Config, tensormap: TensorMap | None = None) -> None:
        self.tensormap = tensormap or TensorMap(config.overlap)
        self._config = config
        self._graph: _OpenGraph | None = None
        self._track_readers = config.track_readers
        self._bypass = config.manual_scope == "bypass"
        self._accessors_wait = config.variant.concurrent
        self._retired = [0] * RINGS
        self._consumers: dict[TaskId, dict[TaskId, None]] = {}

    def wire(self, task: Task) -> Wiring:
        """Do a task's lookups. ``register`` must follow, once the map has room."""
        if task.scope.graph or self._graph:
            return self._wire_around_graph(task)
        return self._wire(task)

    def _wire(self, task: Task) -> Wiring:
        found: dict[TaskId, list[Reason]] = {}
        for dep in dict.fromkeys(task.deps) if task.deps else ():
            found[dep] = [_EXPLICIT]
        for dep in task.wait_deps:
            found.setdefault(dep, [_EXPLICIT_WAIT])
        wiring = Wiring(task.id, [], [], [])
        if not (task.scope.manual and self._bypass):
            for number, argument in enumerate(task.args):
                if argument.kind is not OUTPUT:
                    self._wire_argument(task, number, argument, found, wiring)
        for pred, reasons in found.items():
            if pred.local >= self._retired[pred.ring]:
                wiring.edges.append(Edge(pred, task.id, tuple(reasons)))
        return wiring

    def register(self, wiring: Wiring) -> None:
        for entry in wiring.entries:
            self.tensormap.insert(entry)
        for edge in wiring.edges:
            if edge.retains and edge.pred.local >= self._retired[edge.pred.ring]:
                self._consumers.setdefault(edge.pred, {})[edge.succ] = None

    def add(self, task: Task) -> Wiring:
        """Both steps at once, for a caller whose map never fills."""
        wiring = self.wire(task)
        self.register(wiring)
        return wiring

    def retire(self, wiring: Wiring) -> list[Entry]:
        """Forget the oldest task of a ring. Returns the entries that it still had."""
        self._retired[wiring.task.ring] += 1
        self._consumers.pop(wiring.task, None)
        for edge in wiring.edges:
            if consumers := self._consumers.get(edge.pred):
                consumers.pop(edge.succ, None)
        return list(filter(self.tensormap.remove, wiring.entries))

    def waits(self, call: Accessor) -> list[Wait]:
        """Everything that must complete before the accessor may touch its element."""
        return self.look_up(call) if self._accessors_wait else []

    def look_up(self, call: Accessor) -> list[Wait]:
        """The tasks that an accessor finds, whether or not this runtime can wait for them."""
        if call.raw:
            return []
        tensor, creator = call.tensor, call.tensor.owner_task_id
        self.tensormap.lookups += 1
        waits = [Wait(creator, "creator")] if creator.is_valid() else []
        purpose: Purpose = "set" if call.op == "set" else "read"
        for entry, _ in self.tensormap.overlapping(tensor, purpose, writers=True):
            waits.append(Wait(entry.task, "writer"))
        waits += [Wait(dep, "declared") for dep in call.deps]
        if call.op == "set":
            for producer in dict.fromkeys(wait.task for wait in waits):
                consumers = self._consumers.get(producer, ())
                waits += [Wait(consumer, "consumer", producer) for consumer in consumers]
            readers = self.tensormap.overlapping(tensor, purpose, writers=False)
            waits += [Wait(entry.task, "reader") for entry, _ in readers]
        return waits

    def forget_consumers(self, waits: Iterable[Wait]) -> None:
        """Have no later accessor wait again for the consumers among ``waits``."""
        for wait in waits:
            if wait.producer:
                self._consumers.pop(wait.producer, None)

    def _wire_around_graph(self, task: Task) -> Wiring:
        """Wire a task of a recorded graph, or the one that then stands for the whole graph."""
        graph = task.scope.graph
        if graph is None:
            assert self._graph
            wiring, self._graph = self._graph.close(task.id), None
            return wiring
        if self._graph is None or self._graph.graph is not graph:
            whole = Task("graph", task.id, task.order, graph.outside, None, (), graph.boundary)
            self._graph = _OpenGraph(graph, self._wire(whole), Dependencies(self._config))
        return self._graph.add(task)

    def _wire_argument(
        self,
        task: Task,
        number: int,
        argument: Argument,
        found: dict[TaskId, list[Reason]],
        wiring: Wiring,
    ) -> None:
        kind, tensor = argument.kind, argument.tensor
        if (owner := tensor.assigned_owner or tensor.buffer.owner) and owner != _NOBODY:
            found.setdefault(owner, []).append(_creator_of(number))
        if kind is NO_DEP or tensor.manual_dep or tensor.region.is_empty:
            return
        writes = kind is not INPUT
        if writes or (self._track_readers and not task.scope.manual):
            wiring.entries.append(Entry(task.id, tensor, writes))
        if task.scope.manual and hybrid_skips_lookup(task, argument):
            return
        tensormap = self.tensormap
        tensormap.lookups += 1
        purpose: Purpose = "write" if writes else "read"
        met = (
            [] if kind is OUTPUT_EXISTING else tensormap.overlapping(tensor, purpose, writers=True)
        )
        if writes:
            met += tensormap.overlapping(tensor, purpose, writers=False)
        for entry, covered in met:
            hazard: Hazard = "war" if not entry.writes else "waw" if writes else "raw"
            reason = Reason("tensormap", False, number, hazard, entry, covered)
            found.setdefault(entry.task, []).append(reason)
            if writes and covered:
                tensormap.remove(entry)
                wiring.removed.append(entry)


@attrs.define
class _OpenGraph:
    """A recorded graph is one task to the outside, and has a TensorMap of its own inside.

    So an inner task with no inner producer waits for all that the boundary does, and the task that
    stands for the graph waits for each inner task that has no inner consumer.
    """

    graph: RecordedGraph
    boundary: Wiring
    inner: Dependencies
    has_consumer: dict[TaskId, bool] = attrs.Factory(dict)  # for each inner task

    def add(self, task: Task) -> Wiring:
        wiring = self.inner._wire(task)
        self.inner.register(wiring)
        edges = [edge for edge in wiring.edges if edge.pred in self.has_consumer]
        self.has_consumer |= {edge.pred: True for edge in edges} | {task.id: False}
        from_outside = [Edge(edge.pred, task.id, (_EXPLICIT_WAIT,)) for edge in self.boundary.edges]
        return Wiring(task.id, edges or from_outside, [], [])

    def close(self, task: TaskId) -> Wiring:
        edges = [Edge(edge.pred, task, edge.reasons) for edge in self.boundary.edges]
        last = [inner for inner, has_consumer in self.has_consumer.items() if not has_consumer]
        edges += [Edge(inner, task, (_EXPLICIT_WAIT,)) for inner in last]
        entries = [Entry(task, entry.tensor, entry.writes) for entry in self.boundary.entries]
        return Wiring(task, edges, self.boundary.removed, entries)


def hybrid_skips_lookup(task: Task, argument: Argument) -> bool:
    """In a hybrid scope, an input whose creator is an explicit dependency is not looked up."""
    owner = argument.tensor.owner_task_id
    return argument.kind is INPUT and (owner in task.deps or owner in task.wait_deps)


def edges_of(calls: Iterable[Call], config: Config) -> Iterator[Edge]:
    """The graph of ``calls`` as if nothing retired."""
    dependencies = Dependencies(config)
    for call in calls:
        if isinstance(call, Task):
            yield from dependencies.add(call).edges
