"""Checks within one task: its blocks and lanes against each other, and against its footprint."""

import itertools
from collections.abc import Iterator

from tmr_runtime.calls.call import Kind, Task
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.findings.groups import Groups
from tmr_runtime.record.accesses import Access, Mode, place_of
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.token import Hold, Token, Work
from tmr_runtime.regions.elements import lies_within, subtract
from tmr_runtime.regions.index import RegionIndex
from tmr_runtime.regions.overlap import overlaps
from tmr_runtime.regions.region import Region
from tmr_runtime.tensors.buffer import Buffer

Write = tuple[int, Access]  # a unit, and what it writes


def check_blocks(task: Task, recording: Recording, groups: Groups) -> None:
    if task.id in recording.seen:
        for finding in _violations(task, recording):
            groups.add_once(task, task, finding)
    if task.units > 1 and recording.ran(task):
        for finding in _conflicts(task, recording):
            groups.add_once(task, task, finding)


def _declared(task: Task, unit: int, number: int) -> tuple[Region, ...] | None:
    by_unit = task.args[number].unit_touches
    return by_unit[unit] if by_unit else None


def _claims(task: Task, unit: int) -> Iterator[tuple[Buffer, Region]]:
    """All that a unit may write."""
    for number, argument in enumerate(task.args):
        if argument.kind is not Kind.INPUT:
            own = _declared(task, unit, number)
            regions = argument.touches if own is None else own
            for region in [argument.tensor.region] if regions is None else regions:
                yield argument.tensor.buffer, region


def _violations(task: Task, recording: Recording) -> Iterator[Finding]:
    for unit, seen in sorted(recording.seen[task.id].items()):
        for number, changed in seen.items():
            buffer = task.args[number].tensor.buffer
            # A change shows in every argument that overlaps it, so any of them may account for it.
            claims = list(_claims(task, unit))
            allowed = [region for owner, region in claims if owner is buffer]
            storage = place_of(buffer, changed[0])[0]
            places = [place for key, place in itertools.starmap(place_of, claims) if key == storage]
            outside = subtract(changed, allowed)
            if outside := [r for r in outside if not lies_within(place_of(buffer, r)[1], places)]:
                stray = buffer.describe(outside[0])
                promised = ", ".join(map(buffer.describe, allowed[:3])) or "nothing"
                yield Finding(
                    kind="footprint_violation",
                    summary=f"{_who(task, unit)} writes {stray}, outside its footprint",
                    tensor=buffer.name,
                    first=Side.of(task, "claim", promised, number),
                    second=Side.of(task, "write", stray, number),
                    cause="footprint",
                    why="races are checked by the footprint, so one on this write would be missed",
                    fix=f"add {stray} to the footprint of {task.kernel}, or stop writing it",
                )


def _writes(task: Task, recording: Recording) -> Iterator[Write]:
    seen = recording.seen.get(task.id, {})
    for number, argument in enumerate(task.args):
        if argument.kind is Kind.INPUT or not (seen or argument.unit_touches):
            continue
        for unit in range(task.units):
            declared = None if argument.kind is Kind.NO_DEP else _declared(task, unit, number)
            atomic = argument.atomic or number in task.unit(unit)[2].atomic
            mode = Mode.ATOMIC if atomic else Mode.WRITE
            for region in seen.get(unit, {}).get(number, []) if declared is None else declared:
                yield unit, Access(task, number, argument.tensor.buffer, region, mode)


def _conflicts(task: Task, recording: Recording) -> Iterator[Finding]:
    """The first conflict on each argument."""
    written: dict[object, RegionIndex[list[Write]]] = {}
    reported = set()
    for unit, access in _writes(task, recording):
        storage, region = access.place()
        index = written.setdefault(storage, RegionIndex())
        rivals = (
            (other_unit, other)
            for held, writes in index.near(region)
            if overlaps(held, region)
            for other_unit, other in writes
            if other_unit != unit and Mode.WRITE in (other.mode, access.mode)
        )
        if access.argument not in reported and (rival := next(rivals, None)):
            reported.add(access.argument)
            yield _conflict(task, *sorted([rival, (unit, access)], key=lambda write: write[0]))
        writes = index.values.get(region) or index.add(region, [])
        if sum(other.mode is access.mode for _, other in writes) < 2:  # two units stand for all
            writes.append((unit, access))


def _conflict(task: Task, first: Write, second: Write) -> Finding:
    (a, access), (b, other) = first, second
    earlier, later = Work(task.id, a), Work(task.id, b)
    holds = Hold(earlier, "finish", later), Hold(earlier, "start", later)
    return Finding(
        kind="block_conflict",
        summary=f"{_unit(task, a)} and {_unit(task, b)} of {task} both write {other.what}",
        tensor=other.buffer.name,
        first=access.side(),
        second=other.side(),
        cause="blocks_unordered",
        why="the blocks and lanes of one task run in any order, and at the same time",
        fix=f"give each its own part of {other.buffer.name}, by block.index and block.lane, "
        f"or declare the update with @kernel(atomic=[{other.argument}])",
        witnesses=tuple(str(Token("order", (hold,))) for hold in holds),
    )


def _unit(task: Task, unit: int) -> str:
    block, lane, _ = task.unit(unit)
    return f"block {block}" + (f" on {lane}" if len(task.lanes) > 1 else "")


def _who(task: Task, unit: int) -> str:
    return f"{_unit(task, unit)} of {task}" if task.units > 1 else str(task)
