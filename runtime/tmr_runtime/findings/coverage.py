"""Says how much of a run a check covers: its gaps, and what even a complete one leaves out."""

import collections
from collections.abc import Iterator, Mapping

from msgspec import structs

from tmr_runtime.base.errors import CAUSES, Cause, Gap, Gaps, default_read, distinct, supplying_fix
from tmr_runtime.base.wording import at, listed, many
from tmr_runtime.calls.call import NO_DEP, Task, is_async
from tmr_runtime.dispatch.handovers import Await, Bound, FromOtherChip, Handover
from tmr_runtime.dispatch.senders import reaches_windows
from tmr_runtime.record.accesses import ASSUMED, NO_SOURCE, Fallback
from tmr_runtime.record.recording import Recording

_MOST_ALIKE = 4  # kernels that each get a line, for one reason
_ACCEPT = "accept it in a suppression file"
_FIXES: dict[Cause, str] = {
    "not_compiled": "mend it, or give the target the include folders and macros that it needs",
    "no_body": "define the macro that keeps that code, or run the kernel on its own kind of core",
    "simulator_branch": "mend that error, so that the device's own branch can be run",
    "unknown_value": f"give values to the inputs that it comes from, or {_ACCEPT}",
    "other_chip": "check it with all its chips, as a scene, a script or a manifest with `chips`",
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


_UNFINISHED = Fallback("not_run", "the run ended first", cause="no_source")


class Coverage:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._tasks = [call for call in recording.calls if isinstance(call, Task)]
        seen = [task for task in self._tasks if task.id in recording.observations]
        self.asynchronous = list(filter(self._is_async, seen))
        self._whole_async = sum(map(recording.is_observed, self.asynchronous))
        self._declared = [task for task in self._tasks if not recording.is_observed(task)]

    def counts(self) -> dict[str, int]:
        """How many tasks were checked by what their kernels touched, and how many as declared."""
        recording = self._recording
        judged = (
            t for t in self._declared if t.id in recording.parts or not recording.is_cut_off(t)
        )
        declared = sum(map(recording.ran, judged)) + self._whole_async
        observed = len(self._tasks) - len(self._declared) - self._whole_async
        return {"observed": observed, "declared": declared}

    def limits(self) -> list[str]:
        """What no check of this recording can tell. Unlike gaps, these do not fail it."""
        recording, tasks = self._recording, self._declared
        limits = ["paths that other inputs would take", *recording.limits]
        if not (recording.finished or recording.was_stopped):
            limits.append("calls after the failure")
        if recording.imported_edges is not None:
            limits.append("new outputs, accessors, predicates and lifetimes, which the file lacks")
        elif recording.observations or recording.interrupted_kernels:
            limits += [*self._fallbacks(), *self._undecided_waits()]
            tasks = [task for task in tasks if task.id not in recording.observations]
        elif not recording.has_data:
            limits += [
                "what kernels really write (NO_DEP, footprints, blocks), as there is no data"
            ]
        if any(map(reaches_windows, self._declared)) and not recording.has_data:
            limits.append("what the kernels that were not run do in other chips' windows")
        if has_blocks := any(task.units > 1 for task in tasks):
            unswayed = (
                ", where swapping the two changes nothing" if recording.has_swapped_units else ""
            )
            limits.append(f"a block's reads of what another block of its task writes{unswayed}")
        if recording.may_use_poison():
            limits.append(
                "whether the unwritten elements that some calls were given affect results"
            )
        no_dep = any(argument.kind is NO_DEP for task in tasks for argument in task.args)
        if recording.has_data and (has_blocks or no_dep):
            unseen = "through NO_DEP or by a block with no footprint"
            limits.append(f"writes of an unchanged value, {unseen}")
        if self.asynchronous:
            limits.append(
                "an async kernel's reads before its last wait or after its last write, "
                "its writes of an unchanged value, "
                "and, if it has no footprint, its reads of what other blocks or lanes write"
            )
        return limits

    def sourceless(self) -> list[str]:
        """A line for each kernel that has no source, in a program whose other kernels have."""
        names = {
            task.unit(number)[2].name: None
            for task in self._declared
            for number, unit in self._recording.observations.get(task.id, {}).items()
            if unit.fallback == NO_SOURCE
        }
        doubt = "so races can be missed or be false"
        return [f"{name} was not run, {doubt}: {NO_SOURCE.reason}" for name in names]

    def _is_async(self, task: Task) -> bool:
        """A program file has no kernels, but there a unit's assumed reads come last."""
        for unit in self._recording.observations[task.id].values():
            if unit.accesses and unit.accesses[-1].use is ASSUMED:
                return True
        return is_async(task)

    def _undecided_waits(self) -> list[str]:
        limits = (_limit_at(made, task, unit) for task, unit, made in self._recording.handovers)
        return list(dict.fromkeys(filter(None, limits)))

    def _fallbacks(self) -> list[str]:
        """One for each kernel and line that is no gap, with the reason that its first task gave."""
        counts = collections.Counter[tuple[str, str | None]]()
        reasons: dict[tuple[str, str | None], str] = {}
        for task in filter(self._recording.ran, self._declared):
            units = self._recording.observations.get(task.id, {})
            stops = [(task.unit(n)[2].name, units[n].fallback) for n in sorted(units)]
            found = [(name, why) for name, why in stops if why]
            if not found and (units or not all(kernel.body for _, kernel in task.lanes)):
                found = [] if self._recording.finished else [(task.kernel, _UNFINISHED)]
            found = [(name, why) for name, why in found if why.cause not in CAUSES]
            for name, why in found:
                reasons.setdefault((name, why.line), why.reason)
            counts.update({(name, why.line): 1 for name, why in found})
        by_reason = collections.defaultdict[str, list[tuple[str, str | None]]](list)
        for place, reason in reasons.items():
            by_reason[reason].append(place)
        return [
            f"what {touching} in {many(count, 'task')}{at(line)}: {reason}"
            for reason, places in by_reason.items()
            for touching, count, line in _folded(places, counts)
        ]


def _folded(
    places: list[tuple[str, str | None]], counts: Mapping[tuple[str, str | None], int]
) -> list[tuple[str, int, str | None]]:
    if len(places) <= _MOST_ALIKE:
        return [(f"{name} really touches", counts[name, line], line) for name, line in places]
    names = listed(list(dict.fromkeys(name for name, _ in places)))
    return [(f"{names} really touch", sum(counts[place] for place in places), None)]


def _limit_at(made: Handover, task: Task, unit: int) -> str | None:
    if not isinstance(made, Await):
        return None
    who = f"{task.unit(unit)[2].name}{at(made.line)}"
    if made.is_ticket:
        return f"the paths that {who} would take if its atomics came in another order"
    if made.bound is Bound.FAR:
        return f"whether the loop of {who}, which counts its turns, gives up in the end"
    return None
