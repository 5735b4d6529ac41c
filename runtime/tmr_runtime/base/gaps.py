"""Gaps: the parts of a program that a check could not cover. One that is not accepted makes the
check *incomplete*. They are data, from which the verdict, the exit status and every report follow.
"""

import shlex
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import structs

from tmr_runtime.base.lines import join_lines
from tmr_runtime.base.wording import at, listed

Cause = Literal[
    "not_compiled",
    "not_assembled",
    "no_body",
    "simulator_branch",
    "unknown_value",
    "default_values",
    "guessed_predicate",
    "other_chip",
    "undecided_wait",
    "unseen_access",
    "stopped",
    "not_verified",
    "no_tasks",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)  # those that the user can best act on come first


class Gap(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One cause of an incomplete check, at one place."""

    cause: Cause
    what: str  # words that can follow "cannot tell"
    why: str
    fix: str  # what to supply
    kernel: str | None = None
    line: str | None = None
    tensor: str | None = None  # whose values are lacking
    count: Annotated[int, msgspec.Meta(ge=1)] = 1  # how many tasks or calls it concerns

    @property
    def key(self) -> tuple[object, ...]:
        return self.cause, self.kernel, self.line, self.tensor

    @property
    def brief(self) -> str:
        return f"{self.what}: {self.why}"

    def __str__(self) -> str:
        return paragraphs([self])[0]


class Gaps:
    """Gathers gaps. Those of one cause and place become one, which the first of them words."""

    def __init__(self, gaps: Iterable[Gap] = ()) -> None:
        self._by_key: dict[tuple[object, ...], Gap] = {}
        for gap in gaps:
            self.add(gap)

    def __iter__(self) -> Iterator[Gap]:
        return iter(sorted(self._by_key.values(), key=lambda gap: CAUSES.index(gap.cause)))

    def add(self, gap: Gap) -> None:
        known = self._by_key.get(gap.key)
        self._by_key[gap.key] = structs.replace(known, count=known.count + 1) if known else gap


def distinct(gaps: Iterable[Gap]) -> list[Gap]:
    """For several accounts of the same gaps. The last of each is kept, and no count is added."""
    return list({gap.key: gap for gap in gaps}.values())


def paragraphs(gaps: Iterable[Gap]) -> list[str]:
    """One for each thing to supply, however many kernels and lines lack it."""
    alike: dict[object, list[Gap]] = {}
    for gap in gaps:
        lack = (gap.cause, gap.tensor, gap.fix) if gap.tensor else gap.key
        alike.setdefault(lack, []).append(gap)
    texts = []
    for first, *others in alike.values():
        lines = [f"incomplete[{first.cause}]: cannot tell {first.what}", f"  why    {first.why}"]
        if places := [" at ".join(filter(None, [gap.kernel, gap.line])) for gap in others]:
            lines.append(f"  also   {listed(places)}")
        texts.append(join_lines([*lines, f"  fix    {first.fix}"]))
    return texts


def supplying_fix(tensor: str) -> str:
    option = shlex.quote(f"{tensor}=VALUE")
    return f"supply a value with --assume {option}, or an input's own values with --data"


def default_read(tensor: str, reader: str, line: str | None, kernel: str | None = None) -> Gap:
    """``reader`` has used a zero that is there only because the manifest gives no values."""
    return Gap(
        cause="default_values",
        what=f"what the real values of {tensor} would make the program do",
        why=f"{reader} reads it{at(line)}, and zeros stand in for its values",
        fix=f"give {tensor} `values` in the manifest (0, if that is meant)",
        kernel=kernel,
        line=line,
        tensor=tensor,
    )
