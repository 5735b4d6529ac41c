"""Explains a run in which nothing can move although tasks are unfinished.

The explanation follows the *wait-for graph*. That gives each unfinished task one thing that it
waits for: a producer, a core, or a unit of its own. A blocked unit in turn waits for whoever could
end its wait, which may be on another chip, or be a launch that the host has yet to begin.
"""

import collections
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tmr_runtime.base.config import Config, kind_of_lane
from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import at, many
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.calls.scopes import room_for_blocks
from tmr_runtime.dispatch.handovers import ABSENT, Await, Bound, Cell, Receive, UnitWait
from tmr_runtime.dispatch.lifecycle import TaskState
from tmr_runtime.dispatch.senders import likeliest_on_other_chips, may_write
from tmr_runtime.dispatch.slots import InSlot

Key = int | TaskId | tuple[TaskId, int]  # a launch, a task, or one of its units

_NOTIFY_FIRST = "each waits before it sends what the other needs: let one of them send first"
_ADD_UP = "make the notifies add up to what it waits for, on every path"
_MOST_CORES_SHOWN = 12


class OnCore(NamedTuple):
    """A unit that has started, and has not finished."""

    task: Task
    unit: int
    core: int | None  # None once its kernel has returned with conditions
    wait: UnitWait | None = None
    found: int = 0  # the value of the cell that it waits for, or the peer that is late


class Stalled(NamedTuple):
    """What one scheduler has left to do."""

    launch: Launch
    config: Config
    states: Sequence[TaskState]  # of the unfinished tasks, in submit order
    on_cores: Sequence[OnCore]
    in_slots: Sequence[InSlot] = ()
    in_the_way: Task | None = None  # no other task is placed until this one is
    has_all_tasks: bool = True  # its orchestration has ended


class Unbegun(NamedTuple):
    """A launch that the host keeps back."""

    launch: Launch
    why: str
    behind: int
    fix: str


class Stuck(NamedTuple):
    subject: Task | Launch
    why: str
    behind: Key | None = None  # what it waits for, unless the cause is its own
    fix: str = ""
    wait: UnitWait | None = None
    may_come_later: bool = False  # a task that is not yet submitted could be the sender
    lacks_slot: bool = False

    def __str__(self) -> str:
        if isinstance(self.subject, Launch):
            return f"{self.subject.in_full}: {self.why}"
        return f"{self.subject}, submitted{at(self.subject.site)}: {self.why}"


class WaitForGraph:
    """Each entry is worked out when it is first asked for, as a chain visits few of them."""

    def __init__(self, stalled: Sequence[Stalled], unbegun: Mapping[int, Unbegun]) -> None:
        self._stalled = {each.launch.number: each for each in stalled}
        self._unbegun = unbegun
        self._states = {state.task.id: state for each in stalled for state in each.states}
        self._producers = {w.task.id: s.task for s in self._states.values() for w in s.waiters}
        self._on_cores = collections.defaultdict[TaskId, dict[int, OnCore]](dict)
        self._in_slots = collections.defaultdict[TaskId, dict[int, InSlot]](dict)
        for each in stalled:
            for unit in sorted(each.on_cores, key=lambda unit: unit.unit):
                self._on_cores[unit.task.id][unit.unit] = unit
            for slot in each.in_slots:
                self._in_slots[slot.task.id][slot.unit] = slot
        self._stuck = functools.cache(self._find)

    def error(self, launch: int, call: Task | Accessor | None, task: TaskId | None) -> FatalError:
        """For a ``call`` of ``launch``, or its end, that awaits one task or else any progress."""
        chain, own = self._follow(task or launch), self._stalled[launch].launch
        end = "the end of the run" if own.is_alone else f"the end of {own}"
        lines = [f"{call or end} would wait for ever, as nothing can move"]
        lines += [f"waits    for {stuck}" for stuck in chain]
        lines += self._cycle(chain)
        if starved := next((stuck.subject for stuck in chain if stuck.lacks_slot), None):
            assert isinstance(starved, Task)
            lines += self._holders(starved)
        if waiter := next((stuck for stuck in chain if stuck.wait), None):
            onward = [waiter, *self._follow(waiter.behind)]
            fix = next((s.fix for s in onward if s.fix and not s.wait), onward[-1].fix)
            if call and (last := next((s for s in onward if s.may_come_later), None)):
                why, fix = _not_submitted(call, last)
                lines.append(f"sender   {why}")
            lines.append(f"fix      {fix}")
        site = call.site if call else None
        return FatalError(ErrorCode.SCHEDULER_TIMEOUT, "\n  ".join(lines), site)

    def _cycle(self, chain: list[Stuck]) -> list[str]:
        """A line for the part of the chain that closes, if that has several tasks or launches."""
        if (key := chain[-1].behind) is None:
            return []
        names = list(dict.fromkeys(str(stuck.subject) for stuck in self._follow(key)))
        rest = ", which waits for ".join([*names[1:], names[0]])
        return [f"cycle    {names[0]} waits for {rest}"] if names[1:] else []

    def _follow(self, key: Key | None) -> list[Stuck]:
        """As far as the chain goes, or once round its cycle."""
        chain: dict[int, Stuck] = {}
        while key is not None and id(stuck := self._stuck(key)) not in chain:
            chain[id(stuck)], key = stuck, stuck.behind
        return list(chain.values())

    def _find(self, key: Key) -> Stuck:
        if isinstance(key, int):
            if kept := self._unbegun.get(key):
                return Stuck(*kept)
            return self._stuck(self._stalled[key].states[0].task.id)
        if not isinstance(key, TaskId):
            return self._blocked(self._on_cores[key[0]][key[1]])
        task = self._states[key].task
        if key in self._producers:
            return _behind_producer(task, self._producers[key], len(self._in_slots[key]))
        if own := self._on_cores[key]:
            return self._stuck((key, min(own)))
        return self._in_second_slot(task) or self._without_core(task)

    def _blocked(self, unit: OnCore) -> Stuck:
        task, wait = unit.task, unit.wait
        where = "which has returned" if unit.core is None else f"on {self._core(task, unit.core)}"
        who = f"its {task.describe_unit(unit.unit)}, {where},"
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
        slots = self._in_slots[task.id]
        if peer in slots or peer >= self._started(task) + len(slots):
            return self._lacking_blocks(task)
        fix = "make both sides take part equally often, on every path"
        return Stuck(task, f"{who} has ended without sending it", fix=fix)

    def _sender(self, unit: OnCore, cell: Cell) -> Stuck:
        """Of those that could send, the likeliest: one on another chip, or that never started."""
        task = unit.task
        others = [state.task for state in self._stalled[task.id.launch].states]
        others = [other for other in others if other is not task and may_write(other, cell)]
        unstarted = [other for other in others if self._started(other) < other.units]
        is_starved = any(other.id not in self._producers for other in unstarted)
        if cell.buffer.window and not is_starved and (found := self._from_afar(task, cell)):
            return found
        if self._started(task) < task.units and (may_write(task, cell) or not others):
            return self._lacking_blocks(task)
        if senders := unstarted or others:
            names = ", ".join(map(str, senders[:3])) + (", and more" if len(senders) > 3 else "")
            why = f"{names} could send it"
            return Stuck(task, why, senders[0].id, _NOTIFY_FIRST, may_come_later=not unstarted)
        peers = [peer for peer in self._on_cores[task.id] if peer != unit.unit]
        if peers and may_write(task, cell):
            why = f"its {task.describe_unit(peers[0])} could send it"
            return Stuck(task, why, (task.id, peers[0]), f"{_ADD_UP}, and notify before waiting")
        return Stuck(task, "no unfinished task can write it", fix=_ADD_UP, may_come_later=True)

    def _from_afar(self, task: Task, cell: Cell) -> Stuck | None:
        own = self._stalled[task.id.launch].launch
        tasks = {s.task: bool(self._on_cores[s.task.id]) for s in self._states.values()}
        launches = [kept.launch for kept in self._unbegun.values()]
        launches += [each.launch for each in self._stalled.values() if not each.has_all_tasks]
        if not (sender := likeliest_on_other_chips(task, own, cell, tasks, launches)):
            return None
        if isinstance(sender, Launch):
            later = "a later task of " if sender.number in self._stalled else ""
            return Stuck(task, f"{later}{sender} could send it", sender.number, _NOTIFY_FIRST)
        fix = f"{_ADD_UP}, and notify before waiting" if tasks[sender] else _NOTIFY_FIRST
        return Stuck(task, f"{sender} could send it", sender.id, fix)

    def _lacking_blocks(self, task: Task) -> Stuck:
        """For a unit that may wait for one of its own task which has not started."""
        room, _ = room_for_blocks(task, self._stalled[task.id.launch].config)
        if task.block_num <= room and (queued := self._in_second_slot(task)):
            return queued
        placed = self._started(task) // len(task.lanes)
        why = f"{many(task.block_num - placed, 'block')} of its {task.block_num} could send it, but"
        fix = "launch no more blocks than there are cores, and with sync-start"
        return Stuck(task, f"{why} no core is free, since a unit that waits keeps its own", fix=fix)

    def _in_second_slot(self, task: Task) -> Stuck | None:
        running = {unit.core: unit for unit in self._stalled[task.id.launch].on_cores}
        if not (
            slot := next((s for s in self._in_slots[task.id].values() if s.core in running), 0)
        ):
            return None
        assert isinstance(slot, InSlot)
        front, core = running[slot.core], self._core(task, slot.core)
        why = f"its {task.describe_unit(slot.unit)} is in the second slot of {core}, "
        why += f"behind {_block(front)}, and never moves to another core"
        fix = f"make {front.task} depend on {task}, or defer its wait so that it frees its core"
        if front.task is task:
            fix = f"give {task} sync-start, so that its blocks take only idle cores"
        return Stuck(task, why, (front.task.id, front.unit), fix, lacks_slot=True)

    def _without_core(self, task: Task) -> Stuck:
        own = self._stalled[task.id.launch]
        if own.in_the_way and own.in_the_way is not task:
            why = f"nothing else is placed until {own.in_the_way} has been"
            fix = f"make {own.in_the_way} depend on {task}"
            return Stuck(task, why, own.in_the_way.id, fix)
        staged = (s.task for s in own.in_slots if s.is_staged and _kinds(s.task) & _kinds(task))
        if early := next((each for each in staged if each.id in self._producers), None):
            flagged = self._producers[early.id]
            why = (
                f"it needs a slot, and blocks of {early} were staged early in those that were free"
            )
            fix = f"make {flagged} depend on {task}, or do not allow early resolve on {flagged}"
            return Stuck(task, why, early.id, fix, lacks_slot=True)
        holders = (unit for unit in own.on_cores if unit.core is not None)
        rival = max(holders, key=lambda unit: len(_kinds(unit.task) & _kinds(task)))
        fix = f"make {rival.task} depend on {task}, or leave a core free for that"
        behind, is_queued = (rival.task.id, rival.unit), bool(own.in_slots)
        return Stuck(task, "it needs a core that is taken", behind, fix, lacks_slot=is_queued)

    def _holders(self, starved: Task) -> list[str]:
        """Which blocks hold each core of the kinds that a task needs."""
        own, holders = self._stalled[starved.id.launch], collections.defaultdict(list)
        for unit in (unit for unit in own.on_cores if unit.core is not None):
            holders[unit.core or 0].append(f"{_block(unit)}, waiting")
        for slot in own.in_slots:
            holders[slot.core].append(f"{_block(slot)}, {'staged' if slot.is_staged else 'queued'}")
        names = {core: self._core(starved, core) for core in sorted(holders)}
        lines = [
            f"{name:8} holds {', and behind that '.join(holders[core])}"
            for core, name in names.items()
            if name[:3] in _kinds(starved)
        ]
        rest = len(lines) - _MOST_CORES_SHOWN
        return lines[:_MOST_CORES_SHOWN] + ([f"and      {rest} more are held"] if rest > 0 else [])

    def _core(self, task: Task, core: int) -> str:
        return self._stalled[task.id.launch].config.topology.names()[core]

    def _started(self, task: Task) -> int:
        return task.units - self._states[task.id].units_left + len(self._on_cores[task.id])


def _block(unit: OnCore | InSlot) -> str:
    return f"{unit.task.describe_unit(unit.unit)} of {unit.task}"


def _not_submitted(call: Task | Accessor, waiter: Stuck) -> tuple[str, str]:
    fix = f"submit the sender before {waiter.subject}"
    if isinstance(call, Accessor):
        why = f"a later task could send it, but the orchestration waits in {call.kernel}"
        return why, f"submit the sender before that {call.kernel}"
    is_sender = isinstance(waiter.wait, Await) and may_write(call, waiter.wait.cell)
    why = f"{call if is_sender else 'a later task'} could send it, but is not submitted"
    room = f"raise the sizes of ring {call.id.ring} to hold both, and all between them"
    return f"{why}: ring {call.id.ring} is full", f"{fix}, or {room}"


def _overshot(task: Task, wait: Await, found: int) -> Stuck | None:
    if wait.comparison != "==" or not wait.cell.initial <= wait.value < found:
        return None
    fix = f"wait for {wait.cell} >= {wait.value}{at(wait.line)}, which a fast sender cannot skip"
    return Stuck(task, "the cell has gone past that value", fix=fix)


def _behind_producer(task: Task, producer: Task, staged: int) -> Stuck:
    fix = f"remove the dependency of {task}{at(task.site)} on {producer}"
    if producer.id not in (*task.deps, *task.wait_deps):
        fix += (
            ", which their arguments make: pass the signal with add_no_dep, or use a manual scope"
        )
    holds = f", and holds {many(staged, 'slot')} meanwhile" if staged else ""
    return Stuck(task, f"it needs its producer, {producer}{holds}", producer.id, fix)


def _kinds(task: Task) -> set[str]:
    return {kind_of_lane(lane) for lane, _ in task.lanes}
