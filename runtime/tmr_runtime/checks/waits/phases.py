"""The graph of phases: what the run's channels and each unit's own order say of its hand-overs.

Its nodes are numbered on from those of the happens-before graph, in which a task now stands for
the moment before any of its units begins.
"""

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.happens_before.graph import Graph
from tmr_runtime.dispatch.handovers import Await, Notify, Receive, Send

Unit = tuple[TaskId, int]


class Phases:
    """A node is a phase, a send, or a *meeting*, which follows one send of each of several peers.

    Nodes are numbered in an order in which they could have happened, within each task.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.preds: dict[int, list[int]] = {}  # the first is the unit's own node before it
        self.owner: dict[int, tuple[Task, int, int]] = {}  # a task, a unit and a phase
        self.of_unit: dict[Unit, list[int]] = {}  # its phases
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
