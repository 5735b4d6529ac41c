"""The rules, and the suppressions that silence them. A finding's ``kind`` names its rule."""

import fnmatch
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec

from tmr_runtime.base.errors import Gap

Severity = Literal["error", "warning", "advice"]


class Rule(NamedTuple):
    severity: Severity  # the usual one: a check may lower a doubtful finding to a warning
    help: str


RULES = {
    "raw": Rule("error", "A read is not ordered after an earlier write of the same element."),
    "war": Rule("error", "A write is not ordered after an earlier read of the same element."),
    "waw": Rule("error", "A write is not ordered after an earlier write of the same element."),
    "scope_escape": Rule("error", "An output is used after its creator's scope has closed."),
    "unpinned_use": Rule("error", "An output can be reclaimed while a task is still using it."),
    "block_conflict": Rule("error", "One block or lane writes an element that another touches."),
    "cache_line_conflict": Rule("error", "A scalar store shares a line with an unordered store."),
    "pipe_race": Rule("error", "Two pipes of one core touch the same bytes, unordered."),
    "flag_never_set": Rule("error", "A pipe waits for a flag that is never set."),
    "flag_left_set": Rule("error", "A flag is set, and no wait takes it."),
    "tile_out_of_buffer": Rule("error", "A tile does not lie within its memory."),
    "stale_cache": Rule("error", "A core's data cache and global memory disagree."),
    "uninitialized_tile": Rule("warning", "An instruction reads a tile that nothing has written."),
    "undeclared_write": Rule("error", "A kernel writes outside its writable views."),
    "undeclared_read": Rule("error", "A C++ kernel reads a tensor outside its views."),
    "missing_argument": Rule("error", "A C++ kernel reads an argument that its task never gave."),
    "unregistered_kernel": Rule(
        "error", "A kernel id has no code for the core that it is sent to."
    ),
    "out_of_bounds": Rule("error", "A C++ kernel touches memory beside a tensor."),
    "footprint_violation": Rule("error", "A kernel was seen to write outside its footprint."),
    "uninitialized_read": Rule("error", "An output is read before anything has written it."),
    "unwritten_output": Rule("error", "Part of an OUT argument is never written."),
    "discarded_write": Rule("error", "An IN argument is written, and nothing reads the result."),
    "missed_signal": Rule("error", "A cell can move past the value that a kernel waits for."),
    "dep_pool_overflow": Rule("error", "A dependency pool can overflow on the device."),
    "needs_sync_start": Rule("warning", "Blocks wait for each other, but need not start together."),
    "queued_behind_waiter": Rule("warning", "A sender can be queued behind what waits for it."),
    "missing_fence": Rule("warning", "A store to another chip has no dsb before its notify."),
    "short_pipe_buffer": Rule("warning", "A two-way pipe's buffer holds only one ring."),
    "long_stall": Rule("warning", "A submit would outlast the device's time-out for room."),
    "order_dependent": Rule("warning", "There is no race, yet schedules give different results."),
    "needs_reader_tracking": Rule("warning", "This is safe here, but a race on today's device."),
    "needs_declared_deps": Rule("warning", "An accessor has `deps=`, which today's device lacks."),
}
RACES = ("raw", "war", "waw")
INSIDE_A_CORE = (
    *("pipe_race", "flag_never_set", "flag_left_set"),
    *("tile_out_of_buffer", "stale_cache", "uninitialized_tile", "missing_fence"),
)
LIFETIMES = ("scope_escape", "unpinned_use")


INCOMPLETE = "incomplete"  # the kind of an entry that accepts gaps
FOR_FINDINGS = "first", "second", "argument", "count"
FOR_GAPS = "cause", "kernel", "line", "tensor"
CHECK = "check"  # the kind of an entry that accepts how one of many checks is known to end
FOR_CHECKS = "target", "cause"
KEYS = {INCOMPLETE: FOR_GAPS, CHECK: FOR_CHECKS}  # all other kinds are those of findings
ENDINGS = "fatal_error", "wrong_result", "schedule_failure", "not_checked", "out_of_time"


class Suppression(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    kind: str
    first: str = "*"
    second: str = "*"
    argument: Annotated[int, msgspec.Meta(ge=0)] | None = None
    count: Annotated[int, msgspec.Meta(ge=0)] | None = None  # the most that it silences, in all
    cause: str | None = None
    kernel: str | None = None
    line: str | None = None
    tensor: str | None = None
    target: str | None = None
    reason: str

    def accepts(self, gap: Gap) -> bool:
        patterns = (self.kernel, gap.kernel), (self.line, gap.line), (self.tensor, gap.tensor)
        return (
            self.kind.lower() == INCOMPLETE
            and (self.cause or gap.cause).lower() == gap.cause
            and all(not glob or (name and _names(glob, name)) for glob, name in patterns)
        )

    def matches(self, kind: str, first: str, second: str, argument: int | None) -> bool:
        return (
            kind == self.kind.lower()
            and _names(self.first, first)
            and _names(self.second, second)
            and self.argument in (None, argument)
        )

    def __str__(self) -> str:
        if keys := KEYS.get(self.kind.lower()):
            given = [f"{key} {value}" for key in keys if (value := getattr(self, key))]
            return ", ".join([self.kind.lower(), *given])
        argument = "" if self.argument is None else f", argument {self.argument}"
        return f"{self.kind} of {self.first} and {self.second}{argument}"


def unaccepted(gaps: Iterable[Gap], suppressions: Sequence[Suppression]) -> list[Gap]:
    return [gap for gap in gaps if not any(entry.accepts(gap) for entry in suppressions)]


def _names(pattern: str, kernels: str) -> bool:
    """A MIX task's kernels are joined by ``+``, and any one of them stands for the task."""
    return any(fnmatch.fnmatchcase(name, pattern) for name in [kernels, *kernels.split("+")])
