"""How the check of one target and case came out, even if it could not start."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import attrs

from tmr_orchestrations.commands.run import CheckResult
from tmr_orchestrations.targets.loading import Target, file_of, name_of
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.base.errors import FormatError, Gap, IncompleteError
from tmr_runtime.base.sites import Site, raising_site
from tmr_runtime.findings.finding import explain

REFUSALS = UsageError, FormatError, OSError, MemoryError
PROBLEMS = {
    "fatal_error": "The run ended in a deadlock, a misuse of the API, a crash or an exception.",
    "wrong_result": "The results differ from the reference, or fail their verification.",
    "incomplete_run": "Part of the program could not be checked.",
    "schedule_failure": "The run fails under another schedule.",
    "not_checked": "The target cannot be read, built or started, so nothing was checked.",
}


CheckStatus = Literal["passed", "failed", "incomplete", "not checked", "accepted"]


class Problem(NamedTuple):
    """Something that fails a check, and is no finding. Its kind is one of ``PROBLEMS``."""

    kind: str
    message: str
    site: Site | None = None
    names: tuple[str, ...] = ()  # what tells it from others of its kind


@attrs.frozen(repr=False)
class Checked:
    """One target and case. It has a ``result``, or else the ``error`` that kept it from running."""

    target: str
    case: str | None
    result: CheckResult | None
    error: Exception | None
    # The rest is for the files. It is worked out at once, while errors have their tracebacks.
    file: Path | None
    seconds: float = 0
    problems: list[Problem] = attrs.field()
    is_accepted: bool = False  # a suppression file knows of all those

    @problems.default
    def _problems(self) -> list[Problem]:
        if not self.result:
            return [Problem("not_checked", _cause(self.error))]
        faults = dict.fromkeys(each for run in self.result.programs for each in _problems_of(run))
        return [*faults, *map(_incomplete, self.result.incomplete)]

    @property
    def ok(self) -> bool:
        return self.is_accepted or bool(self.result and self.result.ok)

    @property
    def status(self) -> CheckStatus:
        if self.is_accepted:
            return "accepted"
        return self.result.status if self.result else "not checked"

    @property
    def is_refused(self) -> bool:
        return not self.is_accepted and (not self.result or self.result.lacks_kernels)

    @property
    def title(self) -> str:
        return f"{self.target} ({self.case})" if self.case else self.target

    @property
    def verdict(self) -> str:
        """In a line: what was found, or why nothing could be."""
        if not self.result:
            return self.problems[0].message.partition("\n")[0]
        kinds = dict.fromkeys(problem.kind.replace("_", " ") for problem in self.problems)
        kinds.pop("incomplete run", None)  # the result's own verdict says so
        return "; ".join([*kinds, self.result.verdict])

    def to_json(self) -> dict[str, Any]:
        head = {"target": self.target, "case": self.case, "status": self.status}
        if self.result:
            return head | self.result.to_json() | {"ok": self.ok, "status": self.status}
        error = {"code": None, "name": type(self.error).__name__, "message": _cause(self.error)}
        return head | {"ok": self.ok, "error": error}

    def __repr__(self) -> str:
        return f"<Checked {self.title!r}: {self.status}>"


def attempt(target: Target, case: str | None, check: Callable[[], CheckResult]) -> Checked:
    started = time.monotonic()
    try:
        result = check()
    except REFUSALS as error:
        return refused(target, case, error)
    return Checked(name_of(target), case, result, None, file_of(target), time.monotonic() - started)


def refused(target: Target, case: str | None, error: Exception) -> Checked:
    return Checked(name_of(target), case, None, error, file_of(target))


def _problems_of(result: CheckResult) -> Iterator[Problem]:
    replay = f"\n  replay --schedule {result.schedule}"
    if error := None if isinstance(result.error, IncompleteError) else result.error:
        yield Problem("fatal_error", explain(error) + replay, _site_of(error))
    elif result.mismatch:
        # The first failure is the checked run's own, and has the verifier's traceback.
        site = _site_of(result.failures[0].error) if result.failures else None
        yield Problem("wrong_result", result.mismatch + replay, site)
    # A witness's failure is told by its finding, unless that is a warning and so fails nothing.
    is_told = error or result.mismatch or any(f.severity == "error" for f in result.findings)
    for failure in result.failures:
        if failure.is_news or not is_told:
            yield Problem("schedule_failure", str(failure), _site_of(failure.error))


def _incomplete(gap: Gap) -> Problem:
    site = gap.line if gap.line is None or isinstance(gap.line, Site) else Site(gap.line)
    return Problem(
        "incomplete_run", str(gap), site, (gap.cause, gap.kernel or "", gap.tensor or "")
    )


def _site_of(error: Exception) -> Site | None:
    site = getattr(error, "site", None)
    return site if isinstance(site, Site) else raising_site(error.__cause__ or error)


def _cause(error: Exception | None) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"
