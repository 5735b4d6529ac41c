"""Finds kernels that were seen to write outside the footprints that they declared."""

from collections.abc import Iterable, Iterator

import attrs

from tmr_runtime.base.wording import listed
from tmr_runtime.calls.call import Accessor, Argument, Kind, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.record.accesses import Access
from tmr_runtime.regions.elements import Runs, lies_within, subtract
from tmr_runtime.regions.region import Region, overlaps
from tmr_runtime.tensors.tensor import Buffer


class FootprintCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if self.recording.seen_writes and isinstance(call, Task):
            for write in self.recording.seen_writes_of(call):
                if write.kind is not Kind.INPUT:
                    self._compare(call, write)

    def finish(self) -> None:
        for buffer, element in self.recording.strays.items():
            tasks = [call for call in self.recording.calls if isinstance(call, Task)]
            views = [(t, a) for t in tasks for a in t.args if a.tensor.buffer is buffer]
            views = [(t, a) for t, a in views if overlaps(a.tensor.region, element)] or views
            narrowed = [task for task, argument in views if _has_footprint(argument)]
            suspects = narrowed or [task for task, _ in views]
            self.groups.add(_unattributed(suspects, buffer, element, is_input=not narrowed))

    def _compare(self, task: Task, write: Access) -> None:
        # The change may have been made through any argument that overlaps it.
        buffer, claims = write.buffer, list(_claims(task, write.unit or 0))
        allowed = [region for owner, region in claims if owner is buffer and not region.is_empty]
        if write.runs and allowed and Runs.of(allowed).holding(write.runs).all():
            return
        changed: Iterable[Region] = write.runs or [write.region]
        for region in (part for whole in changed for part in subtract([whole], allowed)):
            storage, place = buffer.place(region)
            places = [owner.place(claim) for owner, claim in claims]
            if not lies_within(place, [other for key, other in places if key == storage]):
                self.groups.add(_finding(task, write.but(region=region, runs=None), allowed))
                return


def _claims(task: Task, unit: int) -> Iterator[tuple[Buffer, Region]]:
    """All that a unit may write."""
    for argument in task.args:
        if argument.kind is not Kind.INPUT:
            regions = argument.footprint_of(unit)
            for region in [argument.tensor.region] if regions is None else regions:
                yield argument.tensor.buffer, region


def _has_footprint(argument: Argument) -> bool:
    is_narrowed = argument.touches is not None or argument.unit_touches is not None
    return is_narrowed and argument.kind is not Kind.INPUT


def _unattributed(suspects: list[Task], buffer: Buffer, stray: Region, is_input: bool) -> Finding:
    element = buffer.describe(stray)
    where = "which it takes as an INPUT" if is_input else "outside its footprint"
    fix = f"add {element} to the footprint of the kernel that writes it, or stop writing it"
    kernels = listed(list(dict.fromkeys(task.kernel for task in suspects)), "or")
    side = Side.of_call(suspects[0], "write", element)
    side = attrs.evolve(side, task_id=None, name="(some task)", scalars=())
    return Finding(
        kind="undeclared_write" if is_input else "footprint_violation",
        summary=f"some task of {kernels} writes {element}, {where}",
        tensor=buffer.name,
        first=side,
        second=side,
        cause="input" if is_input else "footprint",
        why=f"{buffer.name} is too large to compare whole after each task, and has changed there; "
        "`tmr check` runs the program again to name the task",
        fix=f"pass {buffer.name} with add_inout to the tasks that write it" if is_input else fix,
    )


def _finding(task: Task, stray: Access, allowed: list[Region]) -> Finding:
    promised = ", ".join(map(stray.buffer.describe, allowed[:3])) or "nothing"
    return Finding(
        kind="footprint_violation",
        summary=f"{stray.who_exactly} writes {stray.what}, outside its footprint",
        tensor=stray.buffer.name,
        first=Side.of(stray, "claim", promised),
        second=Side.of(stray),
        cause="footprint",
        why="races are checked by the footprint, so one on this write would be missed",
        fix=f"add {stray.what} to the footprint of {task.kernel}, or stop writing it",
    )
