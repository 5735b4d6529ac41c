"""What hand-overs order, beyond the edges: only what came before a send, and after its wait."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.happens_before.graph import Graph
from tmr_runtime.checks.waits.needs import members
from tmr_runtime.checks.waits.phases import Phases
from tmr_runtime.checks.waits.signals import SignalOrder, is_sure
from tmr_runtime.dispatch.handovers import Await, Cell, Notify
from tmr_runtime.record.accesses import Access

Span = tuple[int, int]  # the events that surely come before an access, and those that come after
Clock = dict[int, int]  # by unit, the last of its phases that has surely ended

_NOWHERE: Span = 0, 0


class Link(NamedTuple):
    """A notify, and a wait that needs it."""

    sender: int  # a unit
    sent_after: int  # a phase of it
    notify: Notify | Await
    waiter: int
    opens: int
    wait: Notify | Await


class HandoverOrder:
    """Within a task it goes by vector clocks. Any order between tasks passes through a signal."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.phases = graph, Phases(graph)
        waits = any(isinstance(made, Await) for _, made in self.phases.on_cells)
        self.signals = SignalOrder(graph, self.phases) if waits else None
        self._nodes_of: dict[TaskId, list[int]] = {}
        for node, (task, _, _) in self.phases.owner.items():
            self._nodes_of.setdefault(task.id, []).append(node)
        self._clocks = functools.lru_cache(maxsize=1)(self._clocks_of)  # tasks are checked in turn

    def is_used_by(self, call: object) -> bool:
        return isinstance(call, Task) and call.id in self.phases.tasks

    def node_of(self, node: int, access: Access) -> int:
        """The phase in which it is made, or else ``node``, which is its call's."""
        if access.unit is None or not isinstance(access.call, Task):
            return node
        phases = self.phases.of_unit.get((access.call.id, access.unit))
        return phases[access.phase] if phases else node

    def span(self, node: int, access: Access) -> Span:
        if not self.signals:
            return _NOWHERE
        phase = self.node_of(node, access)
        if phase == node and self.is_used_by(access.call):  # it may come at any time in the task
            return self.signals.before[node], 0
        return self.signals.before[phase], self.signals.after[phase]

    def orders(self, nodes: tuple[int, int], first: Access, second: Access) -> bool:
        """Whether either comes before the other. ``nodes`` are those of their calls."""
        if first.call is second.call and self.is_used_by(first.call):
            assert isinstance(first.call, Task)
            clocks = self._clocks(first.call.id)
            for one, other in (first, second), (second, first):
                clock = clocks.get(self.node_of(nodes[0], other), {})
                if one.unit is not None and clock.get(one.unit, -1) >= one.phase:
                    return True
        return _are_ordered(self.span(nodes[0], first), self.span(nodes[1], second))

    def links(self, sender: object, waiter: object) -> list[Link]:
        """Those from one call straight to another, in the run's order."""
        return self._links.get((id(sender), id(waiter)), [])

    def follows_a_later_task(self, node: int, span: Span) -> bool:
        """Whether a task that was submitted after ``node`` comes before an access of it."""
        return bool(span[0]) and bool(span[0] & self._events_after[node])

    @functools.cached_property
    def last_submit_needed(self) -> list[int]:
        """By node of a call, the order of the last task that must be submitted for it to end."""
        assert self.signals
        tasks = ((n, call) for n, call in self._graph.steps() if isinstance(call, Task))
        return self.signals.needs({node: task.order for node, task in tasks}).to_end

    @functools.cached_property
    def may_wait_for_later_tasks(self) -> bool:
        if not self.signals:
            return False
        needed, node = self.last_submit_needed, self._graph.node
        return any(needed[node[task.id]] > task.order for task in self.phases.tasks.values())

    def needs_start_of(self, earlier: int, later: int) -> bool:
        """Whether one call may be unable to end until a later one starts, so an edge would hang."""
        if not (self.signals and self.may_wait_for_later_tasks):
            return False
        return bool(self.signals.needs({later: 1}).to_end[earlier])

    def wait_that_orders(self, late: Access, sent: Span) -> Await | None:
        """The first wait that ``late``'s unit makes after it, and that follows the other access."""
        for node, made in self._made_by(late):
            assert self.signals
            is_after = self.phases.owner[node][2] > late.phase
            if is_after and isinstance(made, Await) and self.signals.before[node] & sent[1]:
                return made
        return None

    def lagging_wait(self, sent: Access, received: Access) -> tuple[Await, Notify] | None:
        """The last wait before one access and the first notify after another, if that wait is
        satisfied by earlier notifies, and so none of the unit's waits needs the sender's last."""
        owner, sends = self.phases.owner, self._made_by(sent)
        waits = [(n, w) for n, w in self._made_by(received) if isinstance(w, Await) and is_sure(w)]
        for node, wait in reversed([each for each in waits if owner[each[0]][2] <= received.phase]):
            assert self.signals
            before, after = self.signals.before, self.signals.after
            own = [(n, m) for n, m in sends if isinstance(m, Notify) and m.cell == wait.cell]
            later = [(n, notify) for n, notify in own if owner[n][2] >= sent.phase]
            if later and not any(after[own[-1][0]] & before[n] for n, _ in waits):
                can_come_first = not after[node] & before[later[0][0]]
                return (wait, later[0][1]) if can_come_first else None
        return None

    def can_precede(self, nodes: tuple[int, int], first: Access, second: Access) -> bool:
        """Whether ``first`` can be made while the unit of ``second`` has yet to make that."""
        assert self.signals
        phase, held = self.node_of(nodes[0], first), self.node_of(nodes[1], second)
        reached, ended = self.signals.needs({held: 1})
        return not (ended if phase == nodes[0] else reached)[phase]

    def _made_by(self, access: Access) -> list[tuple[int, Notify | Await]]:
        """The notifies and waits of its unit, with their nodes."""
        made, owner = self.phases.on_cells if self.signals else [], self.phases.owner
        return [(n, each) for n, each in made if owner[n][:2] == (access.call, access.unit)]

    def doubts(self, sent: Span, received: Span) -> Iterator[tuple[Await, Notify | None]]:
        """The doubtful waits before one access, each with any notify for it after another."""
        signals = self.signals
        for event in members(received[0] & signals.doubtful) if signals else ():
            assert signals
            wait = signals.events[event]
            assert isinstance(wait, Await)
            yield wait, signals.notify_for(event, sent[1])

    def waits_for_later_blocks(self, task: Task) -> bool:
        """Whether some block needs one that is dispatched after it."""
        lanes, clocks = len(task.lanes), self._clocks(task.id)
        ends = ((unit, self.phases.of_unit.get((task.id, unit))) for unit in range(task.units))
        return task.id in self._with_quorums or any(
            max(clocks[phases[-1]], default=0) // lanes > unit // lanes
            for unit, phases in ends
            if phases
        )

    @functools.cached_property
    def _with_quorums(self) -> set[TaskId]:
        """The tasks in which a block needs some of the later ones, though none in particular."""
        if not (signals := self.signals):
            return set()
        owners = [self.phases.owner[node] for node in signals.nodes]
        senders: dict[Cell, set[TaskId]] = {}
        last_block: dict[Cell, int] = {}
        for (task, unit, _), made in zip(owners, signals.events, strict=True):
            if isinstance(made, Notify):
                senders.setdefault(made.cell, set()).add(task.id)
                last_block[made.cell] = max(last_block.get(made.cell, 0), unit // len(task.lanes))
        waits = ((*owners[event], signals.events[event]) for event in members(signals.doubtful))
        return {
            task.id
            for task, unit, _, wait in waits
            if isinstance(wait, Await) and is_sure(wait) and senders.get(wait.cell) == {task.id}
            if last_block[wait.cell] > unit // len(task.lanes)
        }

    @functools.cached_property
    def _links(self) -> dict[tuple[int, int], list[Link]]:
        links: dict[tuple[int, int], list[Link]] = {}
        made = dict(self.phases.on_cells)
        for node, needed in self.signals.needed.items() if self.signals else ():
            for notify in needed:
                (sender, *sent), (waiter, *waits) = (
                    self.phases.owner[notify],
                    self.phases.owner[node],
                )
                link = Link(sent[0], sent[1], made[notify], waits[0], waits[1], made[node])
                links.setdefault((id(sender), id(waiter)), []).append(link)
        return links

    @functools.cached_property
    def _events_after(self) -> list[int]:
        """By node of a call, the events of the tasks that were submitted after it."""
        events = [0] * (len(self._graph.calls) + 1)
        for event, node in enumerate(self.signals.nodes if self.signals else ()):
            events[self._graph.node[self.phases.owner[node][0].id]] |= 1 << event
        for node in reversed(range(len(events) - 1)):
            events[node] = events[node] | events[node + 1] if events[node] else events[node + 1]
        return events[1:]

    def _clocks_of(self, task: TaskId) -> dict[int, Clock]:
        phases, clocks = self.phases, dict[int, Clock]()
        for node in self._nodes_of[task]:
            needed = self.signals.needed.get(node, []) if self.signals else []
            preds = [pred for pred in (*phases.preds[node], *needed) if pred in clocks]
            _, own, _ = phases.owner[node]
            clock = clocks[preds[0]] if preds else {}
            for pred in preds[own >= 0 :]:
                _, unit, phase = phases.owner[pred]
                news = clocks[pred] | ({unit: phase} if unit >= 0 else {})
                clock = clock | {u: p for u, p in news.items() if p > clock.get(u, -1)}
            clocks[node] = clock
        return clocks


def _are_ordered(one: Span, other: Span) -> bool:
    return bool(one[1] & other[0] or other[1] & one[0])
