"""What the checker is given: a run's calls, and what came of each task."""

import functools

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import NO_DEP, Accessor, Call, External, Task
from tmr_runtime.edges.dependencies import Edge
from tmr_runtime.record.accesses import READ, WRITE, Access, declared_accesses
from tmr_runtime.regions.elements import subtract


@attrs.define
class Recording:
    """Given the same calls and outcomes, its answers do not depend on the order of the run."""

    config: Config
    has_data: bool
    calls: list[Call] = attrs.Factory(list)
    passed: set[TaskId] = attrs.Factory(set)  # tasks whose predicate was true
    observed: dict[TaskId, list[Access]] = attrs.Factory(dict)  # as their units finished
    finished: bool = False
    incomplete: bool = False  # it did not fail, but could not be followed to its end
    assumptions: list[str] = attrs.Factory(list)
    other_gaps: list[str] = attrs.Factory(list)  # what its program knows to be left out
    imported_edges: dict[TaskId, list[Edge]] | None = None  # trusted in place of the rules

    def ran(self, task: Task) -> bool:
        """Whether its kernels ran, or were sure to if the run had gone on."""
        return task.op == "task" and (task.predicate is None or task.id in self.passed)

    def observed_of(self, task: Task) -> list[Access]:
        """A task's observed accesses, unit by unit."""
        return sorted(self.observed.get(task.id, ()), key=lambda access: access.unit or 0)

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
        found = declared_accesses(call) if self.ran(call) else []
        if test := call.predicate:
            found.insert(0, Access(call, None, test.tensor.buffer, test.region, READ))
        if call.id in self.observed:
            # NO_DEP declares no write, so it writes what it changed and no other argument writes.
            writes = [access for access in found if access.mode is not READ]
            for seen in self.observed_of(call):
                if seen.kind is NO_DEP and not call.args[seen.argument or 0].atomic:
                    others = [write.region for write in writes if write.buffer is seen.buffer]
                    found += [seen._replace(region=r) for r in subtract([seen.region], others)]
        return found

    def gaps(self) -> list[str]:
        """What no check of this recording can tell."""
        gaps = ["paths that other inputs would take", *self.other_gaps]
        if not self.finished:
            gaps.append(f"calls after {'it stopped' if self.incomplete else 'the failure'}")
        if self.imported_edges is not None:
            gaps.append("new outputs, accessors, predicates and lifetimes, which the file lacks")
        elif not self.has_data:
            gaps += ["what kernels really write (NO_DEP, footprints, blocks), as there is no data"]
        tasks = [call for call in self.calls if isinstance(call, Task)]
        if has_blocks := any(task.units > 1 for task in tasks):
            gaps.append("a block's reads of what another block of its task writes")
        no_dep = any(argument.kind is NO_DEP for task in tasks for argument in task.args)
        if self.has_data and (has_blocks or no_dep):
            unseen = "through NO_DEP or by a block with no footprint"
            gaps.append(f"writes of an unchanged value, {unseen}")
        return gaps
