"""Each subcommand: it calls the public function of its name, and lays the result out."""

import contextlib
import sys
from pathlib import Path
from typing import Any

from rich.table import Table

import tmr_orchestrations as tmr
import tmr_runtime
from tmr_orchestrations.cli import layout
from tmr_orchestrations.cli.options import CommonOptions
from tmr_orchestrations.cli.terminal import Answer, as_text, one_line, progress, table
from tmr_orchestrations.cli.watching import watch_or_be_watched

_FOR_MANY = {"targets", "all_cases", "exclude", "jobs", "shard"}
_MOST_GAPS = 12


def listing() -> Answer:
    examples = tmr.list_examples()
    rows = [(name, ", ".join(cases)) for name, cases in examples.items()]
    page = table(["example", "cases (the default first)"], rows)
    return Answer(True, {"examples": examples}, [page])


def run(options: CommonOptions) -> Answer:
    with progress("tasks completed") as bar:
        result = tmr.run(**options.keywords(), **bar)
    stats = None if result.error or result.incomplete else result.stats
    tables = layout.statistics(stats) if stats else []
    return Answer(result.ok, result.to_json(), [*tables, result.summary], result.lacks_kernels)


def check(options: CommonOptions, show_all: bool, watch: bool, own: dict[str, Any]) -> Answer:
    """``own`` has the flags that only this command takes."""
    if watch:
        watch_or_be_watched()
    if options.case or options.schedule or options.log or own["report"]:
        own["all_cases"] = bool(own["all_cases"] and not options.case)  # whatever its default is
    keywords = options.keywords(own | {"overrides": None})
    targets, is_wide = keywords.pop("targets", []), keywords.get("all_cases") or own["shard"]
    if len(targets) == 1 and not is_wide and not _is_searched(targets[0]):
        keywords = options.keywords({k: own[k] for k in own.keys() - _FOR_MANY}, targets[0])
        with progress("tasks completed") as bar:
            result = tmr.check(targets[0], **keywords, **bar)
        return Answer(
            result.ok, result.to_json(), layout.findings(result, show_all), result.lacks_kernels
        )
    with progress("checks done") as bar:
        suite = tmr.check_all(targets, **keywords, **bar)
    return Answer(suite.ok, suite.to_json(), _page(suite, show_all), suite.is_refused)


def explore(options: CommonOptions, runs: int, jobs: int, seed: int, show_all: bool) -> Answer:
    with progress("schedules", runs) as bar:
        keywords = options.keywords()
        result = tmr.explore(**keywords, runs=runs, jobs=jobs, seed=seed, **bar)
    page = [*layout.findings(result, show_all), layout.outcomes(result)]
    return Answer(result.ok, result.to_json(), page, result.lacks_kernels)


def why(options: CommonOptions, a: str, b: str) -> Answer:
    with progress("tasks completed") as bar:
        result = tmr.why(a=a, b=b, **options.keywords(), **bar)
    return Answer(result.ok, result.to_json(), [result.summary])


def size(options: CommonOptions) -> Answer:
    with progress("tasks completed") as bar:
        result = tmr.size(**options.keywords(), **bar)
    return Answer(result.ok, result.to_json(), layout.sizes(result), result.lacks_kernels)


def compare(
    options: CommonOptions, other: str | None, against: list[str], show_all: bool
) -> Answer:
    with progress("tasks completed") as bar:
        result = tmr.compare(other=other, against=against, **options.keywords(), **bar)
    return Answer(result.ok, result.to_json(), layout.comparison(result, show_all))


def advise(options: CommonOptions, manual: str | None, show_all: bool) -> Answer:
    with progress("tasks completed") as bar:
        result = tmr.advise(manual=manual, **options.keywords(), **bar)
    return Answer(
        result.ok, result.to_json(), layout.advice(result, show_all), result.lacks_kernels
    )


def export(log: Path, format: str, output: Path) -> Answer:
    with progress("lines read") as bar:
        done = tmr_runtime.export(log, format, output, progress=bar.get("progress"))
    fields = {"format": format, "output": str(output), "tasks": done.tasks, "error": None}
    fields |= {"complete": done.note is None, "note": done.note}
    lines = [f"warning: {done.note}"] if done.note else []
    lines.append(f"wrote {output}: {layout.many(done.tasks, 'task')}")
    if Path("/dev/stdout").exists() and output.samefile("/dev/stdout"):
        print(as_text(lines[0]), file=sys.stderr)  # the export is being piped, and must stay clean
        lines = []
    return Answer(True, fields, ["\n".join(lines)])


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
        if checked.status == "accepted":
            continue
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
