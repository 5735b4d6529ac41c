"""A suppression: one group of findings that the user has declared harmless."""

import fnmatch
from typing import Annotated

import msgspec


class Suppression(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    kind: str
    first: str = "*"
    second: str = "*"
    argument: Annotated[int, msgspec.Meta(ge=0)] | None = None
    count: Annotated[int, msgspec.Meta(ge=0)] | None = None  # the most that it silences, in all
    reason: str

    def matches(self, kind: str, first: str, second: str, argument: int | None) -> bool:
        return (
            kind == self.kind.lower()
            and _names(self.first, first)
            and _names(self.second, second)
            and self.argument in (None, argument)
        )

    def __str__(self) -> str:
        argument = "" if self.argument is None else f", argument {self.argument}"
        return f"{self.kind} of {self.first} and {self.second}{argument}"


def _names(pattern: str, kernels: str) -> bool:
    """A MIX task's kernels are joined by ``+``, and any one of them stands for the task."""
    return any(fnmatch.fnmatchcase(name, pattern) for name in [kernels, *kernels.split("+")])
