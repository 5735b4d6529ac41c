"""Warns of what got through here, but can hang or time out on the device."""

import functools

from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import CppSite
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.calls.scopes import room_for_blocks
from tmr_runtime.checks.check import Check
from tmr_runtime.dispatch.costs import DEVICE_TIME_OUT
from tmr_runtime.dispatch.handovers import Await, Cell, Notify
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.order.signals import is_sure, members
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.recording import LongStall


class BarrierCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if not (isinstance(call, Task) and self.graph.hands_over(call)):
            return
        if call.block_num > 1 and not call.sync_start and self._waits_for_later_blocks(call):
            side = Side.of_call(call, "wait", f"{call.block_num} blocks")
            fix = "launch_spec.set_require_sync_start(true)"
            fix = fix if isinstance(call.site, CppSite) else "set_require_sync_start(True)"
            fix = f"call {fix} on the arguments of {call}{at(call.site)}"
            room, what = room_for_blocks(call, self.recording.config)
            if call.block_num > room:
                fix = f"launch at most {room} blocks, as there are {room} {what}, and {fix}"
            finding = Finding(
                kind="needs_sync_start",
                summary=f"the blocks of {call} wait for each other, but need not start together",
                tensor="",
                first=side,
                second=side,
                cause="no_sync_start",
                why="a block that waits keeps its core, so the rest may never get theirs",
                fix=fix,
            )
            self.groups.add(finding)

    def _waits_for_later_blocks(self, task: Task) -> bool:
        """Whether some block needs one that is dispatched after it."""
        lanes, clocks = len(task.lanes), self.graph.clocks(task.id)
        ends = (
            (unit, self.graph.phases.of_unit.get((task.id, unit))) for unit in range(task.units)
        )
        return task.id in self._with_quorums or any(
            max(clocks[phases[-1]], default=0) // lanes > unit // lanes
            for unit, phases in ends
            if phases
        )

    @functools.cached_property
    def _with_quorums(self) -> set[TaskId]:
        """The tasks in which a block needs some of the later ones, though none in particular."""
        if not (signals := self.graph.signals):
            return set()
        owners = [self.graph.phases.owner[node] for node in signals.nodes]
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


class StallCheck(Check):
    @functools.cached_property
    def _stalls(self) -> dict[TaskId, LongStall]:
        return {stall.task.id: stall for stall in self.recording.long_stalls}

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if isinstance(call, Task) and (stall := self._stalls.get(call.id)):
            ring = f"{stall.resource} of ring {call.id.ring}"
            finding = Finding(
                kind="long_stall",
                summary=f"{call} waits {stall.length / 1e6:,.0f} ms for room in the {ring}",
                tensor="",
                first=Side.of_call(stall.slowest, "run", ""),
                second=Side.of_call(call, "submit", ""),
                cause="device_time_out",
                why=f"the device gives up if nothing retires for {DEVICE_TIME_OUT / 1e6:g} ms",
                fix=f"raise the {ring} so that nothing stalls (`tmr size` says to what), "
                f"or split {stall.slowest.kernel} into shorter tasks",
            )
            self.groups.add(finding)
