"""What signals order, across all tasks: the events before and after each node of a run."""

import graphlib
import itertools

from tmr_runtime.calls.call import INPUT, Accessor
from tmr_runtime.checks.happens_before.graph import Graph
from tmr_runtime.checks.waits.needs import Notifies, middle
from tmr_runtime.checks.waits.phases import Phases
from tmr_runtime.dispatch.handovers import Await, Bound, Cell, Notify
from tmr_runtime.regions.overlap import overlaps


class SignalOrder:
    """``needs.py`` explains the method. Only cells that some unit waited for take part.

    Attributes:
        before, after: by node, the events that surely come no later, and no sooner.
        needed: by the node that a wait opens, the nodes of the notifies that it needs.
        doubtful: the waits that more than one choice of notifies could end.
    """

    def __init__(self, graph: Graph, phases: Phases) -> None:
        waited = {made.cell for _, made in phases.on_cells if isinstance(made, Await)}
        chosen = [(node, made) for node, made in phases.on_cells if made.cell in waited]
        self.nodes, self.events = [node for node, _ in chosen], [made for _, made in chosen]
        self._event_at = {node: event for event, node in enumerate(self.nodes)}
        self._notifies = {cell: Notifies(cell, self.events) for cell in waited}
        self._supposed: dict[int, int] = {}  # by wait, the notifies that it may yet need
        for event, made in enumerate(self.events):
            if isinstance(made, Notify):
                self._notifies[made.cell].add(event, made)
            else:
                self._supposed[event] = self._notifies[made.cell].all if is_sure(made) else 0
        self._preds = _all_preds(graph, phases)
        self._order = _sorted(self._preds, self.nodes)
        self.needed: dict[int, list[int]] = {}
        self.doubtful = 0
        self._unseen = _unseen_senders(graph, waited)
        self._earlier, self._later = [0] * len(self.events), [0] * len(self.events)
        self._spread(drops=False)
        while self._spread(drops=True):
            pass

    def notify_for(self, wait: int, among: int) -> Notify | None:
        """The first of some events that is sent to a wait, unless senders were not all seen."""
        made = self.events[wait]
        assert isinstance(made, Await)
        found = among & self._notifies[made.cell].all
        if not found or self._has_unseen_sender(wait, made.cell):
            return None
        notify = self.events[(found & -found).bit_length() - 1]
        return notify if isinstance(notify, Notify) else None

    def _spread(self, *, drops: bool) -> bool:
        """Work out ``before`` and ``after``. Returns whether any wait dropped a notify.

        A wait is judged on the way, so that the next gains by it. ``_later`` is then a round old,
        and so has too much, which can only put a drop off until the next round.
        """
        self.before = before = [0] * len(self._preds)
        supposed, self.doubtful = self._supposed.copy(), 0
        for node in self._order:
            events = _union(before, self._preds[node])
            if (event := self._event_at.get(node)) is not None:
                if drops and event in supposed:
                    self._judge(event, events)
                news, self.needed[node] = self._supposed.get(event, 0) & ~events, []
                while news:  # most of them come before the latest one anyway
                    self.needed[node].append(self.nodes[news.bit_length() - 1])
                    events |= before[self.needed[node][-1]]
                    news &= ~events
                self._earlier[event] = events
                events |= 1 << event
            before[node] = events
        self._spread_back()
        self._around_unseen = {
            cell: [before[node] | self.after[node] for node in nodes]
            for cell, nodes in self._unseen.items()
        }
        return supposed != self._supposed

    def _spread_back(self) -> None:
        self.after = after = [0] * len(self._preds)
        for node in reversed(self._order):
            if (event := self._event_at.get(node)) is not None:
                self._later[event] = after[node] = after[node] | 1 << event
            if events := after[node]:
                for pred in itertools.chain(self._preds[node], self.needed.get(node, ())):
                    after[pred] = after[pred] | events if after[pred] else events

    def _judge(self, event: int, sure: int) -> None:
        """Drop the notifies that a wait can do without. ``sure`` comes before it anyway."""
        wait, earlier, later = self.events[event], self._earlier, self._later
        assert isinstance(wait, Await)
        if not is_sure(wait) or self._has_unseen_sender(event, wait.cell):
            self._supposed[event] &= sure
            self.doubtful |= 1 << event
            return
        notifies = self._notifies[wait.cell]
        live = notifies.all & ~notifies.overwritten(sure, earlier)
        undecided, kept = self._supposed[event] & ~sure, sure
        while undecided:  # each answer settles all on one side of it, so this bisects a stream
            notify = middle(undecided)
            if notifies.can_end(wait, sure, live & (sure | ~later[notify]), later):
                undecided &= ~later[notify]
            else:
                kept |= earlier[notify] | 1 << notify
                undecided &= ~kept
        self._supposed[event] &= kept
        if not notifies.can_end(wait, sure, live & kept, later):
            self.doubtful |= 1 << event

    def _has_unseen_sender(self, event: int, cell: Cell) -> bool:
        """Whether a task that fell back, and is not ordered with the wait, may write its cell."""
        return any(not around >> event & 1 for around in self._around_unseen[cell])


def is_sure(wait: Await) -> bool:
    """Whether only its own test, of its own cell, can end it."""
    return wait.comparison is not None and wait.bound is not Bound.NEAR


def _union(events: list[int], nodes: list[int]) -> int:
    union = 0
    for node in nodes:
        union = union | events[node] if union else events[node]  # share the int if we can
    return union


def _all_preds(graph: Graph, phases: Phases) -> list[list[int]]:
    """Both graphs as one. What follows a task follows the last phase of each of its units."""
    ends: dict[int, list[int]] = {}
    for (task, _), nodes in phases.of_unit.items():
        ends.setdefault(graph.node[task], []).append(nodes[-1])
    preds, accessor = [], list[int]()
    for node, own in enumerate(graph.preds):
        preds.append([*accessor, *(end for pred in own for end in ends.get(pred, [pred]))])
        if isinstance(graph.calls[node], Accessor):
            accessor = [node]
    return [*preds, *phases.preds.values()]


def _sorted(preds: list[list[int]], events: list[int]) -> list[int]:
    """With the events in the run's order, so that each notify comes before what may need it."""
    sorter = graphlib.TopologicalSorter(dict(enumerate(preds)))
    for earlier, later in itertools.pairwise(events):
        sorter.add(later, earlier)
    return list(sorter.static_order())


def _unseen_senders(graph: Graph, cells: set[Cell]) -> dict[Cell, list[int]]:
    """For each cell, the tasks that fell back and have it in a writable view."""
    recording, senders = graph.recording, {cell: list[int]() for cell in cells}
    by_buffer: dict[object, list[Cell]] = {}
    for cell in cells:
        by_buffer.setdefault(cell.buffer, []).append(cell)
    for task_id, units in recording.observations.items():
        task = graph.task(task_id)
        for argument in task.args if any(unit.fallback for unit in units.values()) else ():
            buffer, view = argument.tensor.buffer.in_base(argument.tensor.region)
            for cell in by_buffer.get(buffer, ()) if argument.kind is not INPUT else ():
                senders[cell] += [graph.node[task_id]] * overlaps(view, cell.region)
    return senders
