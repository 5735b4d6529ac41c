"""A suppression: findings that the user has declared harmless, or gaps that they accept."""

import fnmatch
from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec

from tmr_runtime.base.gaps import Gap

INCOMPLETE = "incomplete"  # the kind of an entry that accepts gaps
FOR_FINDINGS = "first", "second", "argument", "count"
FOR_GAPS = "cause", "kernel", "line", "tensor"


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
        if self.kind.lower() == INCOMPLETE:
            given = [f"{key} {value}" for key in FOR_GAPS if (value := getattr(self, key))]
            return ", ".join([INCOMPLETE, *given])
        argument = "" if self.argument is None else f", argument {self.argument}"
        return f"{self.kind} of {self.first} and {self.second}{argument}"


def unaccepted(gaps: Iterable[Gap], suppressions: Sequence[Suppression]) -> list[Gap]:
    return [gap for gap in gaps if not any(entry.accepts(gap) for entry in suppressions)]


def _names(pattern: str, kernels: str) -> bool:
    """A MIX task's kernels are joined by ``+``, and any one of them stands for the task."""
    return any(fnmatch.fnmatchcase(name, pattern) for name in [kernels, *kernels.split("+")])
