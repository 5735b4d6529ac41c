"""Warns of PyPTO's older output, whose two-way pipes have room for only one ring of slots."""

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.record.accesses import SLOT, WRITE, Access
from tmr_runtime.regions.region import overlaps

PIPE_BUFFER = "gm_pipe_buffer_"  # how PyPTO's names for them begin


class ShortPipeCheck(Check):
    _has_warned = False

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if self._has_warned or not isinstance(call, Task) or len(call.lanes) < 2:
            return
        pushes = [a for a in accesses if a.use is SLOT and a.mode is WRITE]
        by_cube = next((a for a in pushes if a.unit == 0 and PIPE_BUFFER in a.buffer.name), None)
        if not by_cube:
            return
        for other in pushes:
            is_shared = other.buffer is by_cube.buffer and overlaps(other.region, by_cube.region)
            if is_shared and 0 < (other.unit or 0) < len(call.lanes):
                self._has_warned = True
                self.groups.add(_finding(by_cube, other))
                return


def _finding(by_cube: Access, by_vector: Access) -> Finding:
    name = by_cube.buffer.name
    return Finding(
        kind="short_pipe_buffer",
        summary=f"both directions of a pipe of {by_cube.who} share one ring in {name}",
        tensor=name,
        first=Side.of(by_cube),
        second=Side.of(by_vector),
        cause="one_ring",
        why="it was built for a tile library from before 11 August 2026, and is checked so; "
        "the current headers give each direction a ring, and would overrun it",
        fix="compile it again with a current PyPTO before you run it with current headers",
    )
