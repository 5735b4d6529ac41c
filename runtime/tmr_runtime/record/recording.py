"""What the checker is given: a run's calls, and what came of each task."""

import collections
import functools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import CAUSES, Gap
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import (
    INPUT,
    NO_DEP,
    Accessor,
    Call,
    Direction,
    External,
    Task,
    by_launch,
)
from tmr_runtime.calls.launch import ALONE, Launch
from tmr_runtime.dispatch.handovers import Await, Bound, Cell, Handover, Notify, OnCell
from tmr_runtime.dispatch.senders import reaches_windows
from tmr_runtime.edges.dependencies import Edge
from tmr_runtime.memory.unknowns import Escape
from tmr_runtime.record.accesses import (
    ASSUMED,
    DATA,
    READ,
    SIGNAL,
    UNFOLLOWED,
    WRITE,
    Access,
    Observation,
    Parts,
    declared_accesses,
    is_whole,
    joined,
)
from tmr_runtime.record.poison import PoisonReads
from tmr_runtime.regions.elements import lies_within, subtract
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import Region, overlaps
from tmr_runtime.tensors.tensor import Buffer

# By task and argument: a box that holds all that it changed, or None if it changed nothing.
Extents = dict[TaskId, dict[int, Region | None]]


class SignalCells:
    """A cell counts if some unit waited for it, or notified it in so many words."""

    def __init__(self) -> None:
        self._cells = collections.defaultdict[Buffer, RegionIndex[None]](RegionIndex)

    def __bool__(self) -> bool:
        return bool(self._cells)

    def follow(self, part: Observation) -> None:
        self._add(part.opening)
        # A long loop lets others run first, though it may turn out to be no wait.
        if not (isinstance(part.pending, Await) and part.pending.bound is Bound.NEAR):
            self._add(part.pending)

    def _add(self, handover: Handover | None) -> None:
        is_implied = isinstance(handover, Notify) and handover.is_implied
        if isinstance(handover, OnCell) and not is_implied:
            for cell in handover.cell, *(handover.others if isinstance(handover, Await) else ()):
                self._cells[cell.buffer].add(cell.region, None)

    def holds(self, cell: Cell) -> bool:
        index = self._cells.get(cell.buffer)
        return lies_within(cell.region, [c for c, _ in index.near(cell.region)] if index else [])

    def classify(self, access: Access, may_signal: bool) -> Access:
        """Settle whether an access is to a signal.

        A volatile one is only if it touches nothing but cells. One that was not seen is if it
        holds a cell, provided that its task ``may_signal`` in ways that were not seen either.
        """
        if access.use is UNFOLLOWED and access.mode is READ:
            access = access.but(use=SIGNAL)
        is_unseen = access.use is ASSUMED or (may_signal and not access.is_exact)
        if access.use is not SIGNAL and not is_unseen:
            return access
        index = self._cells.get(access.buffer)
        cells = [cell for cell, _ in index.near(access.region)] if index else []
        if not is_unseen:
            return access if lies_within(access.region, cells) else access.but(use=DATA)
        holds_one = any(overlaps(cell, access.region) for cell in cells)
        is_integer = access.buffer.dtype.kind in "iu"
        return access.but(use=SIGNAL) if holds_one and is_integer else access


class HandoverMade(NamedTuple):
    """A hand-over, and who made it."""

    task: Task
    unit: int
    handover: Handover


class LongStall(NamedTuple):
    """A time in which a submit waited, and no task retired."""

    task: Task
    resource: str
    length: int
    slowest: Task  # of those that ran meanwhile


class Clash(NamedTuple):
    """Two units of a NumPy task that were found to conflict, by running them in both orders."""

    first: Access
    second: Access
    is_read: bool  # the second writes another value after the first, so it reads what that wrote


@attrs.define(slots=False)
class Recording:
    """Given the same calls and outcomes, its answers do not depend on the order of the run."""

    config: Config
    has_data: bool
    calls: list[Call] = attrs.Factory(list)
    launches: Sequence[Launch] = (ALONE,)
    passed: set[TaskId] = attrs.Factory(set)  # tasks whose predicate was true
    seen_writes: dict[TaskId, list[Access]] = attrs.Factory(dict)  # of NumPy kernels
    parts: dict[TaskId, Parts] = attrs.Factory(dict)  # the observations of C++ and async ones
    handovers: list[HandoverMade] = attrs.Factory(list)  # in the run's order
    cells: SignalCells = attrs.Factory(SignalCells)
    long_stalls: list[LongStall] = attrs.Factory(list)
    poison_reads: PoisonReads = attrs.Factory(dict)
    escapes: list[Escape] = attrs.Factory(list)  # those that no observation has
    is_poison_harmless: bool = False  # a run with other poison has given the same results
    strays: dict[Buffer, Region] = attrs.Factory(dict)  # changed, though no write of them was seen
    clashes: dict[TaskId, Clash] = attrs.Factory(dict)
    has_swapped_units: bool = False  # every NumPy task was tried in both orders
    got: int = 0  # a checksum of all that gets returned
    reuses_heap: bool = False
    is_computed: bool = True  # where there is data, every result really was
    skips_reference: bool = False  # it has one, but is too large to be compared with that
    finished: bool = False
    was_stopped: bool = False  # it did not fail, but could not be followed to its end
    interrupted_kernels: Collection[int] = ()  # those that would have been observed, had it gone on
    assumptions: list[str] = attrs.Factory(list)
    unmatched_assumptions: list[str] = attrs.Factory(list)  # names that no tensor had
    gaps: list[Gap] = attrs.Factory(list)  # those that its observations do not show
    limits: list[str] = attrs.Factory(list)  # what no check of such a program covers
    logged: list[str] = attrs.Factory(list)  # the orchestration's own first messages
    imported_edges: dict[TaskId, list[Edge]] | None = None  # trusted in place of the rules

    @functools.cached_property
    def observations(self) -> dict[TaskId, dict[int, Observation]]:
        """By task and unit. Ask only once the run has ended."""
        return {
            task: {unit: joined(parts) for unit, parts in units.items()}
            for task, units in self.parts.items()
        }

    def sort_by_launch(self) -> None:
        """How launches interleave depends on the schedule, and what is found of them must not."""
        if len(self.launches) > 1:
            calls = by_launch(self.calls)
            numbers = None, *(launch.number for launch in self.launches)
            self.calls[:] = [call for number in numbers for call in calls[number]]

    def each_launch(self) -> Iterator["Recording"]:
        """What it has of each launch on a chip, as if that had been all of the run."""
        if len(self.launches) == 1 and self.launches[0].is_alone:
            yield self
            return
        calls, handovers = by_launch(self.calls), collections.defaultdict(list)
        for made in self.handovers:
            handovers[made.task.id.launch].append(made)
        for launch in (launch for launch in self.launches if launch.chip is not None):
            own = calls[launch.number]
            tasks = [call.id for call in own if isinstance(call, Task)]
            part = attrs.evolve(
                self,
                config=launch.configured(self.config),
                calls=own,
                launches=[launch],
                parts={task: self.parts[task] for task in tasks if task in self.parts},
                handovers=handovers[launch.number],
            )
            part.has_rewrapped = self.has_rewrapped
            yield part

    def arguments_passed(self, *directions: Direction) -> list[Buffer]:
        """The run's own arguments that its target says are copied in these ways."""
        externals = (call for call in self.calls if isinstance(call, External))
        return [call.tensor.buffer for call in externals if call.direction in directions]

    @functools.cached_property
    def has_gap_in_windows(self) -> bool:
        """Whether some task that could notify a peer, or wait for one, was not followed."""
        tasks = (c for c in self.calls if isinstance(c, Task) and c.id in self.observations)
        return any(
            unit.fallback and unit.fallback.cause in CAUSES
            for task in filter(reaches_windows, tasks)
            for unit in self.observations[task.id].values()
        )

    def ran(self, task: Task) -> bool:
        """Whether its kernels ran, or were sure to if the run had gone on."""
        return task.op == "task" and (task.predicate is None or task.id in self.passed)

    def is_observed(self, task: Task) -> bool:
        return task.id in self.observations and is_whole(task, self.observations[task.id])

    def is_cut_off(self, task: Task) -> bool:
        """Whether the run ended before it was observed in full. What it did so far then counts."""
        units = self.observations.get(task.id, {}).values()
        if self.is_observed(task) or any(unit.fallback for unit in units):
            return False
        due = self.interrupted_kernels
        is_due = bool(due and task.lanes) and all(kernel.number in due for _, kernel in task.lanes)
        return is_due or any(unit.goes_on for unit in units)

    def may_use_poison(self) -> bool:
        """Whether a call that met poison had an effect, and nothing tells if that depends on it."""
        reads = [read for reads in self.poison_reads.values() for read in reads]
        is_known = self.is_poison_harmless or any(read.shows for read in reads)
        return not is_known and any(read.effect for read in reads)

    def seen_writes_of(self, task: Task) -> list[Access]:
        """Unit by unit."""
        return sorted(self.seen_writes.get(task.id, ()), key=lambda write: write.unit or 0)

    def accesses(self, call: Task | Accessor) -> list[Access]:
        """The accesses by which a call can conflict with other calls."""
        accesses = self._through_views(call)
        if self.has_rewrapped:
            accesses = [access.in_base() for access in accesses]
        if self.parts and isinstance(call, Task):
            may_signal = bool(self.cells) and (call.id in self.parts or not self.finished)
            return [
                self.cells.classify(a, may_signal) if may_signal or a.use else a for a in accesses
            ]
        return accesses

    @functools.cached_property
    def has_rewrapped(self) -> bool:
        return any(isinstance(call, External) and call.tensor.buffer.base for call in self.calls)

    def _through_views(self, call: Task | Accessor) -> list[Access]:
        if isinstance(call, Accessor):
            mode = READ if call.op == "get" else WRITE
            return [Access(call, None, call.tensor.buffer, call.region, mode)]
        found = self._of_kernels(call) if self.ran(call) else []
        if test := call.predicate:
            found.insert(0, Access(call, None, test.tensor.buffer, test.region, READ))
        if call.id in self.seen_writes and not self.is_observed(call):
            # NO_DEP declares no write, so it writes what it changed and no other argument writes.
            writes = [access for access in found if access.mode is not READ]
            for seen in self.seen_writes_of(call):
                if seen.kind is INPUT:
                    found += seen.parts()
                elif seen.kind is NO_DEP and not call.args[seen.argument or 0].atomic:
                    others = [write.region for write in writes if write.buffer is seen.buffer]
                    left = subtract([part.region for part in seen.parts()], others)
                    found += [seen.but(region=region, runs=None) for region in left]
        return found

    def _of_kernels(self, task: Task) -> list[Access]:
        units = self.observations.get(task.id, {})
        if not (units or self.interrupted_kernels):
            return declared_accesses(task)
        seen = [access for unit in sorted(units) for access in units[unit].accesses]
        is_all = is_whole(task, units) or self.is_cut_off(task)
        return seen if is_all else seen + declared_accesses(task)
