"""Finds the gaps that a recording shows: what keeps its check from being complete."""

import collections
from collections.abc import Iterator

from msgspec import structs

from tmr_runtime.base.gaps import CAUSES, Cause, Gap, Gaps, default_read, distinct, supplying_fix
from tmr_runtime.base.wording import at, many
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch.handovers import FromOtherChip
from tmr_runtime.record.observations import Fallback
from tmr_runtime.record.recording import Recording

_ACCEPT = "accept it in a suppression file"
_FIXES: dict[Cause, str] = {
    "not_compiled": "mend it, or give the target the include folders and macros that it needs",
    "no_body": "define the macro that keeps that code, or run the kernel on its own kind of core",
    "simulator_branch": "mend that error, so that the device's own branch can be run",
    "unknown_value": f"tile arithmetic is not computed: give it a NumPy stand-in, or {_ACCEPT}",
    "other_chip": f"each chip is checked alone, so {_ACCEPT}",
    "undecided_wait": f"get the kernel that it waits for observed, or {_ACCEPT}",
    "unseen_access": "touch tensors only in the kernel's own code: copy the values in or out",
    "stopped": f"mend what stopped it, or {_ACCEPT}",
}


def gaps_of(recording: Recording) -> list[Gap]:
    """Those that the run noted, and those that its calls and observations show."""
    tasks = [call for call in recording.calls if isinstance(call, Task)]
    shown = Gaps([*_unobserved(recording, tasks), *_waits_let_through(recording)])
    for task in tasks if recording.observations else ():
        for gap in _in_units(recording, task):
            shown.add(gap)
    if recording.finished and all(task.op == "alloc" for task in tasks):
        shown.add(_no_tasks(recording))
    return list(Gaps(distinct([*shown, *recording.gaps])))


def not_compiled(kernel: str, error: str, line: str | None) -> Gap:
    why = f"it does not compile{at(line)}: {error}"
    fix = _FIXES["not_compiled"] if line else "restore that file, or mend what the message names"
    return Gap(
        cause="not_compiled", what=f"what {kernel} does", why=why, fix=fix, kernel=kernel, line=line
    )


def _unobserved(recording: Recording, tasks: list[Task]) -> Iterator[Gap]:
    counts = collections.Counter[tuple[object, ...]]()
    examples: dict[tuple[object, ...], tuple[str, Fallback]] = {}
    for task in tasks if recording.observations else ():
        stops: dict[tuple[object, ...], tuple[str, Fallback]] = {
            (name, s.cause, s.line, s.tensor): (name, s) for name, s in _stops(recording, task)
        }
        counts.update(stops.keys())
        for key, example in stops.items():
            examples.setdefault(key, example)
    for key, count in counts.items():
        name, stop = examples[key]
        cause = CAUSES[CAUSES.index(stop.cause)]
        yield Gap(
            cause=cause,
            what=f"what {name} really touches in {many(count, 'task')}{at(stop.line)}",
            why=stop.reason,
            fix=supplying_fix(stop.tensor) if stop.tensor else _FIXES.get(cause, _ACCEPT),
            kernel=name,
            line=stop.line,
            tensor=stop.tensor,
            count=count,
        )


def _stops(recording: Recording, task: Task) -> list[tuple[str, Fallback]]:
    """Why its units fell back, less the waits that only follow from another gap or an error."""
    units = recording.observations.get(task.id, {})
    stops = [(task.unit(n)[2].name, stop) for n in sorted(units) if (stop := units[n].fallback)]
    chosen = "undecided_wait", "no_source", "unknown_input"
    has_other_cause = not recording.finished or any(s.cause not in chosen for _, s in stops)
    return [
        (name, stop)
        for name, stop in stops
        if stop.cause in CAUSES and not (stop.cause == "undecided_wait" and has_other_cause)
    ]


def _in_units(recording: Recording, task: Task) -> Iterator[Gap]:
    for number, unit in recording.observations.get(task.id, {}).items():
        if not (unit.defaults or unit.is_simulated):
            continue
        name = task.unit(number)[2].name
        for read in unit.defaults:
            if not (read.cell and recording.cells.holds(read.cell)):
                yield default_read(read.tensor, name, read.line, name)
        if unit.is_simulated:
            yield simulated(name)


def simulated(kernel: str, error: str | None = None, line: str | None = None) -> Gap:
    gap = Gap(
        cause="simulator_branch",
        what=f"what the device's branch of {kernel} does",
        why="it compiles only with __CPU_SIM",
        fix=_FIXES["simulator_branch"],
        kernel=kernel,
    )
    return structs.replace(gap, why=f"{gap.why}; without it{at(line)}: {error}") if error else gap


def _waits_let_through(recording: Recording) -> Iterator[Gap]:
    for task, unit, wait in recording.handovers:
        if isinstance(wait, FromOtherChip):
            name = task.unit(unit)[2].name
            yield Gap(
                cause="other_chip",
                what=f"whether the wait of {name}{at(wait.line)} ends, or what it guards",
                why="only another chip could end it, so it was let through",
                fix=_FIXES["other_chip"],
                kernel=name,
                line=wait.line,
            )


def _no_tasks(recording: Recording) -> Gap:
    logged = "; ".join(recording.logged)
    return Gap(
        cause="no_tasks",
        what="what the program's tasks do",
        why="no task was submitted"
        + (f", and the orchestration logged: {logged}" if logged else ""),
        fix="give it the arguments that it needs to do its work",
    )
