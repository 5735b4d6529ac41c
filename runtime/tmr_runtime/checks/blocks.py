"""Finds blocks or lanes of one task that conflict: one writes what another reads or writes."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator

import attrs

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Kind, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.checks.races import conflict
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.fixes.handovers import with_handovers
from tmr_runtime.order.graph import Graph
from tmr_runtime.record.accesses import ATOMIC, READ, WRITE, Access
from tmr_runtime.record.recording import Clash
from tmr_runtime.record.token import Hold, Token, Work
from tmr_runtime.regions.elements import Runs
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Region, covers, is_dense, span
from tmr_runtime.tensors.tensor import Buffer

_SCATTERED = 100  # accesses for each unit


class BlockCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if isinstance(call, Accessor) or call.units < 2 or not self.recording.ran(call):
            return
        if call.id not in self.recording.observations:
            is_found = self._compare(call, itertools.chain(self._writes(call), _reads(call)))
            if not is_found and (clash := self.recording.clashes.get(call.id)):
                self.groups.add(_clash_finding(call, clash))
            return
        written = {access.place()[0] for access in accesses if access.mode is not READ}
        seen = [a for a in accesses if a.place()[0] in written and _counts_between_units(a)]
        if len(seen) > _SCATTERED * call.units:
            seen = _in_shared_ranges(seen)
        if self.graph.hands_over(call):
            self._compare(call, sorted(seen, key=self.graph.phase_of))
        else:
            self._compare(call, sorted(seen, key=lambda access: access.mode is READ))

    def _compare(self, task: Task, accesses: Iterable[Access]) -> bool:
        """Report the first conflict on each argument, and say whether there was any.

        Where units hand over, accesses come in the run's order, so if a unit's latest is ordered
        then its others are too. Otherwise all reads come last, and any two writers stand for all.
        """
        hands_over, reported = self.graph.hands_over(task), set()
        writes, reads = _Earlier(), _Earlier()
        for access in accesses:
            if access.argument not in reported:
                others = [writes] if access.mode is READ else [writes, reads]
                rivals = (
                    other
                    for earlier in others
                    for other in earlier.of_other_units(access)
                    if conflict(other, access) and not self.graph.orders(other, access)
                )
                if rival := next(rivals, None):
                    reported.add(access.argument)
                    self.groups.add(block_conflict(rival, access, self.graph))
            if access.mode is not READ or hands_over:
                (reads if access.mode is READ else writes).add(access, hands_over)
        return bool(reported)

    def _writes(self, task: Task) -> Iterator[Access]:
        """Each unit's writes: by its own footprint if it has one, and else as observed."""
        seen = _contested(task, self.recording.seen_writes_of(task))
        for number, argument in enumerate(task.args):
            buffer = argument.tensor.buffer
            by_unit = None if argument.kind is Kind.NO_DEP else argument.unit_touches
            if argument.kind is Kind.INPUT or not (seen or by_unit):
                continue
            for unit in range(task.units):
                own = by_unit[unit] if by_unit else None
                mode = ATOMIC if argument.atomic or number in task.unit(unit)[2].atomic else WRITE
                changed = seen.get((number, unit), ())
                for region in changed if own is None else own:
                    yield Access(task, number, buffer, region, mode, unit, observed=own is None)


class _Earlier:
    """Some accesses of one task's units."""

    def __init__(self) -> None:
        self._kept = collections.defaultdict[object, RegionIndex[dict[object, Access]]](RegionIndex)
        self._units = collections.defaultdict[object, set[int | None]](set)

    def add(self, access: Access, keeps_each_latest: bool) -> None:
        storage, region = access.place()
        self._units[storage].add(access.unit)
        kept = self._kept[storage].values.get(region) or self._kept[storage].add(region, {})
        key = access.unit, access.mode, access.use
        if keeps_each_latest:
            kept[key] = access
        elif sum((other.mode, other.use) == key[1:] for other in kept.values()) < 2:
            kept.setdefault(key, access)

    def of_other_units(self, access: Access) -> Iterator[Access]:
        """All that may overlap ``access``."""
        storage, region = access.place()
        if not self._units[storage] <= {access.unit}:
            for _, kept in self._kept[storage].near(region):
                yield from (other for other in kept.values() if other.unit != access.unit)


def _in_shared_ranges(accesses: list[Access]) -> list[Access]:
    """Leave out a unit's accesses to a buffer if their range meets that of no other unit."""
    places = [access.place() for access in accesses]
    ranges = collections.defaultdict[object, dict[int | None, tuple[int, int]]](dict)
    for access, (storage, region) in zip(accesses, places, strict=True):
        low, high = ranges[storage].get(access.unit, (region.offset, region.end))
        ranges[storage][access.unit] = min(low, region.offset), max(high, region.end)
    sharing = set()
    for storage, by_unit in ranges.items():
        furthest, reach = None, 0
        for unit, (low, high) in sorted(by_unit.items(), key=lambda item: item[1]):
            if low < reach:
                sharing |= {(storage, unit), (storage, furthest)}
            if high > reach:
                furthest, reach = unit, high
    return [
        a for a, (storage, _) in zip(accesses, places, strict=True) if (storage, a.unit) in sharing
    ]


def _contested(task: Task, seen: list[Access]) -> dict[object, list[Region]]:
    """The regions of each argument and unit, less those of scattered writes that meet nothing."""

    @functools.cache
    def shared_places(buffer: Buffer) -> list[int]:
        parts = [write.runs or write.region for write in seen if write.buffer is buffer]
        for argument in (a for a in task.args if a.tensor.buffer is buffer):
            parts += [region for own in argument.unit_touches or () for region in own or ()]
        return Runs.of(parts).shared_places()

    found: dict[object, list[Region]] = {}
    are_apart = not any(a.tensor.buffer.alias or a.tensor.buffer.base for a in task.args)
    for write in seen:
        regions: Iterable[Region] = write.runs or [write.region]
        if write.runs and are_apart:
            regions = write.runs.regions_around(shared_places(write.buffer))
        found.setdefault((write.argument, write.unit), []).extend(regions)
    return found


def _reads(task: Task) -> Iterator[Access]:
    """Those that a unit's own footprint gives."""
    for number, argument in enumerate(task.args):
        if argument.kind is Kind.INPUT:
            for unit, regions in enumerate(argument.unit_touches or ()):
                for region in regions or ():
                    yield Access(task, number, argument.tensor.buffer, region, READ, unit)


def _counts_between_units(access: Access) -> bool:
    """What was seen does, and an unseen read only where the unit's own footprint gives it."""
    if access.observed or access.unit is None or access.argument is None:
        return access.observed
    assert isinstance(access.call, Task)
    footprints = access.call.args[access.argument].unit_touches
    return footprints is not None and footprints[access.unit] is not None


def block_conflict(one: Access, other: Access, graph: Graph) -> Finding:
    task = one.call
    assert isinstance(task, Task)
    finding = _finding(task, *sorted([one, other], key=_unit))
    units = graph.recording.observations.get(task.id, {})
    if any(units[_unit(side)].is_simulated for side in (one, other) if side.unit in units):
        why = "only its __CPU_SIM branch compiles, and such a branch often ignores its block"
        finding = attrs.evolve(finding, severity="warning", why=why)
    elif graph.hands_over(task):
        finding = attrs.evolve(finding, why=f"{finding.why}, and no hand-over orders these")
    return with_handovers(finding, graph, one, other) if graph.hands_over(task) else finding


def _clash_finding(task: Task, clash: Clash) -> Finding:
    finding = _finding(task, *sorted(clash[:2], key=_unit))
    if not clash.is_read:
        return finding
    writer, reader = (task.describe_unit(_unit(access)) for access in clash[:2])
    return attrs.evolve(
        finding,
        summary=f"{reader} of {task} reads what {writer} writes: "
        f"its {clash.second.what} depends on which of the two runs first",
        first=Side.of(clash.first),
        second=Side.of(clash.second),
        fix=_splitting_fix(task, clash.first),
        witnesses=finding.witnesses[::-1],
    )


def _splitting_fix(task: Task, write: Access) -> str:
    return f"split {task} in two, or hand {write.name} over with a pipe or a barrier"


def _unit(access: Access) -> int:
    return access.unit or 0


def _shared(first: Access, second: Access) -> str:
    """The overlap of two spans, which shows an off-by-one. Of other regions, the second."""
    a, b = first.region, second.region
    if first.buffer is not second.buffer or not (is_dense(a) and is_dense(b)) or covers(a, b):
        return second.what
    start = max(a.offset, b.offset)
    return second.buffer.describe(span(start, min(a.end, b.end) - start))


def _finding(task: Task, first: Access, second: Access) -> Finding:
    earlier, later = Work(task.id, first.unit), Work(task.id, second.unit)
    holds = Hold(earlier, "finish", later), Hold(earlier, "start", later)
    one, other = (task.describe_unit(_unit(access)) for access in (first, second))
    summary = f"{one} and {other} of {task} both write {_shared(first, second)}"
    fix = f"give each its own part of {second.name}, by "
    if READ in (first.mode, second.mode):
        summary = (
            f"{second.who_exactly} {second.verb}s {second.what} while {one} may {first.verb} it"
        )
        fix = _splitting_fix(task, second)
    elif second.line:
        fix += f"get_block_idx and get_sub_block_id, or add atomically{at(second.line)}"
    else:
        fix += "block.index and block.lane, "
        fix += f"or declare the update with @kernel(atomic=[{second.argument}])"
    return Finding(
        kind="block_conflict",
        summary=summary,
        tensor=second.name,
        first=Side.of(first),
        second=Side.of(second),
        cause="blocks_unordered",
        why="the blocks and lanes of one task run in any order, and at the same time",
        fix=fix,
        witnesses=tuple(str(Token("order", (hold,))) for hold in holds),
    )
