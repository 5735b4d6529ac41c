"""``tmr check``, of one target or of many."""

import contextlib
from typing import Any

from rich.table import Table

import tmr_orchestrations as tmr
from tmr_orchestrations.cli import layout
from tmr_orchestrations.cli.options import Options, with_defaults
from tmr_orchestrations.cli.terminal import Answer, one_line, progress, table

_FOR_MANY = "all_cases", "exclude", "jobs"
_MOST_GAPS = 12


def answer(options: Options, show_all: bool, own: dict[str, Any]) -> Answer:
    """``own`` has the flags that only this command takes."""
    if options.case or options.schedule or options.log or own["report"]:
        own["all_cases"] = bool(own["all_cases"] and not options.case)  # whatever its default is
    keywords = options.keywords() | with_defaults(own)
    targets = keywords.pop("targets", [])
    many = {name: keywords.pop(name) for name in _FOR_MANY if name in keywords}
    if len(targets) == 1 and not many.get("all_cases") and not _is_searched(targets[0]):
        with progress("tasks completed") as bar:
            result = tmr.check(targets[0], **keywords, **bar)
        return Answer(
            result.ok, result.to_json(), layout.findings(result, show_all), result.lacks_kernels
        )
    with progress("checks done") as bar:
        suite = tmr.check_all(targets, **many, **keywords, progress=bar.get("progress"))
    return Answer(suite.ok, suite.to_json(), _page(suite, show_all), suite.is_refused)


def _is_searched(target: str) -> bool:
    """Whether it is a folder of targets. A PyPTO folder is one target."""
    with contextlib.suppress(tmr.UsageError, OSError):
        return tmr.find_targets(target) != [target]
    return True


def _page(suite: tmr.SuiteResult, show_all: bool) -> list[str | Table]:
    """Whatever needs reading comes first, so that the summary is the last thing in a CI log."""
    page: list[str | Table] = []
    for checked in suite.checks:
        heading, result = one_line(f"== {checked.title}"), checked.result
        if not result:
            message = checked.to_json()["error"]["message"].replace("\n", "\n  ")
            page.append(f"{heading}\nerror: {message}")
        elif not result.ok or result.findings or result.warnings:
            page += [heading, *layout.findings(result, show_all)]
    rows = [(checked.status, checked.title, checked.verdict) for checked in suite.checks]
    return [*page, table(["", "target", "verdict"], rows), _gaps(suite), suite.summary]


def _gaps(suite: tmr.SuiteResult) -> str:
    """A pass is never shown without what it leaves out."""
    results = [checked.result for checked in suite.checks if checked.result and checked.ok]
    each = [gap for result in results for gap in result.not_checked]
    lines = [one_line(f"  in {each.count(gap):,}: {gap}") for gap in dict.fromkeys(each)]
    if (more := len(lines) - _MOST_GAPS) > 0:
        lines[_MOST_GAPS:] = [f"  and {more:,} more, which --json lists"]
    return "\n".join(["not checked in those that passed:", *lines]) if lines else ""
