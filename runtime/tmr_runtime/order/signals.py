"""What signals order, across all tasks: the events before and after each node of a run.

Only those order anything. One that merely came first in this run might come later in another.

A notify that is missing takes with it all that needs it, so the answer for one wait depends on the
answers for the others. We begin by supposing that each wait needs every notify that came before it
in the run, and drop each that it can do without, until nothing more can be dropped. What is left
holds under every schedule: at the first moment that one was broken, all the others would still
hold, and then the wait could not pass.

An *event* is a notify or a wait, and a set of events is the bits of an int, in the run's order.
"""

import collections
import functools
import graphlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tmr_runtime.calls.call import INPUT, Accessor
from tmr_runtime.dispatch.handovers import Await, Bound, Cell, Notify
from tmr_runtime.dispatch.senders import reaches_windows
from tmr_runtime.order.calls import CallGraph, Phases
from tmr_runtime.regions.region import overlaps

_MOST_SUMS = 256  # beyond that, any value from the least sum to the greatest is taken to be one


class Notifies:
    """Those of one epoch of a cell, and the values that some of them can give it."""

    def __init__(self, cell: Cell, events: Sequence[Notify | Await]) -> None:
        self._initial, self._events = cell.initial, events
        self.all = self._sets = 0
        self._adds = collections.defaultdict[int, int](int)  # by amount

    def add(self, event: int, notify: Notify) -> None:
        self.all |= 1 << event
        if notify.is_set:
            self._sets |= 1 << event
        else:
            self._adds[notify.value] |= 1 << event

    def twins(self, later: Sequence[int]) -> dict[int, int]:
        """For each, those whose absence leaves the cell the same possible values as its own."""
        groups = collections.defaultdict[object, list[int]](list)
        for event in members(self.all):
            likeness = self._events[event].value, later[event] & self.all & ~(1 << event)
            groups[event if self._sets else likeness].append(event)
        together = ((group, sum(1 << event for event in group)) for group in groups.values())
        return {event: events for group, events in together for event in group}

    def overwritten(self, before: int, earlier: Sequence[int]) -> int:
        """The events that surely came before some set in ``before``."""
        dead, sets = 0, self._sets & before
        while sets:
            last = sets.bit_length() - 1
            dead |= earlier[last]
            sets &= ~(dead | 1 << last)
        return dead

    def can_end(self, wait: Await, before: int, live: int, later: Sequence[int]) -> bool:
        """Whether ``wait`` might pass, given all of ``before`` and any others of ``live``."""
        if not self._sets & before and self._reaches(wait, self._initial, before & live, live):
            return True
        return any(
            self._reaches(wait, self._events[start].value, before & later[start], live)
            for start in members(self._sets & live)
        )

    def final_values(
        self, made: int, earlier: Sequence[int], later: Sequence[int]
    ) -> Iterator[int]:
        """What the cell can hold once just the notifies ``made`` have been, in some order."""
        last_sets = self._sets & made & ~self.overwritten(made, earlier)
        starts = [(self._events[last].value, made & later[last]) for last in members(last_sets)]
        for value, after in starts or [(self._initial, made)]:
            yield value + sum(n * (adds & after).bit_count() for n, adds in self._adds.items())

    def _reaches(self, wait: Await, start: int, sure: int, live: int) -> bool:
        low = high = start
        choices = []
        for amount, adds in self._adds.items():
            fewest, most = sorted([(adds & sure).bit_count(), (adds & live).bit_count()])
            low += min(amount * fewest, amount * most)
            high += max(amount * fewest, amount * most)
            choices.append((amount, range(fewest, most + 1)))
        if not wait.passes_within(low, high):
            return False
        has_gaps = wait.rejects or wait.comparison == "=="  # or else one of the ends passes
        if not has_gaps or math.prod(len(counts) for _, counts in choices) > _MOST_SUMS:
            return True
        totals = ([amount * count for count in counts] for amount, counts in choices)
        return any(wait.passes(start + sum(each)) for each in itertools.product(*totals))


def middle(events: int) -> int:
    """One that is about half-way from the first to the last."""
    half = ((events & -events).bit_length() + events.bit_length()) // 2
    return (events & (1 << half) - 1).bit_length() - 1


def members(events: int) -> Iterator[int]:
    """The latest first."""
    while events:
        last = events.bit_length() - 1
        yield last
        events ^= 1 << last


class Needs(NamedTuple):
    """By node. The two differ only for a task that hands over, whose node stands for its start."""

    to_reach: list[int]
    to_end: list[int]


class SignalOrder:
    """Only cells that some unit waited for take part.

    Attributes:
        before, after: by node, the events that surely come no later, and no sooner.
        needed: by the node that a wait opens, the nodes of the notifies that it needs.
        doubtful: the waits that more than one choice of notifies could end.
    """

    def __init__(self, graph: CallGraph, phases: Phases) -> None:
        waited = {made.cell for _, made in phases.on_cells if isinstance(made, Await)}
        polled = {c.place for _, m in phases.on_cells if isinstance(m, Await) for c in m.others}
        waited |= {made.cell for _, made in phases.on_cells if made.cell.place in polled}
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
        self._ends = _ends_of_tasks(graph, phases)
        self._preds = _all_preds(graph, phases, self._ends)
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

    def needs(self, ranks: Mapping[int, int]) -> Needs:
        """For each node, the highest of the ``ranks`` of the nodes that it cannot do without.

        A wait that several notifies could end takes those of the lowest ranks, among the ones that
        came before it in the run. One whose test is not known is taken to need all of those.
        """
        needs = [ranks.get(node, 0) for node in range(len(self._preds))]
        so_far = 0  # the highest need of the notifies that the run has made
        of_notifies: dict[int, int] = {}  # by each list in ``needed``
        for node in self._order:
            if (needed := self.needed.get(node)) and id(needed) not in of_notifies:
                of_notifies[id(needed)] = max(needs[notify] for notify in needed)
            own = (needs[pred] for pred in self._preds[node])
            needs[node] = max([needs[node], of_notifies.get(id(needed), 0), *own])
            if (event := self._event_at.get(node)) is None:
                continue
            if isinstance(wait := self.events[event], Await) and not is_sure(wait):
                needs[node] = max(needs[node], so_far)
            elif isinstance(wait, Await) and self.doubtful >> event & 1:
                needs[node] = max(needs[node], self._cheapest_end(event, wait, needs))
            elif isinstance(wait, Notify):
                so_far = max(so_far, needs[node])
        to_end = needs.copy()
        for task, ends in self._ends.items():
            to_end[task] = max(needs[end] for end in ends)
        return Needs(needs, to_end)

    def passed_by(self, event: int) -> tuple[int, int] | None:
        """A value that a wait rejects, and that its cell keeps if the wait looks only when all else
        has been done; and the notifies that lead to that value."""
        wait = self.events[event]
        assert isinstance(wait, Await)
        if not is_sure(wait) or wait.is_ticket or self._has_unseen_sender(event, wait.cell):
            return None
        notifies = self._notifies[wait.cell]
        free = notifies.all & ~self._later[event]
        values = notifies.final_values(free, self._earlier, self._later)
        # A loop that only one of all the values that were tried could end is taken to need that.
        is_exact = wait.comparison == "=="
        misses = (v for v in values if (v != wait.value if is_exact else not wait.passes(v)))
        value = next(misses, None)
        return None if value is None or not free else (value, free)

    def _cheapest_end(self, event: int, wait: Await, needs: list[int]) -> int:
        notifies, sure = self._notifies[wait.cell], self._earlier[event]
        choices = members(notifies.all & ~sure & (1 << event) - 1)
        live, need = notifies.all & sure & ~notifies.overwritten(sure, self._earlier), 0
        for choice in sorted(choices, key=lambda notify: needs[self.nodes[notify]]):
            if notifies.can_end(wait, sure, live, self._later):
                break
            live, need = live | 1 << choice, needs[self.nodes[choice]]
        return need

    def _spread(self, *, drops: bool) -> bool:
        """Work out ``before`` and ``after``. Returns whether any wait dropped a notify.

        A wait is judged on the way, so that the next gains by it. ``_later`` is then a round old,
        and so has too much, which can only put a drop off until the next round.
        """
        self.before = before = [0] * len(self._preds)
        supposed, self.doubtful = self._supposed.copy(), 0
        self._twins = functools.cache(lambda cell: self._notifies[cell].twins(self._later))

        @functools.cache  # all that wait at one barrier share the answer, and so its list
        def latest(notifies: int) -> tuple[list[int], int]:
            nodes, events = [], 0
            while notifies:  # most of them come before the latest one anyway
                nodes.append(self.nodes[notifies.bit_length() - 1])
                events |= before[nodes[-1]]
                notifies &= ~events
            return nodes, events

        for node in self._order:
            events = _union(before, self._preds[node])
            if (event := self._event_at.get(node)) is not None:
                if drops and event in supposed:
                    self._judge(event, events)
                self.needed[node], news = latest(self._supposed.get(event, 0) & ~events)
                self._earlier[event] = events = events | news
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
        # By the latest of some needed notifies: each such list, and what follows all its waits.
        owed = collections.defaultdict[int, dict[int, tuple[list[int], int]]](dict)

        def add(nodes: list[int], events: int) -> None:
            for node in nodes:
                after[node] = after[node] | events if after[node] else events

        for node in reversed(self._order):
            for needed, events in owed.pop(node, {}).values():
                add(needed, events)
            if (event := self._event_at.get(node)) is not None:
                self._later[event] = after[node] = after[node] | 1 << event
            if events := after[node]:
                add(self._preds[node], events)
            if needed := self.needed.get(node, []):
                _, so_far = owed[needed[0]].get(id(needed), (needed, 0))
                owed[needed[0]][id(needed)] = needed, so_far | events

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
            twins = self._twins(wait.cell)[notify := middle(undecided)] & undecided
            if notifies.can_end(wait, sure, live & (sure | ~later[notify]), later):
                undecided &= ~(later[notify] | twins)
            else:
                kept |= earlier[notify] | twins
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


def _ends_of_tasks(graph: CallGraph, phases: Phases) -> dict[int, list[int]]:
    """By a task's node, the last phase of each of its units."""
    ends: dict[int, list[int]] = {}
    for (task, _), nodes in phases.of_unit.items():
        ends.setdefault(graph.node[task], []).append(nodes[-1])
    return ends


def _all_preds(graph: CallGraph, phases: Phases, ends: dict[int, list[int]]) -> list[list[int]]:
    """Both graphs as one. What follows a task follows its ``ends``."""
    preds, accessor = [], list[int]()
    for node, own in enumerate(graph.preds):
        preds.append([*accessor, *(end for pred in own for end in ends.get(pred, [pred]))])
        if isinstance(call := graph.calls[node], Accessor) and graph.precedes_the_rest(call):
            accessor = [node]
    return [*preds, *phases.preds.values()]


def _sorted(preds: list[list[int]], events: list[int]) -> list[int]:
    """With the events in the run's order, so that each notify comes before what may need it."""
    sorter = graphlib.TopologicalSorter(dict(enumerate(preds)))
    for earlier, later in itertools.pairwise(events):
        sorter.add(later, earlier)
    return list(sorter.static_order())


def _unseen_senders(graph: CallGraph, cells: set[Cell]) -> dict[Cell, list[int]]:
    """For each cell, the tasks that fell back and have it in a writable view."""
    recording, senders = graph.recording, {cell: list[int]() for cell in cells}
    by_buffer: dict[object, list[Cell]] = {}
    for cell in cells:
        by_buffer.setdefault(cell.buffer, []).append(cell)
    in_windows = [cell for cell in cells if cell.buffer.window]
    for task_id, units in recording.observations.items():
        task = graph.task(task_id)
        if not any(unit.fallback for unit in units.values()):
            continue
        for cell in in_windows if reaches_windows(task) else ():
            senders[cell].append(graph.node[task_id])
        for argument in task.args:
            buffer, view = argument.tensor.buffer.in_base(argument.tensor.region)
            for cell in by_buffer.get(buffer, ()) if argument.kind is not INPUT else ():
                if overlaps(view, cell.region):
                    senders[cell].append(graph.node[task_id])
    return senders
