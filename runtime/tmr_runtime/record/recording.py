"""What the checker is given: a run's calls, and what came of each task."""

import functools

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import NO_DEP, Accessor, Call, External, Task
from tmr_runtime.edges.dependencies import Edge
from tmr_runtime.record.accesses import READ, WRITE, Access, declared_accesses
from tmr_runtime.record.observations import Observation, is_whole, may_wait, observed_accesses
from tmr_runtime.regions.elements import subtract


@attrs.define
class Recording:
    """Given the same calls and outcomes, its answers do not depend on the order of the run."""

    config: Config
    has_data: bool
    calls: list[Call] = attrs.Factory(list)
    passed: set[TaskId] = attrs.Factory(set)  # tasks whose predicate was true
    seen_writes: dict[TaskId, list[Access]] = attrs.Factory(dict)  # of NumPy kernels
    observations: dict[TaskId, dict[int, Observation]] = attrs.Factory(dict)  # of C++ ones, by unit
    is_computed: bool = True  # where there is data, every result really was
    finished: bool = False
    incomplete: bool = False  # it did not fail, but could not be followed to its end
    assumptions: list[str] = attrs.Factory(list)
    other_gaps: list[str] = attrs.Factory(list)  # what its program knows to be left out
    imported_edges: dict[TaskId, list[Edge]] | None = None  # trusted in place of the rules

    def ran(self, task: Task) -> bool:
        """Whether its kernels ran, or were sure to if the run had gone on."""
        return task.op == "task" and (task.predicate is None or task.id in self.passed)

    def is_observed(self, task: Task) -> bool:
        return task.id in self.observations and is_whole(task, self.observations[task.id])

    def seen_writes_of(self, task: Task) -> list[Access]:
        """Unit by unit."""
        return sorted(self.seen_writes.get(task.id, ()), key=lambda access: access.unit or 0)

    def accesses(self, call: Task | Accessor) -> list[Access]:
        """The accesses by which a call can conflict with other calls."""
        accesses = self._through_views(call)
        return [access.in_base() for access in accesses] if self._has_rewrapped else accesses

    @functools.cached_property
    def _has_rewrapped(self) -> bool:
        return any(isinstance(call, External) and call.tensor.buffer.base for call in self.calls)

    def _through_views(self, call: Task | Accessor) -> list[Access]:
        if isinstance(call, Accessor):
            mode = READ if call.op == "get" else WRITE
            return [Access(call, None, call.tensor.buffer, call.region, mode)]
        found = self._of_kernels(call) if self.ran(call) else []
        if test := call.predicate:
            found.insert(0, Access(call, None, test.tensor.buffer, test.region, READ))
        if call.id in self.seen_writes:
            # NO_DEP declares no write, so it writes what it changed and no other argument writes.
            writes = [access for access in found if access.mode is not READ]
            for seen in self.seen_writes_of(call):
                if seen.kind is NO_DEP and not call.args[seen.argument or 0].atomic:
                    others = [write.region for write in writes if write.buffer is seen.buffer]
                    found += [seen._replace(region=r) for r in subtract([seen.region], others)]
        return found

    def _of_kernels(self, task: Task) -> list[Access]:
        if not (units := self.observations.get(task.id)):
            return declared_accesses(task)
        seen = observed_accesses(task, units)
        if is_whole(task, units):
            return seen
        # A unit may have passed a wait at once, and then what it touched is ordered in unseen ways.
        kept = [access for access in seen if access.is_stray] if may_wait(units) else seen
        return kept + declared_accesses(task)
