"""Warns of what got through here, but can hang or time out on the device."""

import functools

from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import CppSite
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.calls.validation import room_for_blocks
from tmr_runtime.checks.protocol import Check
from tmr_runtime.dispatch.costs import DEVICE_TIME_OUT
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.recording import Stall


class BarrierCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        order = self.handovers
        if not (order and isinstance(call, Task) and order.is_used_by(call)):
            return
        if call.block_num > 1 and not call.sync_start and order.waits_for_later_blocks(call):
            side = _side(call, "wait", f"{call.block_num} blocks")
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


class StallCheck(Check):
    @functools.cached_property
    def _stalls(self) -> dict[TaskId, Stall]:
        return {stall.task.id: stall for stall in self.recording.long_stalls}

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if isinstance(call, Task) and (stall := self._stalls.get(call.id)):
            ring = f"{stall.resource} of ring {call.id.ring}"
            finding = Finding(
                kind="long_stall",
                summary=f"{call} waits {stall.length / 1e6:,.0f} ms for room in the {ring}",
                tensor="",
                first=_side(stall.slowest, "run", ""),
                second=_side(call, "submit", ""),
                cause="device_time_out",
                why=f"the device gives up if nothing retires for {DEVICE_TIME_OUT / 1e6:g} ms",
                fix=f"raise the {ring} so that nothing stalls (`tmr size` says to what), "
                f"or split {stall.slowest.kernel} into shorter tasks",
            )
            self.groups.add(finding)


def _side(task: Task, action: str, what: str) -> Side:
    return Side.of_call(task, action, what)
