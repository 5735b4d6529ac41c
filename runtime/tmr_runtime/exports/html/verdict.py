"""The top of the page. It looks clean only if the whole run was checked, and nothing was found."""

from collections.abc import Sequence
from typing import Any

from tmr_runtime.formats.log.reading import Log
from tmr_runtime.record import events


def verdict_of(log: Log, findings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    end = log.end
    failure = end if isinstance(end, events.Fatal) else None
    checked = end and end.verdict
    if failure:
        headline = f"the run failed: {failure.name}"
        headline += f" (code {failure.code})" if failure.code else ""
    elif end is None:
        headline = "no verdict: the run's end is missing"
    else:
        headline = checked or "not checked for races"
    if failure or any(finding["severity"] == "error" for finding in findings):
        tone = "error"
    else:
        tone = "warning" if findings else "clean" if checked else "unknown"
    caveats = [log.note, failure and checked]
    if end and checked:
        caveats.append(f"not checked: {'; '.join(end.not_checked or ())}")
    elif not log.start.check:
        caveats.append("the checker was off, so this run may have races: tmr check finds them")
    elif failure:
        caveats.append("the checker did not get to run")
    return {
        "tone": tone,
        "headline": headline,
        "failure": failure and failure.message,
        "caveats": list(filter(None, caveats)),
    }
