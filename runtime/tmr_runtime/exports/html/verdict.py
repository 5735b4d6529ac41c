"""The top of the page. It looks clean only if the log shows that nothing at all went wrong."""

from collections.abc import Sequence
from typing import Any, TypeGuard

from msgspec import UNSET

from tmr_runtime.base.errors import briefs, paragraphs
from tmr_runtime.formats.log.reading import Log
from tmr_runtime.record import events

_RESULTS = {True: "verified", False: "wrong", None: "not compared", UNSET: "not in this log"}
_OLDER = (
    "results are not in this log, which an older release wrote: the run may have failed "
    "verification, or under another schedule"
)


def verdict_of(log: Log, severities: Sequence[str], notes: Sequence[str]) -> dict[str, Any]:
    end = log.end
    found = end and end.verdict
    failures = _failures(end) if end else []
    trouble = _trouble(end, has_errors="error" in severities)
    gaps = (end and end.incomplete) or []
    if failures or "error" in severities:
        tone = "error"
    elif gaps:
        tone = "incomplete"
    elif severities or (end and end.warnings):
        tone = "warning"
    else:
        tone = "clean" if end and found and end.verified is not UNSET else "unknown"
    unchecked = (end and found and end.not_checked) or []
    named = {*briefs(gaps), *(gap.brief for gap in gaps)}
    return {
        "tone": tone,
        "headline": trouble or found or "not checked for races",
        "failures": [*failures, *paragraphs(gaps)],
        "failed": _failed_task(end),
        "results": end and _RESULTS[end.verified],
        "caveats": list(filter(None, [trouble and found, *notes, *_caveats(log)])),
        "not_checked": [line for line in unchecked if line not in named],
    }


def _failed_task(end: events.RunEnd | None) -> dict[str, str | None] | None:
    if not (isinstance(end, events.Fatal) and end.task):
        return None
    return {"task": end.task, "line": end.line or None, "message": end.message}


def _has_failed(end: events.RunEnd) -> TypeGuard[events.Fatal]:
    """A run that was stopped has not, provided that its log gives that as a gap."""
    return isinstance(end, events.Fatal) and not (end.name == "IncompleteError" and end.gaps)


def _trouble(end: events.RunEnd | None, has_errors: bool) -> str | None:
    """What matters more than the checker's verdict, if anything does."""
    if end is None:
        return "no verdict: the run's end is missing"
    if _has_failed(end):
        return f"the run failed: {end.name}{f' (code {end.code})' if end.code else ''}"
    if end.verified is False:
        return "the run failed verification"
    return "it fails when run again" if end.failures and not has_errors else None


def _failures(end: events.RunEnd) -> list[str]:
    failures = [end.message] if _has_failed(end) else []
    if end.verified is False:
        failures.append(f"wrong result: {end.mismatch or 'the log does not say how'}")
    for failure in end.failures or ():
        failures.append(f"another run: {failure.message}\n  replay   --schedule {failure.schedule}")
    return failures


def _caveats(log: Log) -> list[str]:
    end = log.end
    caveats = [log.note] if log.note else []
    if end:
        caveats += [f"warning: {warning}" for warning in end.warnings or ()]
        caveats += [f"this program did not allow the hold: {h}" for h in end.unkept_holds or ()]
        if end.verified is UNSET and not isinstance(end, events.Fatal):
            caveats.append(_OLDER)
        if end.verdict:
            return caveats
    if not log.start.check:
        caveats.append("the checker was off, so this run may have races: tmr check finds them")
    elif end:
        caveats.append("the checker did not get to run")
    return caveats
