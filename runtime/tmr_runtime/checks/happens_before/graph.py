"""The happens-before graph: what orders a run's calls, as if nothing retired.

Two things keep it near linear in size without changing what reaches what. Every call follows the
last accessor that waited, which gives program order. And map entries that pile up on one region,
as they do in a loop when nothing retires, or that a lookup finds in crowds, give one edge from a
*join*: a node that follows them all.
"""

import functools
from collections.abc import Iterator, Sequence

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import NOT_UPLOADED, Accessor, Call, Task
from tmr_runtime.checks.happens_before.joins import JoiningMap
from tmr_runtime.edges.dependencies import Dependencies, Edge, Wait
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.recording import Recording
from tmr_runtime.tensors.buffer import Buffer

Preds = list[tuple[int, ...]]

_FIRST_JOIN = 1 << 32  # as a count on ring 0, past any task's


class Graph:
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
        self._gate: tuple[int, ...] = ()
        if recording.imported_edges is None:
            self._infer(recording.calls, recording.config)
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

    def _infer(self, calls: list[Call], config: Config) -> None:
        set_later = {
            c.tensor.buffer.root for c in calls if isinstance(c, Accessor) and c.op == "set"
        }
        tensormap = JoiningMap(config, self._join, set_later, joins_crowds=not self._keep_links)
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
        self.lookups = tensormap.lookups

    def _is_sure(self, wait: Wait) -> bool:
        """A consumer that came after its producer's scope closed may be too late to pin it."""
        if wait.producer is None:
            return True
        return self.task(wait.producer).scope.encloses(self.task(wait.task).scope)

    def _add(self, call: Call, links: Sequence[Edge | Wait]) -> None:
        node = len(self.calls)
        self.calls.append(call)
        preds, untracked, pins = [*self._gate], [*self._gate], []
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
        elif links:
            self._gate = (node,)

    def _join(self, tasks: list[TaskId]) -> TaskId:
        join = TaskId(0, _FIRST_JOIN + len(self.calls))
        self.node[join] = len(self.calls)
        self.calls.append(None)
        self.preds.append(tuple(self.node[task] for task in tasks))
        self.untracked_preds.append(self.preds[-1])
        return join


def _last_users(recording: Recording) -> dict[Buffer, Call]:
    last: dict[Buffer, Call] = {}
    for call in recording.calls:
        if isinstance(call, Task):
            for argument in call.args:
                last[argument.tensor.buffer.root] = call
            if call.id in recording.observations:  # its kernel may reach other tensors too
                for unit in recording.observations[call.id].values():
                    last.update({touch.buffer: call for touch in unit.touches})
            if call.predicate:
                last[call.predicate.tensor.buffer.root] = call
        elif isinstance(call, Accessor):
            last[call.tensor.buffer.root] = call
    return last
