"""Reruns that tell what a NumPy kernel reads, which cannot be seen in the checked run itself.

Those that look for a fault add what they learn to that run's recording, and say if they found one.
"""

import attrs

from tmr_actors.analyses.trial import trial_of
from tmr_actors.emulator import Settings, execute
from tmr_actors.instruments.recorder import Recorder
from tmr_actors.kernels.experiments.masking import open_arguments
from tmr_actors.kernels.experiments.swapping import can_swap
from tmr_actors.programs.protocol import Program
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.findings.result import Result
from tmr_runtime.record.extents import Extents
from tmr_runtime.record.recording import Recording
from tmr_runtime.regions.elements import lies_within


async def swap_units(program: Program, usual: Settings, first: Result) -> bool:
    """Try the blocks and lanes of each task in order, and then in reverse."""
    recording = first.recording
    tasks = {call.id: call for call in recording.calls if isinstance(call, Task) and can_swap(call)}
    if not tasks:
        return False
    tried = await execute(program, attrs.evolve(usual, swaps_units=True))
    for task_id, clash in tried.recording.clashes.items():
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
    for seen in (write for writes in again.recording.seen_writes.values() for write in writes):
        if not (task := tasks.get(_identity(seen.task))):
            continue
        write, footprint = (
            seen._replace(task=task),
            task.args[seen.argument].footprint_of(seen.unit),
        )
        if footprint is None or not (element := recording.strays.get(write.buffer)):
            continue
        if lies_within(element, list(write.regions)) and not lies_within(element, footprint):
            recording.seen_writes.setdefault(task.id, []).append(write._replace(regions=[element]))
            del recording.strays[write.buffer]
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
    again = Recording(usual.config, has_data=True)
    await execute(program, attrs.evolve(usual, extents=extents, instruments=[Recorder(again)]))
    same = (c for c in again.calls if isinstance(c, Task) and c.id in extents and c.id in tasks)
    return {c.id: extents[c.id] for c in same if _identity(c) == _identity(tasks[c.id])}


def _identity(call: Task | Accessor) -> tuple[object, ...]:
    """The same for a call in two runs of one path."""
    return call.order, call.kernel, call.site
