"""Explains a run in which nothing can move although tasks are unfinished.

The explanation follows the *wait-for graph*. That gives each unfinished task one thing that it
waits for: a producer, a core, or a unit of its own. A blocked unit in turn waits for whoever could
end its wait.
"""

import collections
from collections.abc import Iterable
from typing import NamedTuple

from tmr_runtime.base.config import kind_of_lane
from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import at, many
from tmr_runtime.calls.call import INPUT, Accessor, Task
from tmr_runtime.dispatch.handovers import ABSENT, Await, Bound, Cell, Receive, UnitWait
from tmr_runtime.dispatch.lifecycle import TaskState
from tmr_runtime.regions.region import overlaps

Key = TaskId | tuple[TaskId, int]  # a task, or one of its units

_NOTIFY_FIRST = "each waits before it sends what the other needs: let one of them send first"


class OnCore(NamedTuple):
    """A unit that has a core, and has not finished."""

    task: Task
    unit: int
    core: str
    wait: UnitWait | None = None
    found: int = 0  # the value of the cell that it waits for, or the peer that is late


class Stuck(NamedTuple):
    task: Task
    why: str
    behind: Key | None = None  # what it waits for, unless the cause is its own
    fix: str = ""
    wait: UnitWait | None = None
    may_come_later: bool = False  # a task that is not yet submitted could be the sender


class WaitForGraph:
    """``stuck`` has an entry for each unfinished task, in submit order, and then for each unit."""

    def __init__(self, states: Iterable[TaskState], on_cores: list[OnCore]) -> None:
        self._states = {state.task.id: state for state in states if not state.completed}
        self._on_cores = collections.defaultdict[TaskId, dict[int, OnCore]](dict)
        for unit in sorted(on_cores, key=lambda unit: unit.unit):
            self._on_cores[unit.task.id][unit.unit] = unit
        producers = {w.task.id: s.task for s in self._states.values() for w in s.waiters}
        units = {(unit.task.id, unit.unit): self._blocked(unit) for unit in on_cores}
        self.stuck: dict[Key, Stuck] = {}
        for task in (state.task for state in self._states.values()):
            if task.id in producers:
                self.stuck[task.id] = _behind_producer(task, producers[task.id])
            elif own := self._on_cores[task.id]:
                self.stuck[task.id] = units[task.id, min(own)]
            else:
                self.stuck[task.id] = _without_core(task, on_cores)
        self.stuck.update(units.items())

    def _blocked(self, unit: OnCore) -> Stuck:
        task, wait = unit.task, unit.wait
        who = f"its {task.describe_unit(unit.unit)}, on {unit.core},"
        if wait is None:
            return Stuck(task, f"{who} never ends")
        why = f"{who} waits{at(wait.line)} for {wait}"
        if isinstance(wait, Receive):
            stuck = self._peer(task, unit.found)
        else:
            why += f", and {wait.cell} is {unit.found}"
            if wait.bound is Bound.FAR:
                why += " (its loop counts its turns, but was not seen to give up)"
            stuck = _overshot(task, wait, unit.found) or self._sender(unit, wait.cell)
        return stuck._replace(why=f"{why}; {stuck.why}", wait=wait)

    def _peer(self, task: Task, peer: int) -> Stuck:
        if peer == ABSENT:
            fix = f"submit {task.kernel} as a MIX task, with a kernel for each end of the pipe"
            return Stuck(task, "the task lacks a lane that must send it", fix=fix)
        who = f"its {task.describe_unit(peer)}"
        if peer in self._on_cores[task.id]:
            return Stuck(task, f"{who} must send it", (task.id, peer), _NOTIFY_FIRST)
        if peer >= self._dispatched(task):
            return self._too_wide(task)
        fix = "make both sides take part equally often, on every path"
        return Stuck(task, f"{who} has ended without sending it", fix=fix)

    def _sender(self, unit: OnCore, cell: Cell) -> Stuck:
        """Of those that could send, the likeliest: one that never started."""
        task = unit.task
        others = [s.task for s in self._states.values() if s.task is not task]
        others = [other for other in others if _may_write(other, cell)]
        unstarted = [other for other in others if self._dispatched(other) < other.units]
        if self._dispatched(task) < task.units and (_may_write(task, cell) or not others):
            return self._too_wide(task)
        if senders := unstarted or others:
            names = ", ".join(map(str, senders[:3])) + (", and more" if len(senders) > 3 else "")
            why = f"{names} could send it"
            return Stuck(task, why, senders[0].id, _NOTIFY_FIRST, may_come_later=not unstarted)
        fix = "make the notifies add up to what it waits for, on every path"
        peers = [peer for peer in self._on_cores[task.id] if peer != unit.unit]
        if peers and _may_write(task, cell):
            why = f"its {task.describe_unit(peers[0])} could send it"
            return Stuck(task, why, (task.id, peers[0]), f"{fix}, and notify before waiting")
        return Stuck(task, "no unfinished task can write it", fix=fix, may_come_later=True)

    def _too_wide(self, task: Task) -> Stuck:
        placed = self._dispatched(task) // len(task.lanes)
        why = f"{many(task.block_num - placed, 'block')} of its {task.block_num} could send it, but"
        fix = "launch no more blocks than there are cores, and with sync-start"
        return Stuck(task, f"{why} no core is free, since a unit that waits keeps its own", fix=fix)

    def _dispatched(self, task: Task) -> int:
        return task.units - self._states[task.id].units_left + len(self._on_cores[task.id])


def standstill(
    graph: dict[Key, Stuck], call: Task | Accessor | None, awaited: TaskId | None
) -> FatalError:
    """The error for a ``call``, or the run's end, that awaits one task or else any progress."""
    chain = _follow(graph, awaited or next(iter(graph)))
    lines = [f"{call or 'the end of the run'} would wait for ever, as nothing can move"]
    lines += [f"waits    for {s.task}, submitted{at(s.task.site)}: {s.why}" for s in chain]
    if waiter := next((stuck for stuck in chain if stuck.wait), None):
        onward = [waiter, *_follow(graph, waiter.behind)]
        fix = next((s.fix for s in onward if not s.wait), onward[-1].fix)
        if call and (last := next((s for s in onward if s.may_come_later), None)):
            why, fix = _not_submitted(call, last)
            lines.append(f"sender   {why}")
        lines.append(f"fix      {fix}")
    return FatalError(ErrorCode.SCHEDULER_TIMEOUT, "\n  ".join(lines), call.site if call else None)


def _follow(graph: dict[Key, Stuck], key: Key | None) -> list[Stuck]:
    """As far as the chain goes, or once round its cycle."""
    chain: dict[int, Stuck] = {}
    while key is not None and id(graph[key]) not in chain:
        chain[id(graph[key])], key = graph[key], graph[key].behind
    return list(chain.values())


def _not_submitted(call: Task | Accessor, waiter: Stuck) -> tuple[str, str]:
    fix = f"submit the sender before {waiter.task}"
    if isinstance(call, Accessor):
        why = f"a later task could send it, but the orchestration waits in {call.kernel}"
        return why, f"submit the sender before that {call.kernel}"
    is_sender = isinstance(waiter.wait, Await) and _may_write(call, waiter.wait.cell)
    why = f"{call if is_sender else 'a later task'} could send it, but is not submitted"
    room = f"raise the sizes of ring {call.id.ring} to hold both, and all between them"
    return f"{why}: ring {call.id.ring} is full", f"{fix}, or {room}"


def _overshot(task: Task, wait: Await, found: int) -> Stuck | None:
    if wait.comparison != "==" or not wait.cell.initial <= wait.value < found:
        return None
    fix = f"wait for {wait.cell} >= {wait.value}{at(wait.line)}, which a fast sender cannot skip"
    return Stuck(task, "the cell has gone past that value", fix=fix)


def _behind_producer(task: Task, producer: Task) -> Stuck:
    fix = f"remove the dependency of {task}{at(task.site)} on {producer}"
    if producer.id not in (*task.deps, *task.wait_deps):
        fix += (
            ", which their arguments make: pass the signal with add_no_dep, or use a manual scope"
        )
    return Stuck(task, "it needs its producer", producer.id, fix)


def _without_core(task: Task, on_cores: list[OnCore]) -> Stuck:
    rival = max(on_cores, key=lambda unit: len(_kinds(unit.task) & _kinds(task)))
    fix = f"make {rival.task} depend on {task}, or leave a core free for that"
    return Stuck(task, "it needs a core that is taken", (rival.task.id, rival.unit), fix)


def _may_write(task: Task, cell: Cell) -> bool:
    views = (a.tensor.buffer.in_base(a.tensor.region) for a in task.args if a.kind is not INPUT)
    holds = any(buffer is cell.buffer and overlaps(view, cell.region) for buffer, view in views)
    return holds and bool(task.lanes)


def _kinds(task: Task) -> set[str]:
    return {kind_of_lane(lane) for lane, _ in task.lanes}
