"""Reruns that tell what a NumPy kernel reads, which cannot be seen in the checked run itself.

Those that look for a fault add what they learn to that run's recording, and say if they found one.
"""

from functools import partial

import attrs

from tmr_actors.analyses.trial import trial_of
from tmr_actors.emulator import Settings, execute
from tmr_actors.instruments.recorder import Recorder
from tmr_actors.kernels.numpy.masking import mask, open_arguments
from tmr_actors.kernels.numpy.swapping import can_swap, swap
from tmr_actors.programs.protocol import Program
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.findings.report import Result
from tmr_runtime.record.recording import Clash, Extents, Recording
from tmr_runtime.regions.elements import lies_within


async def swap_units(program: Program, usual: Settings, first: Result) -> bool:
    """Try the blocks and lanes of each task in order, and then in reverse."""
    recording = first.recording
    tasks = {call.id: call for call in recording.calls if isinstance(call, Task) and can_swap(call)}
    if not tasks:
        return False
    clashes: dict[TaskId, Clash] = {}
    tried = await execute(program, attrs.evolve(usual, experiment=partial(swap, clashes)))
    for task_id, clash in clashes.items():
        # A race may have sent this run down another path.
        if task_id in tasks and _identity(tasks[task_id]) == _identity(clash.first.call):
            recording.clashes[task_id] = clash
    recording.has_swapped_units = not tried.error
    return bool(recording.clashes)


async def blame_strays(program: Program, usual: Settings, first: Result) -> bool:
    """Find who changed the elements that only a shadow showed to have changed."""
    recording = first.recording
    if not recording.strays:
        return False
    suspects = {buffer.key: element.offset for buffer, element in recording.strays.items()}
    again = await execute(program, attrs.evolve(usual, check=True, suspects=suspects))
    tasks = {_identity(call): call for call in recording.calls if isinstance(call, Task)}
    for write in (write for writes in again.recording.seen_writes.values() for write in writes):
        if not (task := tasks.get(_identity(write.call))):
            continue
        argument = task.args[write.argument or 0]
        buffer, footprint = argument.tensor.buffer, argument.footprint_of(write.unit or 0)
        if not (element := recording.strays.get(buffer)):
            continue
        is_allowed = not write.is_stray and (footprint is None or lies_within(element, footprint))
        if not is_allowed and lies_within(element, [part.region for part in write.parts()]):
            stray = write.but(call=task, buffer=buffer, region=element, runs=None)
            recording.seen_writes.setdefault(task.id, []).append(stray)
            del recording.strays[buffer]
    return True


async def vary_poison(program: Program, usual: Settings, first: Result) -> bool:
    """Start new outputs with other bytes: only a program that reads them gives other results."""
    recording = first.recording
    if first.error or not recording.may_use_poison() or usual.plan == "live":
        return False
    outcome, varied = trial_of(first).outcome, attrs.evolve(usual, other_poison=True)
    if trial_of(await execute(program, varied)).outcome == outcome:
        recording.is_poison_harmless = True
        return False
    if trial_of(await execute(program, usual)).outcome != outcome:
        return False  # it differs from run to run anyway
    others = (await execute(program, attrs.evolve(varied, check=True))).recording.poison_reads
    effects = {(_identity(c), read.argument): read.effect for c in others for read in others[c]}
    swayed = [
        read
        for call, reads in recording.poison_reads.items()
        for read in reads
        if read.effect and read.effect != effects.get((_identity(call), read.argument))
    ]
    for read in swayed[-1:]:  # the nearest to the results; the checker follows it back
        read.shows = True
    return bool(swayed)


async def measure_extents(program: Program, usual: Settings, recording: Recording) -> Extents:
    """Hide from each task the parts of its writable views that it does not change."""
    calls, extents = recording.calls, Extents()
    tasks = {call.id: call for call in calls if isinstance(call, Task) and open_arguments(call)}
    if not (tasks and recording.has_data and recording.is_computed):
        return extents
    again, masked = Recording(usual.config, has_data=True), partial(mask, extents)
    await execute(program, attrs.evolve(usual, experiment=masked, instruments=[Recorder(again)]))
    same = (c for c in again.calls if isinstance(c, Task) and c.id in extents and c.id in tasks)
    return {c.id: extents[c.id] for c in same if _identity(c) == _identity(tasks[c.id])}


def _identity(call: Task | Accessor) -> tuple[object, ...]:
    """The same for a call in two runs of one path."""
    return call.scope.launch, call.order, call.kernel, call.site
