"""The happens-before graph, of which every check asks what is ordered.

A node is a call (``calls.py``), or a phase of a unit that hands over. Edges come
from dependencies, from each orchestration's own order, from the host's order of launches, and from
hand-overs. A hand-over orders only what came before its send with what comes after its wait, and a
signal orders anything only if the wait could not have passed without it (``signals.py``).

Full vector clocks would grow with the square of a wide graph. So calls are ordered by sets of
ancestors, phases of one task by clocks, and phases of different tasks by the signals between them.
"""

import bisect
import functools
from collections.abc import Callable, Iterator
from typing import TypeVar

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.dispatch.handovers import Await
from tmr_runtime.order.calls import CallGraph, Phases
from tmr_runtime.order.signals import SignalOrder
from tmr_runtime.record.accesses import Access

Span = tuple[int, int]  # the signals' events that surely come before an access, and those after
Clock = dict[int, int]  # by unit, the last of its phases that has surely ended
NO_EVENTS: Span = 0, 0


class Graph(CallGraph):
    whole: "Graph | None" = None  # if this is the graph of one launch among several

    def each_launch(self) -> Iterator["Graph"]:
        """For whatever concerns rings, as each launch has its own."""
        if not self.begins:
            yield self
        for recording in self.recording.each_launch() if self.begins else ():
            own = Graph(recording)
            own.whole = self
            yield own

    def comes_before(self, one: int, other: int) -> bool:
        """Of two nodes that take no time, such as the ends of launches."""
        if self.ordering.is_before(one, other):
            return True
        return bool(self.signals and self.signals.after[one] & self.signals.before[other])

    def ends_before(self, first: Launch, second: Launch) -> bool:
        """Whether one launch has surely ended when the other begins."""
        return self.comes_before(self.ends[first.number], self.begins[second.number])

    @functools.cached_property
    def phases(self) -> Phases:
        return Phases(self)

    @functools.cached_property
    def signals(self) -> SignalOrder | None:
        """``None`` if no unit waited for one."""
        waits = any(isinstance(made, Await) for _, made in self.phases.on_cells)
        return SignalOrder(self, self.phases) if waits else None

    def orders(self, first: Access, second: Access) -> bool:
        """Whether one of two accesses comes before the other, under every schedule."""
        if first.call is not second.call:
            if self.is_before(*sorted(map(self.node_of, (first.call, second.call)))):
                return True
        elif first.unit == second.unit:
            return True
        elif isinstance(task := first.call, Task) and self.hands_over(task):
            clocks = self.clocks(task.id)
            for one, other in (first, second), (second, first):
                clock = clocks.get(self.phase_of(other), {})
                if one.unit is not None and clock.get(one.unit, -1) >= one.phase:
                    return True
        return are_ordered(self.span(first), self.span(second))

    def hands_over(self, call: object) -> bool:
        return isinstance(call, Task) and call.id in self.phases.tasks

    def phase_of(self, access: Access) -> int:
        """The node of the phase in which it is made, or else that of its call."""
        call = access.call
        if access.unit is not None and isinstance(call, Task):
            phases = self.phases.of_unit.get((call.id, access.unit))
            if phases:
                return phases[access.phase]
        return self.node_of(call)

    def span(self, access: Access) -> Span:
        if not self.signals:
            return NO_EVENTS
        node = self.phase_of(access)
        if node < len(self.calls) and self.hands_over(access.call):  # it may come at any time
            return self.signals.before[node], 0
        return self.signals.before[node], self.signals.after[node]

    def follows_a_later_task(self, node: int, span: Span) -> bool:
        """Whether a task that was submitted after ``node`` comes before an access of it."""
        return bool(span[0]) and bool(span[0] & self._events_after[node])

    @functools.cached_property
    def last_submit_needed(self) -> list[int]:
        """By node of a call, the order of the last task that must be submitted for it to end."""
        whole, tasks = self.whole or self, [c for _, c in self.steps() if isinstance(c, Task)]
        assert whole.signals
        needs = whole.signals.needs({whole.node[task.id]: task.order for task in tasks}).to_end
        return [needs[whole.node[c.id]] if isinstance(c, Task) else 0 for c in self.calls]

    @functools.cached_property
    def may_wait_for_later_tasks(self) -> bool:
        if self.begins:  # whose tasks have no one order
            return bool(self.signals)
        tasks = self.phases.tasks.values() if self.signals else ()
        return any(self.last_submit_needed[self.node[task.id]] > task.order for task in tasks)

    def needs_start_of(self, earlier: Access, later: Access) -> bool:
        """Whether one call may be unable to end until a later one starts, so an edge would hang."""
        if not (self.signals and self.may_wait_for_later_tasks) or earlier.call is later.call:
            return False
        needs = self.signals.needs({self.node_of(later.call): 1})
        return bool(needs.to_end[self.node_of(earlier.call)])

    def clocks(self, task: TaskId) -> dict[int, Clock]:
        """By node of each of its phases. Only one task's are kept, as tasks are checked in turn."""
        if task != self._clocked[0]:
            self._clocked = task, self._clocks_of(task)
        return self._clocked[1]

    _clocked: tuple[TaskId | None, dict[int, Clock]] = None, {}

    def _clocks_of(self, task: TaskId) -> dict[int, Clock]:
        phases, clocks = self.phases, dict[int, Clock]()
        for node in phases.of_task[task]:
            needed = self.signals.needed.get(node, []) if self.signals else []
            preds = [pred for pred in (*phases.preds[node], *needed) if pred in clocks]
            clock = clocks[preds[0]] if preds else {}
            is_meeting = phases.owner[node][1] < 0
            for pred in preds if is_meeting else preds[1:]:
                _, unit, phase = phases.owner[pred]
                news = clocks[pred] | ({unit: phase} if unit >= 0 else {})
                clock = clock | {u: p for u, p in news.items() if p > clock.get(u, -1)}
            clocks[node] = clock
        return clocks

    @functools.cached_property
    def _events_after(self) -> list[int]:
        """By node of a call, the events of the tasks that were submitted after it."""
        events = [0] * (len(self.calls) + 1)
        for event, node in enumerate(self.signals.nodes if self.signals else ()):
            events[self.node[self.phases.owner[node][0].id]] |= 1 << event
        for node in reversed(range(len(events) - 1)):
            events[node] = events[node] | events[node + 1] if events[node] else events[node + 1]
        return events[1:]


def are_ordered(one: Span, other: Span) -> bool:
    return bool(one[1] & other[0] or other[1] & one[0])


K = TypeVar("K")
V = TypeVar("V")
_MOST_TRIED = 8  # chains that a new span is offered to


class Chains(list[list[tuple[Span, dict[K, V]]]]):
    """Dicts by span. In a chain, each span has all the events before it that the last one has,
    and no new ones after it. So those that are unordered with any span lie side by side.
    """

    __slots__ = ()

    def at(self, span: Span) -> dict[K, V]:
        """A dict for this span, which may be a new one."""
        if self and self[-1][-1][0] == span:
            return self[-1][-1][1]
        for chain in reversed(self[-_MOST_TRIED:]):
            (before, after), value = chain[-1]
            if (before, after) == span:
                return value
            if before | span[0] == span[0] and after | span[1] == after:
                break
        else:
            self.append(chain := [])
        chain.append((span, {}))
        return chain[-1][1]

    def all(self) -> Iterator[dict[K, V]]:
        return (value for chain in self for _, value in chain)

    def revise(self, span: Span, revised: Callable[[dict[K, V]], dict[K, V]]) -> None:
        """Replace each dict that is unordered with ``span``, and drop any that is then empty."""
        for chain in self:
            start, end = 0, len(chain)
            if span != NO_EVENTS:
                start = bisect.bisect(chain, False, key=lambda item: not item[0][1] & span[0])
                end = bisect.bisect(chain, 0, start, key=lambda item: bool(item[0][0] & span[1]))
            chain[start:end] = [
                (own, new) for own, old in chain[start:end] if (new := revised(old))
            ]
        if not all(self):
            self[:] = filter(None, self)
