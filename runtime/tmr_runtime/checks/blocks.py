"""Finds blocks or lanes of one task that write the same element, not both atomically."""

import collections
from collections.abc import Iterator

from tmr_runtime.calls.call import Accessor, Kind, Task
from tmr_runtime.checks.protocol import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.record.accesses import ATOMIC, WRITE, Access
from tmr_runtime.record.token import Hold, Token, Work
from tmr_runtime.regions.index import RegionIndex
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import Region


class BlockCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        """Report the first conflict on each argument."""
        if isinstance(call, Accessor) or call.units < 2 or not self.recording.ran(call):
            return
        written = collections.defaultdict[object, RegionIndex[list[Access]]](RegionIndex)
        reported = set()
        for access in self._writes(call):
            storage, region = access.place()
            index = written[storage]
            rivals = (
                other
                for earlier, writes in index.near(region)
                if overlaps(earlier, region)
                for other in writes
                if other.unit != access.unit and WRITE in (other.mode, access.mode)
            )
            if access.argument not in reported and (rival := next(rivals, None)):
                reported.add(access.argument)
                self.groups.add(_finding(call, *sorted([rival, access], key=_unit)))
            writes = index.values.get(region) or index.add(region, [])
            if sum(other.mode is access.mode for other in writes) < 2:  # two units stand for all
                writes.append(access)

    def _writes(self, task: Task) -> Iterator[Access]:
        """Each unit's writes: by its own footprint if it has one, and else as observed."""
        seen = collections.defaultdict[object, list[Region]](list)
        for write in self.recording.observed_of(task):
            seen[write.argument, write.unit].append(write.region)
        for number, argument in enumerate(task.args):
            buffer = argument.tensor.buffer
            by_unit = None if argument.kind is Kind.NO_DEP else argument.unit_touches
            if argument.kind is Kind.INPUT or not (seen or by_unit):
                continue
            for unit in range(task.units):
                own = by_unit[unit] if by_unit else None
                mode = ATOMIC if argument.atomic or number in task.unit(unit)[2].atomic else WRITE
                for region in seen.get((number, unit), ()) if own is None else own:
                    yield Access(task, number, buffer, region, mode, unit, observed=own is None)


def _unit(access: Access) -> int:
    return access.unit or 0


def _finding(task: Task, first: Access, second: Access) -> Finding:
    earlier, later = Work(task.id, first.unit), Work(task.id, second.unit)
    holds = Hold(earlier, "finish", later), Hold(earlier, "start", later)
    both = " and ".join(task.describe_unit(_unit(access)) for access in (first, second))
    return Finding(
        kind="block_conflict",
        summary=f"{both} of {task} both write {second.what}",
        tensor=second.buffer.name,
        first=Side.of(first),
        second=Side.of(second),
        cause="blocks_unordered",
        why="the blocks and lanes of one task run in any order, and at the same time",
        fix=f"give each its own part of {second.buffer.name}, by block.index and block.lane, "
        f"or declare the update with @kernel(atomic=[{second.argument}])",
        witnesses=tuple(str(Token("order", (hold,))) for hold in holds),
    )
