"""The nodes of the happens-before graph: a run's calls as if nothing retired, and units' phases.

Two things keep it near linear in size without changing what reaches what. Every call follows the
last accessor that waited, which gives program order. And map entries that pile up on one region,
as they do in a loop when nothing retires, or that a lookup finds in crowds, give one edge from a
*join*: a node that follows them all. Each of several launches begins and ends with one.

Its nodes are numbered on from those of the calls. To a phase, the node of its own task stands for
the moment before any of the task's units begins.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import NOT_UPLOADED, Accessor, Call, Task, by_launch
from tmr_runtime.calls.launch import Launch
from tmr_runtime.dispatch.handovers import Await, Notify, Receive, Send
from tmr_runtime.edges.dependencies import (
    Dependencies,
    Edge,
    Entries,
    Entry,
    Met,
    Purpose,
    TensorMap,
    Wait,
)
from tmr_runtime.order.ancestors import Ordering, Preds
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.recording import Recording
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.tensor import Buffer, Tensor

_FIRST_JOIN = 1 << 32  # as a count on ring 0, past any task's


class CallGraph:
    """A node is an index into each of the lists below. Its predecessors all come before it."""

    def __init__(self, recording: Recording, *, keep_links: bool = False) -> None:
        self.recording = recording
        self.calls: list[Call | None] = []  # None for a join
        self.preds: Preds = []
        self.untracked_preds: Preds = []  # the same graph if readers were not tracked
        self.links: dict[int, Sequence[Edge | Wait]] = {}
        self.node: dict[TaskId, int] = {}
        self.pins: dict[int, tuple[int, ...]] = {}  # tasks that a node surely keeps from retiring
        self.last_user = _last_users(recording)
        self.lookups = 0  # in the TensorMap
        self._keep_links = keep_links
        self._accessors: dict[Accessor, int] = {}
        self.begins: dict[int, int] = {}  # these two by launch, if there are several
        self.ends: dict[int, int] = {}
        self._gate: tuple[int, ...] = ()  # what the next call must follow
        self._is_one_launch = len(recording.launches) == 1
        if recording.imported_edges is None:
            self._add_launches()
        else:
            for call in recording.calls:
                assert isinstance(call, Task)
                self._add(call, recording.imported_edges[call.id])

    def task(self, task_id: TaskId) -> Task:
        task = self.calls[self.node[task_id]]
        assert isinstance(task, Task)
        return task

    def call(self, node: int) -> Task | Accessor:
        call = self.calls[node]
        assert isinstance(call, Task | Accessor)
        return call

    def node_of(self, call: Task | Accessor) -> int:
        return self.node[call.id] if isinstance(call, Task) else self._accessors[call]

    @functools.cached_property
    def ordering(self) -> Ordering:
        return Ordering(self.preds)

    def precedes_the_rest(self, call: Task | Accessor) -> bool:
        """Whether every later node follows it, although there may be no edges that say so."""
        return self._is_one_launch and isinstance(call, Accessor)

    def is_before(self, earlier: int, later: int) -> bool:
        """Whether one call has ended before another begins."""
        if earlier < later and self.precedes_the_rest(self.call(earlier)):
            return True
        return self.ordering.is_before(earlier, later)

    def steps(self) -> Iterator[tuple[int, Task | Accessor]]:
        """The tasks and accessors, with their nodes."""
        return (
            (n, call) for n, call in enumerate(self.calls) if isinstance(call, (Task, Accessor))
        )

    @functools.cached_property
    def output_accesses(self) -> dict[Buffer, list[tuple[int, Access]]]:
        """Every access to each runtime output and each OUT argument, with its node."""
        found: dict[Buffer, list[tuple[int, Access]]] = {}
        passed_out = set(self.recording.arguments_passed(*NOT_UPLOADED))
        for node, call in self.steps():
            for access in self.recording.accesses(call):
                if access.buffer.owner or access.buffer in passed_out:
                    found.setdefault(access.buffer, []).append((node, access))
        return found

    def _add_launches(self) -> None:
        recording = self.recording
        if self._is_one_launch:
            return self._infer(recording.calls)
        calls, earlier_runs = by_launch(recording.calls), list[int]()
        for _, launches in itertools.groupby(recording.launches, lambda launch: launch.run):
            ends = [self._add_launch(each, calls[each.number], earlier_runs) for each in launches]
            earlier_runs = [self._after_all(ends)]
        return None

    def _add_launch(self, launch: Launch, calls: list[Call], earlier_runs: list[int]) -> int:
        """Returns the node of its end."""
        begin = self._after_all([*earlier_runs, *(self.ends[other] for other in launch.after)])
        self.begins[launch.number], self._gate = begin, (begin,)
        self._infer(calls)
        followed = {pred for preds in self.preds[begin + 1 :] for pred in preds}
        last = [node for node in range(begin, len(self.calls)) if node not in followed]
        self.ends[launch.number] = self._after_all(last)
        return self.ends[launch.number]

    def _infer(self, calls: list[Call]) -> None:
        set_later = {
            c.tensor.buffer.root for c in calls if isinstance(c, Accessor) and c.op == "set"
        }
        config = self.recording.config
        tensormap = JoiningMap(config, self._join, set_later)
        dependencies = Dependencies(config, tensormap)
        for call in calls:
            if isinstance(call, Task):
                wiring = dependencies.wire(call)
                self._add(call, wiring.edges)
                dependencies.register(wiring)
                for argument in call.args:
                    if self.last_user[argument.tensor.buffer.root] is call:
                        tensormap.forget(argument.tensor.buffer)
            elif isinstance(call, Accessor):
                waits = dependencies.waits(call)
                self._add(call, [wait for wait in waits if self._is_sure(wait)])
                dependencies.forget_consumers(waits)  # all that follows is now after them
            else:
                self._add(call, ())
        self.lookups += tensormap.lookups

    def _is_sure(self, wait: Wait) -> bool:
        """A consumer that came after its producer's scope closed may be too late to pin it."""
        if wait.producer is None:
            return True
        return self.task(wait.producer).scope.encloses(self.task(wait.task).scope)

    def _add(self, call: Call, links: Sequence[Edge | Wait]) -> None:
        gate, node = self._gate, len(self.calls)
        self.calls.append(call)
        preds, untracked, pins = [*gate], [*gate], []
        for link in links:
            if isinstance(link, Wait):
                pred, by_reader = self.node[link.task], link.role == "reader"
            else:
                pred, by_reader = self.node[link.pred], True
                for reason in link.reasons:
                    by_reader = by_reader and reason.hazard == "war"
                if link.retains and self.task(link.pred).scope.encloses(self.call(node).scope):
                    pins.append(pred)
            preds.append(pred)
            if not by_reader:
                untracked.append(pred)
        self.preds.append(tuple(preds))
        self.untracked_preds.append(self.preds[-1] if preds == untracked else tuple(untracked))
        if pins:
            self.pins[node] = tuple(pins)
        if self._keep_links:
            self.links[node] = links
        if isinstance(call, Task):
            self.node[call.id] = node
        elif isinstance(call, Accessor):
            self._accessors[call] = node
            if links or not self._is_one_launch:
                self._gate = (node,)

    def _join(self, tasks: list[TaskId]) -> TaskId:
        join = TaskId(0, _FIRST_JOIN + len(self.calls))
        self.node[join] = self._after_all([self.node[task] for task in tasks])
        return join

    def _after_all(self, nodes: list[int]) -> int:
        self.calls.append(None)
        self.preds.append(tuple(nodes))
        self.untracked_preds.append(self.preds[-1])
        return len(self.calls) - 1


def _last_users(recording: Recording) -> dict[Buffer, Call]:
    last: dict[Buffer, Call] = {}
    for call in recording.calls:
        if isinstance(call, Task):
            for argument in call.args:
                last[argument.tensor.buffer.root] = call
            if call.id in recording.observations:  # its kernel may reach other tensors too
                for unit in recording.observations[call.id].values():
                    last.update({access.buffer: call for access in unit.accesses})
            if call.predicate:
                last[call.predicate.tensor.buffer.root] = call
        elif isinstance(call, Accessor):
            last[call.tensor.buffer.root] = call
    return last


JOIN_AT = 16


class JoiningMap(TensorMap):
    """A TensorMap from which nothing retires, and that gives a join where it would find many.

    A set needs each writer by name, to find its consumers, so ``set_later`` keep theirs.
    """

    def __init__(
        self, config: Config, join: Callable[[list[TaskId]], TaskId], set_later: set[Buffer]
    ) -> None:
        super().__init__(config.overlap)
        self._join, self._set_later = join, set_later

    def insert(self, entry: Entry) -> Entries:
        """Entries on one region are found and removed together, so one can replace them all."""
        alike, buffer = super().insert(entry), entry.tensor.buffer
        if len(alike) < JOIN_AT or (entry.writes and buffer.root in self._set_later):
            return alike
        members = list(alike)
        for member in members:
            self.remove(member)
        join = self._join([member.task for member in members])
        return super().insert(Entry(join, entry.tensor, entry.writes))

    def _search(self, index: RegionIndex[Entries], tensor: Tensor, purpose: Purpose) -> Met:
        if not index.is_crowded or purpose == "set":
            return self._meeting(tensor, index.near(tensor.region))

        def tasks_of(region: Region) -> list[TaskId]:
            return [entry.task for entry in index.values[region]]

        def joined(parts: list[list[TaskId]]) -> list[TaskId]:
            return [self._join([task for part in parts for task in part])]

        # A write removes the entries that it covers, so it needs those one by one.
        singles, bundles = index.bundled(tensor.region, splits_covered=purpose == "write")
        found = self._meeting(tensor, singles)
        for bundle in bundles:
            (join,) = bundle.summary(tasks_of, joined)
            writes = next(iter(index.values[next(bundle.regions())])).writes
            found.append((Entry(join, tensor, writes), False))
        return found


Unit = tuple[TaskId, int]


class Phases:
    """A node is a phase, a send, or a *meeting*, which follows one send of each of several peers.

    Nodes are numbered in an order in which they could have happened, within each task.
    """

    def __init__(self, graph: CallGraph) -> None:
        self._graph = graph
        self.preds: dict[int, list[int]] = {}  # the first is the unit's own node before it
        self.owner: dict[int, tuple[Task, int, int]] = {}  # a task, a unit and a phase
        self.of_unit: dict[Unit, list[int]] = {}  # its phases
        self.of_task: dict[TaskId, list[int]] = {}  # all its nodes
        self.on_cells: list[tuple[int, Notify | Await]] = []
        self._sends: dict[tuple[Unit, str], list[int]] = {}
        self._meetings: dict[tuple[object, ...], int] = {}
        self.tasks = {made.task.id: made.task for made in graph.recording.handovers}
        for task in self.tasks.values():
            for unit in graph.recording.parts[task.id]:
                self.of_unit[task.id, unit] = [self._add([graph.node[task.id]], task, unit, 0)]
        for task, unit, handover in graph.recording.handovers:
            own = self.of_unit[task.id, unit]
            before = own[-1]
            if isinstance(handover, Receive):
                preds = [before, self._meeting(task, handover)]
            elif isinstance(handover, Send | Notify):
                # A node of its own, so that what waits for it does not follow the next phase.
                preds = [before := self._add([before], task, unit, len(own) - 1)]
            else:
                preds = [before]
            own.append(self._add(preds, task, unit, len(own)))
            if isinstance(handover, Send):
                self._sends.setdefault(((task.id, unit), handover.channel), []).append(before)
            elif isinstance(handover, Notify):
                self.on_cells.append((before, handover))
            elif isinstance(handover, Await):
                self.on_cells.append((own[-1], handover))

    def _add(self, preds: list[int], task: Task, unit: int, phase: int) -> int:
        node = len(self._graph.calls) + len(self.preds)
        self.preds[node], self.owner[node] = preds, (task, unit, phase)
        self.of_task.setdefault(task.id, []).append(node)
        return node

    def _meeting(self, task: Task, wait: Receive) -> int:
        key = task.id, wait.channel, wait.peers, wait.count
        if key not in self._meetings:
            sends = []
            for peer in wait.peers:
                made = self._sends.get(((task.id, peer), wait.channel), [])
                ending = self.of_unit.get((task.id, peer), [])[-1:]
                sends += made[wait.count - 1 : wait.count] or ending
            self._meetings[key] = sends[0] if len(sends) == 1 else self._add(sends, task, -1, 0)
        return self._meetings[key]
