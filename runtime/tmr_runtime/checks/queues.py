"""Warns of senders that can be queued behind their own waiters, and so never run.

That can happen to a launch in its chip's queue, and to a task in a core's second slot. Either way
there are two relations: a waiter *needs* a sender, and a sender can be *behind* a waiter. A hang is
a cycle that takes them in turn. On one chip it has one of each, and across chips it has more.
"""

import collections
import graphlib
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

from tmr_runtime.base.config import kind_of_lane
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.checks.check import Check
from tmr_runtime.dispatch.handovers import Await, Notify
from tmr_runtime.dispatch.slots import starts_together
from tmr_runtime.findings.finding import Finding, Side, line_of
from tmr_runtime.order.signals import SignalOrder
from tmr_runtime.record.token import Hold, Token, WholeLaunch, Work

T = TypeVar("T")
Cycle = list[tuple[T, T]]  # each a sender, and the waiter that it is behind

_MOST_OF_A_LINE = 2  # tasks that are looked at, as the rest are likely to be like those
_MOST_CYCLES = 64
_MOST_RIVALS = 2000  # tasks around a sender that are tried as those which fill the cores
_MOST_HOLDS = 16


class QueueCheck(Check):
    def finish(self) -> None:
        if not (signals := self.graph.signals):
            return
        if self.graph.begins:
            self._check_launches(signals)
        if self.recording.config.has_slots:
            self._check_tasks(signals)

    def _check_launches(self, signals: SignalOrder) -> None:
        graph, launches, behind = self.graph, self.recording.launches, {}
        by_chip = collections.defaultdict[int | None, list[Launch]](list)
        for launch in launches:
            by_chip[launch.chip].append(launch)
        for own in by_chip.values():
            if not all(itertools.starmap(self.graph.ends_before, itertools.pairwise(own))):
                waiters = [w for w in own if self._awaited(signals, w)]
                for sender in (s for s in own if signals.after[graph.begins[s.number]]):
                    ahead = [w.number for w in waiters if self._can_overtake(w, sender)]
                    behind[sender.number] = ahead

        def needs(waiter: int, sender: int) -> bool:
            awaited = self._awaited(signals, launches[waiter])
            return waiter != sender and bool(awaited & signals.after[graph.begins[sender]])

        for cycle in _cycles(behind, needs, lambda sender, waiter: True):
            self.groups.add(_of_launches([(launches[s], launches[w]) for s, w in cycle]))

    def _awaited(self, signals: SignalOrder, launch: Launch) -> int:
        """The events that it needs in order to end, and that need not come before it begins."""
        begin, end = self.graph.begins[launch.number], self.graph.ends[launch.number]
        return signals.before[end] & ~signals.before[begin]

    def _can_overtake(self, waiter: Launch, sender: Launch) -> bool:
        """It cannot if the sender was submitted first, and is surely ready no later."""
        one, other = self.graph.begins[waiter.number], self.graph.begins[sender.number]
        if (
            one == other
            or self.graph.comes_before(other, one)
            or self.graph.ends_before(waiter, sender)
        ):
            return False
        producers = (self.recording.launches[number] for number in sender.after)
        is_ready = all(self.graph.ends_before(producer, waiter) for producer in producers)
        return waiter.number < sender.number or not is_ready

    def _check_tasks(self, signals: SignalOrder) -> None:
        graph, senders, waiters = self.graph, _Sample(), _Sample()
        for node, made in zip(signals.nodes, signals.events, strict=True):
            task = graph.phases.owner[node][0]
            if isinstance(made, Notify):
                senders.add(task, made)
            elif not made.is_deferred:
                waiters.add(task, made)
        behind = {
            sender: [w for w in waiters.by_launch[number] if self._can_be_in_front(w, sender)]
            for number, own in senders.by_launch.items()
            for sender in own
        }

        def needs(waiter: Task, sender: Task) -> bool:
            awaited = 0
            for unit in range(waiter.units):
                awaited |= signals.before[graph.phases.of_unit.get((waiter.id, unit), [0])[-1]]
            awaited &= ~signals.before[graph.node[waiter.id]]
            return waiter is not sender and bool(awaited & signals.after[graph.node[sender.id]])

        for cycle in _cycles(behind, needs, lambda s, w: self._crowd(s, w) is not None):
            holds = [hold for pair in cycle for hold in self._holds(*pair)]
            sender, waiter = cycle[0]
            notify = senders.by_launch[sender.id.launch][sender]
            wait = waiters.by_launch[waiter.id.launch][waiter]
            self.groups.add(_of_tasks(cycle, notify, wait, holds))

    def _can_be_in_front(self, waiter: Task, sender: Task) -> bool:
        if waiter is sender or not _kinds(waiter) & _kinds(sender) or starts_together(sender):
            return False
        return self._overlap(waiter, sender) and self._can_be_ready_first(waiter, sender)

    def _overlap(self, one: Task, other: Task) -> bool:
        return not self.graph.is_before(*sorted(map(self.graph.node_of, (one, other))))

    def _can_be_ready_first(self, task: Task, sender: Task) -> bool:
        graph = self.graph
        node, preds = graph.node[task.id], graph.preds[graph.node[sender.id]]
        return task.order < sender.order or not all(
            graph.ordering.is_before(p, node) for p in preds
        )

    def _crowd(self, sender: Task, waiter: Task) -> list[Task] | None:
        """Tasks that can all hold cores at once, and that with those two are too many."""
        graph, kind = self.graph, min(_kinds(sender) & _kinds(waiter))
        room = (
            self.recording.config.topology.count(kind) - _cores(sender, kind) - _cores(waiter, kind)
        )
        node, crowd = graph.node[sender.id], list[Task]()
        near = graph.calls[max(0, node - _MOST_RIVALS) : node + _MOST_RIVALS]
        rivals = [c for c in near if isinstance(c, Task) and c.id.launch == sender.id.launch]
        for rival in sorted(rivals, key=lambda task: -_cores(task, kind)):
            if room < 0 or not _cores(rival, kind):
                break
            others = (
                [sender, *crowd] if self._is_staged(rival, waiter) else [sender, waiter, *crowd]
            )
            is_rival = rival not in (sender, waiter) and self._can_be_ready_first(rival, sender)
            if is_rival and all(self._overlap(rival, other) for other in others):
                crowd.append(rival)
                room -= _cores(rival, kind)
        return crowd if room < 0 else None

    def _is_staged(self, task: Task, producer: Task) -> bool:
        """Whether it can hold cores while that producer runs."""
        graph = self.graph
        producers = [
            c
            for c in map(graph.calls.__getitem__, graph.preds[graph.node[task.id]])
            if isinstance(c, Task)
        ]
        allow = all(each.early_resolve or each.op == "alloc" for each in producers)
        return (
            allow
            and producer in producers
            and not task.predicate
            and self.recording.config.variant.concurrent
        )

    def _holds(self, sender: Task, waiter: Task) -> Iterator[Hold]:
        """The sender becomes ready as late as can be, and the crowd keeps its cores until then."""
        graph = self.graph
        for pred in graph.preds[graph.node[sender.id]]:
            producer = graph.calls[pred]
            if isinstance(producer, Task) and producer.lanes and self._overlap(producer, waiter):
                yield Hold(Work(producer.id), "finish", None)
        for rival in self._crowd(sender, waiter) or ():
            if not self._is_staged(rival, waiter):
                yield Hold(Work(rival.id), "finish", Work(sender.id))


class _Sample:
    """The first few tasks of each line of each launch, with the first hand-over of each."""

    def __init__(self) -> None:
        self.by_launch = collections.defaultdict[int, dict[Task, Notify | Await]](dict)
        self._counts = collections.Counter[object]()

    def add(self, task: Task, made: Notify | Await) -> None:
        line, own = (task.id.launch, line_of(task)), self.by_launch[task.id.launch]
        if task not in own and self._counts[line] < _MOST_OF_A_LINE:
            own[task] = made
            self._counts[line] += 1


def _cycles(
    behind: Mapping[T, Collection[T]],
    needs: Callable[[T, T], bool],
    is_possible: Callable[[T, T], bool],
) -> Iterator[Cycle[T]]:
    """``behind`` is by sender. ``is_possible`` is dear, so it is asked only of a cycle's pairs."""
    edges = {("sender", s): [("waiter", w) for w in ahead] for s, ahead in behind.items() if ahead}
    senders = [sender for _, sender in edges]
    for waiter in dict.fromkeys(w for ahead in behind.values() for w in ahead):
        edges["waiter", waiter] = [("sender", s) for s in senders if needs(waiter, s)]
    for _ in range(_MOST_CYCLES):
        try:
            graphlib.TopologicalSorter(edges).prepare()
        except graphlib.CycleError as error:
            steps = itertools.pairwise(error.args[1])
            cycle = [(sender, waiter) for (role, waiter), (_, sender) in steps if role == "waiter"]
        else:
            return
        if not (impossible := [pair for pair in cycle if not is_possible(*pair)]):
            yield cycle
        for sender, waiter in impossible or cycle:
            edges["sender", sender].remove(("waiter", waiter))


def _kinds(task: Task) -> set[str]:
    return {kind_of_lane(lane) for lane, _ in task.lanes}


def _cores(task: Task, kind: str) -> int:
    return task.block_num * sum(kind_of_lane(lane) == kind for lane, _ in task.lanes)


def _stakes(cycle: Cycle[T]) -> str:
    if len(cycle) == 1:
        return "which waits for it"
    return f"which waits for {cycle[-1][0]}, and that can be held up in the same way"


def _of_launches(cycle: Cycle[Launch]) -> Finding:
    sender, waiter = cycle[0]
    holds = [Hold(WholeLaunch(s.leader), "queueing", WholeLaunch(w.number)) for s, w in cycle]
    return Finding(
        kind="queued_behind_waiter",
        summary=f"{sender} can be queued behind {waiter}, {_stakes(cycle)}",
        tensor="",
        first=Side.of_launch(waiter, "wait", ""),
        second=Side.of_launch(sender, "notify", ""),
        cause="chip_queue",
        why="a chip runs one launch at a time, and takes them in the order of their becoming ready",
        fix=f"submit {sender.name}{at(sender.site)} before {waiter.name}{at(waiter.site)}, "
        "and give both one more INOUT tensor",
        witnesses=(str(Token("order", tuple(holds))),),
    )


def _of_tasks(
    cycle: Cycle[Task], notify: Notify | Await, wait: Notify | Await, holds: list[Hold]
) -> Finding:
    sender, waiter = cycle[0]
    token = Token("order", tuple(dict.fromkeys(holds)), has_slots=True)
    return Finding(
        kind="queued_behind_waiter",
        summary=f"{sender} can be queued behind {waiter}, {_stakes(cycle)}",
        tensor=wait.cell.name,
        first=Side.of_call(waiter, "wait", str(wait.cell), wait.line),
        second=Side.of_call(sender, "notify", str(notify.cell), notify.line),
        cause="second_slot",
        why="other tasks can take every idle core, and a block that is then put in a busy core's "
        "second slot never moves",
        fix=f"make {waiter}{at(waiter.site)} depend on {sender}{at(sender.site)}, "
        "or defer its wait so that it frees its core",
        witnesses=(str(token),) if len(token.holds) <= _MOST_HOLDS else (),
    )
