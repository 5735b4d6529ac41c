"""Runs every check over a recording."""

import contextlib
import gc
from collections.abc import Iterator, Sequence

from tmr_runtime.calls.call import Accessor, Kind, Task
from tmr_runtime.checks.blocks import check_blocks
from tmr_runtime.checks.graph import Graph
from tmr_runtime.checks.initialization import InitializationCheck
from tmr_runtime.checks.lifetimes import LifetimeCheck
from tmr_runtime.checks.races import RaceCheck
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.findings.groups import Groups
from tmr_runtime.findings.report import Report, ranked
from tmr_runtime.findings.suppression import Suppression
from tmr_runtime.findings.tiles import mark_tiles
from tmr_runtime.record.accesses import accesses_of
from tmr_runtime.record.recording import Recording


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Checking makes many objects that last, and each collection would rescan the whole run."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def check(recording: Recording, suppressions: Sequence[Suppression] = ()) -> Report:
    """Everything that is wrong on the path that the run took, whatever its schedule was."""
    config = recording.config
    graph, groups = Graph(recording), Groups(suppressions)
    initialization = InitializationCheck(recording, graph, groups)
    visits = [RaceCheck(recording, graph, groups).visit, initialization.visit]
    if config.variant.reclaims:
        visits.append(LifetimeCheck(recording, graph, groups).visit)
    on_device = config.profile_name == "device"
    for node, call in enumerate(graph.calls):
        if isinstance(call, Task):
            initialization.create(call)
            check_blocks(call, recording, groups)
        elif not isinstance(call, Accessor):
            continue
        elif call.deps and on_device:
            groups.add_once(call, call, _needs_declared_deps(call))
        if accesses := accesses_of(call, recording):
            for visit in visits:
                visit(node, accesses)
    findings, silenced = groups.findings(silenced=False), groups.findings(silenced=True)
    return Report(
        config.profile_name,
        ranked(findings if recording.has_data else mark_tiles(findings, silenced)),
        silenced,
        groups.unused(),
        _not_checked(recording),
        imported=recording.imported_edges is not None,
        finished=recording.finished,
    )


def _not_checked(recording: Recording) -> list[str]:
    gaps = ["paths that other inputs would take"]
    if not recording.finished:
        gaps.append("calls after the failure")
    if recording.imported_edges is not None:
        gaps.append("new outputs, accessors, predicates and lifetimes, which the file lacks")
    elif not recording.has_data:
        gaps.append("what kernels really write (NO_DEP, footprints, blocks), as there is no data")
    tasks = [call for call in recording.calls if isinstance(call, Task)]
    if has_blocks := any(task.units > 1 for task in tasks):
        gaps.append("a block's reads of what another block of its task writes")
    no_dep = any(argument.kind is Kind.NO_DEP for task in tasks for argument in task.args)
    if recording.has_data and (has_blocks or no_dep):
        gaps.append("writes of an unchanged value, through NO_DEP or by a block with no footprint")
    return gaps


def _needs_declared_deps(call: Accessor) -> Finding:
    buffer = call.tensor.buffer
    side = Side.of(call, "read" if call.op == "get" else "write", buffer.describe(call.region))
    return Finding(
        kind="needs_declared_deps",
        severity="warning",
        summary=f"{call.kernel} has deps=, which today's device does not offer",
        tensor=buffer.name,
        first=side,
        second=side,
        cause="declared_deps",
        why="on the device an accessor waits only for what the TensorMap shows it",
        fix=f"in an auto scope, submit a dummy task with these dependencies and {buffer.name} as "
        "INOUT, then drop deps=",
    )
