"""The ways in which a run, or the reading of a file, can fail or fall short."""

import enum
import itertools
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import msgspec
from msgspec import structs

from tmr_runtime.base.sites import Site, user_site
from tmr_runtime.base.wording import at, join_lines, listed, one_line

T = TypeVar("T")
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
    "out_of_time",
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


_MOST_OF_A_CAUSE = 3  # that are told in full


def paragraphs(gaps: Iterable[Gap]) -> list[str]:
    """Cause by cause, one for each of the first things to supply, and one for all the rest."""
    texts = []
    for cause, own in _by_cause(gaps):
        alike: dict[object, list[Gap]] = {}
        for gap in own:
            alike.setdefault((gap.tensor, gap.fix) if gap.tensor else gap.key, []).append(gap)
        groups, rest = _first_few(list(alike.values()))
        for first, *others in groups:
            lines = [f"incomplete[{cause}]: cannot tell {first.what}", f"  why    {first.why}"]
            if places := [" at ".join(filter(None, [gap.kernel, gap.line])) for gap in others]:
                lines.append(f"  also   {listed(places)}")
            texts.append(join_lines([*lines, f"  fix    {first.fix}"]))
        if rest:
            more = _more([gap for group in rest for gap in group])
            texts.append(one_line(f"incomplete[{cause}]: {more}"))
    return texts


def briefs(gaps: Iterable[Gap]) -> Iterator[str]:
    """The same, with a line for each."""
    for cause, own in _by_cause(gaps):
        first, rest = _first_few(own)
        yield from (gap.brief for gap in first)
        yield from [f"for the cause {cause}, {_more(rest)}"] if rest else []


def _by_cause(gaps: Iterable[Gap]) -> Iterator[tuple[Cause, list[Gap]]]:
    ordered = sorted(gaps, key=lambda gap: CAUSES.index(gap.cause))
    return ((cause, list(own)) for cause, own in itertools.groupby(ordered, lambda g: g.cause))


def _first_few(items: list[T]) -> tuple[list[T], list[T]]:
    count = len(items) if len(items) <= _MOST_OF_A_CAUSE + 1 else _MOST_OF_A_CAUSE
    return items[:count], items[count:]


def _more(gaps: list[Gap]) -> str:
    names = dict.fromkeys(gap.kernel or gap.tensor or gap.line or gap.what for gap in gaps)
    return f"{len(gaps):,} more places, which --json lists: in {listed(list(names))}"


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


class ErrorCode(enum.IntEnum):
    """The device's own fatal codes."""

    SCOPE_DEADLOCK = 1
    HEAP_RING_DEADLOCK = 2
    FLOW_CONTROL_DEADLOCK = 3
    DEP_POOL_OVERFLOW = 4
    INVALID_ARGS = 5
    REQUIRE_SYNC_START_INVALID = 7
    TENSOR_WAIT_TIMEOUT = 8
    EXPLICIT_ORCH_FATAL = 9
    SCOPE_TASKS_OVERFLOW = 10
    TENSORMAP_OVERFLOW = 11
    SCHEDULER_TIMEOUT = 100
    ASYNC_COMPLETION_INVALID = 101
    ASYNC_WAIT_OVERFLOW = 102
    ASYNC_REGISTRATION_FAILED = 103
    READY_QUEUE_OVERFLOW = 104


class RunError(Exception):
    """An error that ended a run. ``schedule`` replays it; ``findings`` were made before it."""

    schedule: str | None = None
    findings: Sequence[Any] = ()  # each a Finding, which this layer cannot import
    site: Site | None = None

    def at(self, site: Site | None) -> Self:
        """This error, with the line that a code host should show it on."""
        self.site = site
        return self

    def __reduce__(self) -> tuple[object, ...]:
        # Pickling would drop the cause, which explore() sends home from other processes.
        return type(self), self.args, vars(self) | {"__cause__": self.__cause__}


class FatalError(RunError):
    """A deadlock, a misuse of the API, or the orchestration's own ``report_fatal``."""

    def __init__(self, code: ErrorCode, message: str, site: Site | None = None) -> None:
        super().__init__(code, message, site)
        self.code = code
        self.site = site
        self.message = f"{site}: {message}" if site else message

    def __str__(self) -> str:
        return f"{self.code.name} (code {self.code.value}): {self.message}"


class KernelError(RunError):
    """A kernel raised. The original exception is the ``__cause__``."""

    task: str | None = None  # the id of the one that it ran for

    def of(self, task: object, line: Site | None) -> Self:
        self.task = str(task)
        return self.at(line)


class CrashError(RunError):
    """A C++ orchestration crashed, failed an assertion, or let an exception escape."""


class IncompleteError(RunError):
    """A C++ orchestration needed a value that nobody computed, or could not be followed further."""

    def __init__(self, gap: Gap) -> None:
        super().__init__(gap)
        self.gap = gap
        self.site = gap.line if isinstance(gap.line, Site) else None

    def __str__(self) -> str:
        place = f"{self.gap.line}: " if self.gap.line else ""
        return f"{place}{self.gap.why}\n  fix    {self.gap.fix}"

    @classmethod
    def stop(
        cls, cause: Cause, site: str | None, why: str, fix: str, tensor: str | None = None
    ) -> Self:
        what = f"what the orchestration does after {site or 'it was stopped'}"
        return cls(Gap(cause=cause, what=what, why=why, fix=fix, line=site, tensor=tensor))


class FormatError(ValueError):
    """A file or token cannot be read. The message names the place and the cause."""

    @classmethod
    def at(cls, path: str | os.PathLike[str], line: int | None, cause: object) -> Self:
        return cls(f"{os.fspath(path)}{f':{line}' if line else ''}: {cause}")


class BuildError(FormatError):
    """A C++ orchestration cannot be compiled or loaded, or there is no compiler."""


def reported(code: int, message: str, site: Site | None) -> FatalError:
    """The error that an orchestration reports of itself."""
    if code not in list(ErrorCode):
        codes = ", ".join(str(known.value) for known in ErrorCode)
        message, code = f"{message} (code {code!r} is none of {codes})", ErrorCode.INVALID_ARGS
    return FatalError(ErrorCode(code), message, site)


def misuse(message: str, site: Site | None = None) -> FatalError:
    """An ``INVALID_ARGS`` error at ``site``, by default the user's line that is running now."""
    return FatalError(ErrorCode.INVALID_ARGS, message, site or user_site())
