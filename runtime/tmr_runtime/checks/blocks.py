"""Finds blocks or lanes of one task that conflict: one writes what another reads or writes."""

import collections
from collections.abc import Iterable, Iterator

import attrs

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Kind, Task
from tmr_runtime.checks.protocol import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.record.accesses import ATOMIC, READ, WRITE, Access
from tmr_runtime.record.observations import may_wait
from tmr_runtime.record.token import Hold, Token, Work
from tmr_runtime.regions.index import RegionIndex
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import Region


class BlockCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if isinstance(call, Accessor) or call.units < 2 or not self.recording.ran(call):
            return
        if not (units := self.recording.observations.get(call.id)):
            self._compare(call, self._writes(call))
        elif not may_wait(units):
            seen = [access for access in accesses if access.observed]
            self._compare(call, sorted(seen, key=lambda access: access.mode is READ))

    def _compare(self, task: Task, writes_then_reads: Iterable[Access]) -> None:
        """Report the first conflict on each argument."""
        written = collections.defaultdict[object, RegionIndex[list[Access]]](RegionIndex)
        reported = set()
        for access in writes_then_reads:
            storage, region = access.place()
            if access.mode is READ and storage not in written:
                continue
            index = written[storage]
            rivals = (
                other
                for earlier, writes in index.near(region)
                for other in writes
                if other.unit != access.unit and not other.mode is access.mode is ATOMIC
                if overlaps(earlier, region)
            )
            if access.argument not in reported and (rival := next(rivals, None)):
                reported.add(access.argument)
                self._report(task, *sorted([rival, access], key=_unit))
            if access.mode is not READ:
                writes = index.values.get(region) or index.add(region, [])
                # Two units stand for all.
                if len(alike := [other.unit for other in writes if other.mode is access.mode]) < 2:
                    writes += [access] * (access.unit not in alike)

    def _report(self, task: Task, first: Access, second: Access) -> None:
        finding, units = _finding(task, first, second), self.recording.observations.get(task.id, {})
        if any(units[_unit(side)].is_simulated for side in (first, second) if side.unit in units):
            why = "only its __CPU_SIM branch compiles, and such a branch often ignores its block"
            finding = attrs.evolve(finding, severity="warning", why=why)
        self.groups.add(finding)

    def _writes(self, task: Task) -> Iterator[Access]:
        """Each unit's writes: by its own footprint if it has one, and else as observed."""
        seen = collections.defaultdict[object, list[Region]](list)
        for write in self.recording.seen_writes_of(task):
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
    one, other = (task.describe_unit(_unit(access)) for access in (first, second))
    summary = f"{one} and {other} of {task} both write {second.what}"
    fix = f"give each its own part of {second.buffer.name}, by "
    if READ in (first.mode, second.mode):
        summary = (
            f"{second.who_exactly} {second.verb}s {second.what} while {one} may {first.verb} it"
        )
        fix = f"split {task} in two, or hand {second.buffer.name} over with a pipe or a barrier"
    elif second.line:
        fix += f"get_block_idx and get_sub_block_id, or add atomically{at(second.line)}"
    else:
        fix += "block.index and block.lane, "
        fix += f"or declare the update with @kernel(atomic=[{second.argument}])"
    return Finding(
        kind="block_conflict",
        summary=summary,
        tensor=second.buffer.name,
        first=Side.of(first),
        second=Side.of(second),
        cause="blocks_unordered",
        why="the blocks and lanes of one task run in any order, and at the same time",
        fix=fix,
        witnesses=tuple(str(Token("order", (hold,))) for hold in holds),
    )
