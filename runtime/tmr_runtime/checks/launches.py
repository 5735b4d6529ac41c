"""Finds tasks that do not fit their kernels: no code for the core, or too few arguments."""

from tmr_runtime.base.config import Lane
from tmr_runtime.base.wording import at, at_stack, many
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.calls.kernels import Kernel
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.record.accesses import Access, Fallback

_CORES = {"aic": "a cube core", "aiv": "a vector core"}


class LaunchCheck(Check):
    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        if isinstance(call, Accessor):
            return
        for lane, kernel in call.lanes:
            if kernel.registered_for and kernel.misfits(lane):
                self.groups.add(_unregistered(call, lane, kernel))
        if self.recording.parts:
            for unit in self.recording.observations.get(call.id, {}).values():
                if unit.fallback and unit.fallback.cause == "no_argument":
                    self.groups.add(_missing_argument(call, unit.fallback))


def _unregistered(task: Task, lane: Lane, kernel: Kernel) -> Finding:
    side, core = Side.of_call(task, "submit", f"to {lane}"), lane[:3]
    if kernel.registered_for == "nothing":
        cause, state = "unknown_id", "which is not among the target's kernels"
        fix = f"correct the id{at_stack(task.site)}, or register a kernel with that func_id"
    else:
        cause, state = "wrong_core", f"whose core_type is {kernel.registered_for}"
        fix = f"submit it to {_CORES[str(kernel.registered_for)]}{at_stack(task.site)}, "
        fix += f"or change its core_type to {core}"
    return Finding(
        kind="unregistered_kernel",
        summary=f"{task.name} gives {_CORES[core]} {kernel.name}, {state}",
        tensor="",
        first=side,
        second=side,
        cause=cause,
        why="the device builds each listed kernel for one kind of core, and has no other code",
        fix=fix,
    )


def _missing_argument(task: Task, stop: Fallback) -> Finding:
    given = f"{many(len(task.args), 'tensor')} and {many(len(task.scalars), 'scalar')}"
    word = stop.reason.removeprefix("it reads ")
    side = Side.of_call(task, "read", word, stop.line)
    return Finding(
        kind="missing_argument",
        summary=f"{task} reads {word}, and was given only {given}",
        tensor="",
        first=side,
        second=side,
        cause="never_given",
        why="a kernel's words are its tensors and then its scalars; the rest hold anything",
        fix=f"add the missing argument{at_stack(task.site)}, or correct the index{at(stop.line)}",
    )
