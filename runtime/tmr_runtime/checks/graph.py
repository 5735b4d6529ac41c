"""The graph that orders a run's calls, as if nothing retired. A node is a call's position."""

from collections.abc import Iterator

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.recording import Recording
from tmr_runtime.config import builds_graph_first
from tmr_runtime.edges.dependencies import Dependencies, Edge, Wait
from tmr_runtime.ids import TaskId
from tmr_runtime.tensors.buffer import Buffer

Preds = list[tuple[int, ...]]


class Graph:
    """Every call also follows the last accessor that waited, which gives program order."""

    def __init__(self, recording: Recording) -> None:
        self.calls = recording.calls
        self.node: dict[TaskId, int] = {}
        self.preds: Preds = []
        self.untracked_preds: Preds = []  # the same graph if readers were not tracked
        self.pins: dict[int, tuple[int, ...]] = {}  # tasks that a node surely keeps from retiring
        self.last_use: dict[Buffer, int] = {}
        self.gate: tuple[int, ...] = ()
        for node, buffer in self._uses():
            self.last_use[buffer] = node
        for node, links in links_of(recording, self):
            self._add(node, links)

    def task(self, task_id: TaskId) -> Task:
        task = self.calls[self.node[task_id]]
        assert isinstance(task, Task)
        return task

    def call(self, node: int) -> Task | Accessor:
        call = self.calls[node]
        assert isinstance(call, Task | Accessor)
        return call

    def _uses(self) -> Iterator[tuple[int, Buffer]]:
        for node, call in enumerate(self.calls):
            if isinstance(call, Task):
                self.node[call.id] = node
                for argument in call.args:
                    yield node, argument.tensor.buffer
                if call.predicate:
                    yield node, call.predicate.tensor.buffer
            elif isinstance(call, Accessor):
                yield node, call.tensor.buffer

    def _add(self, node: int, links: list[Edge] | list[Wait]) -> None:
        preds, untracked, pins = [*self.gate], [*self.gate], []
        call = self.calls[node]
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
        if links and isinstance(call, Accessor):
            self.gate = (node,)


def links_of(recording: Recording, graph: Graph) -> Iterator[tuple[int, list[Edge] | list[Wait]]]:
    """Each node, with a task's edges or with the waits that an accessor can count on."""
    dependencies = Dependencies(recording.config)
    accessors_wait = not builds_graph_first(recording.config)
    for node, call in enumerate(recording.calls):
        if isinstance(call, Task) and recording.imported_edges is not None:
            yield node, recording.imported_edges.get(call.id, [])
        elif isinstance(call, Task):
            wiring = dependencies.wire(call)
            dependencies.register(wiring)
            yield node, wiring.edges
            for argument in call.args:
                if graph.last_use[argument.tensor.buffer] == node:
                    dependencies.tensormap.forget(argument.tensor.buffer)
        elif isinstance(call, Accessor) and accessors_wait:
            yield node, [wait for wait in dependencies.waits(call) if _is_sure(wait, graph)]
        else:
            yield node, []


def _is_sure(wait: Wait, graph: Graph) -> bool:
    """A consumer submitted after its producer's scope closed may have come too late to pin it."""
    if wait.producer is None:
        return True
    return graph.task(wait.producer).scope.encloses(graph.task(wait.task).scope)
