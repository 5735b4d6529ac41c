"""Finds notifies whose order decides what a cell ends up holding, and that nothing orders.

Additions commute, and so do sets of one value. But a set or an exchange does not commute with one
of another value, or with any other update. The race check sees none of these pairs, since both
sides are signals or atomics.
"""

import collections
import functools
from collections.abc import Iterator

import attrs

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.blocks import block_conflict
from tmr_runtime.checks.check import Check
from tmr_runtime.dispatch.handovers import Await, Notify
from tmr_runtime.findings.finding import Finding
from tmr_runtime.fixes.races import race_finding
from tmr_runtime.record.accesses import ATOMIC, SIGNAL, WRITE, Access
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Region, overlaps
from tmr_runtime.tensors.tensor import Buffer


@attrs.define(eq=False)
class _Change:
    task: Task
    access: Access
    bits: int | None  # that it stores; None for an update
    follows: "list[_Change]" = attrs.Factory(list)  # some of those with other bits


class SetOrderCheck(Check):
    @functools.cached_property
    def _changes(self) -> dict[Buffer, RegionIndex[list[_Change]]]:
        """A list for each cell that something sets without looking at it."""
        cells = collections.defaultdict[Buffer, RegionIndex[list[_Change]]](RegionIndex)
        for units in self.recording.observations.values():
            for touch in (touch for unit in units.values() for touch in unit.accesses):
                if touch.exchanged is not None or (touch.mode is WRITE and touch.use is SIGNAL):
                    cells[touch.buffer].add(touch.region, [])
        return dict(cells)

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if not (self._changes and isinstance(call, Task)):
            return
        for access in accesses:
            is_no_race = access.mode is ATOMIC or (access.mode is WRITE and access.use is SIGNAL)
            if is_no_race and access.observed and (cells := self._changes.get(access.buffer)):
                for cell, changes in cells.near(access.region):
                    if overlaps(cell, access.region):
                        part = access.but(region=cell)
                        changes.append(_Change(call, part, self._bits(call, access)))

    def finish(self) -> None:
        for buffer, cells in self._changes.items():
            for cell, changes in cells.values.items():
                if len({c.bits for c in changes}) > 1 and not self._is_lock(buffer, cell, changes):
                    for pair in self._unordered(self._in_run_order(changes)):
                        self.groups.add(
                            self._finding(*sorted(pair, key=lambda c: self.graph.node_of(c.task)))
                        )

    def _bits(self, task: Task, access: Access) -> int | None:
        if access.mode is ATOMIC:
            return access.exchanged
        made = self._made.get((task.id, access.unit), [])[access.phase : access.phase + 1]
        if made and isinstance(notify := made[0], Notify):
            return notify.value % (1 << 8 * notify.cell.width)
        return None

    @functools.cached_property
    def _made(self) -> dict[object, list[object]]:
        """By task and unit. The one at a phase's number ends that phase."""
        made = collections.defaultdict[object, list[object]](list)
        for task, unit, handover in self.recording.handovers:
            made[task.id, unit].append(handover)
        return made

    def _is_lock(self, buffer: Buffer, cell: Region, changes: list[_Change]) -> bool:
        """A loop that tries an atomic until it succeeds is meant to meet others in any order."""
        tries = {(buffer, cell, c.access.line) for c in changes if c.access.mode is ATOMIC}
        return not tries.isdisjoint(self._loops)

    @functools.cached_property
    def _loops(self) -> set[object]:
        waits = (made.handover for made in self.recording.handovers)
        loops = (wait for wait in waits if isinstance(wait, Await) and not wait.is_ticket)
        return {(wait.cell.buffer, wait.cell.region, wait.line) for wait in loops}

    def _in_run_order(self, changes: list[_Change]) -> list[_Change]:
        """Where none is a hand-over, the order of issue serves as well."""
        if not all(self.graph.hands_over(change.task) for change in changes):
            return changes

        def next_phase(change: _Change) -> int:
            phases = self.graph.phases.of_unit[change.task.id, change.access.unit or 0]
            return phases[min(change.access.phase + 1, len(phases) - 1)]

        return sorted(changes, key=next_phase)

    def _unordered(self, changes: list[_Change]) -> Iterator[tuple[_Change, _Change]]:
        """One that two others with different bits follow is dropped: those race where it does."""
        kept: dict[int | None, dict[_Change, None]] = {}
        for change in changes:
            for other in (o for bits, like in kept.items() if bits != change.bits for o in like):
                if not self.graph.orders(other.access, change.access):
                    yield other, change
                    break
                change.follows.append(other)
            for other in change.follows:
                while other.follows:
                    old = other.follows.pop()
                    kept.get(old.bits, {}).pop(old, None)
                    if not kept.get(old.bits):
                        kept.pop(old.bits, None)
            kept.setdefault(change.bits, {})[change] = None

    def _finding(self, first: _Change, second: _Change) -> Finding:
        sides, cell = (first.access, second.access), second.access.what
        why = f"{_deed(first)}, and {_deed(second)}, so their order decides what it ends up holding"
        fix = f"give each a cell of its own, or let both add to {cell}"
        if first.task is second.task:
            finding = block_conflict(*sides, self.graph)
        else:
            finding = race_finding("waw", *sides, self.graph)
            fix = f"{finding.fix}; or {fix}"
            if finding.cause in ("outside_handover", "weak_wait", "edge_would_hang"):
                why = f"{why}; {finding.why}"  # which names the wait that its fix speaks of
        return attrs.evolve(finding, cause="signal_order", why=why, fix=fix, root=None)


def _deed(change: _Change) -> str:
    access, cell = change.access, change.access.what
    does = f"updates {cell}" if change.bits is None else f"sets {cell} to {change.bits}"
    return f"{access.who_exactly} {does}{at(access.line)}"
