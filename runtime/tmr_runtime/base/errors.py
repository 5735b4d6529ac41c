"""The ways in which a run, or the reading of a file, can fail."""

import enum
import os
from collections.abc import Sequence
from typing import Any, Self

from tmr_runtime.base.gaps import Cause, Gap
from tmr_runtime.base.sites import Site, user_site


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
