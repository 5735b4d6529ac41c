"""Each subcommand: it calls the public function of its name, and lays the result out."""

import sys
from pathlib import Path
from typing import Any

import tmr_orchestrations as tmr
import tmr_runtime
from tmr_orchestrations.cli import advice, checking, comparison, layout, sizes
from tmr_orchestrations.cli.options import Options
from tmr_orchestrations.cli.terminal import Answer, as_text, progress, table


def listing() -> Answer:
    examples = tmr.list_examples()
    rows = [(name, ", ".join(cases)) for name, cases in examples.items()]
    page = table(["example", "cases (the default first)"], rows)
    return Answer(True, {"examples": examples}, [page])


def run(options: Options) -> Answer:
    with progress("tasks completed") as bar:
        result = tmr.run(**options.keywords(), **bar)
    tables = (
        layout.statistics(result.stats)
        if result.stats and not (result.error or result.incomplete)
        else []
    )
    return Answer(result.ok, result.to_json(), [*tables, result.summary], result.lacks_kernels)


def check(options: Options, show_all: bool, own: dict[str, Any]) -> Answer:
    return checking.answer(options, show_all, own)


def explore(options: Options, runs: int, jobs: int, seed: int, show_all: bool) -> Answer:
    with progress("schedules", runs) as bar:
        keywords = options.keywords()
        result = tmr.explore(**keywords, runs=runs, jobs=jobs, seed=seed, **bar)
    page = [*layout.findings(result, show_all), layout.outcomes(result)]
    return Answer(result.ok, result.to_json(), page, result.lacks_kernels)


def why(options: Options, a: str, b: str) -> Answer:
    result = tmr.why(a=a, b=b, **options.keywords())
    return Answer(result.ok, result.to_json(), [result.summary])


def size(options: Options) -> Answer:
    with progress("tasks completed") as bar:
        result = tmr.size(**options.keywords(), **bar)
    return Answer(result.ok, result.to_json(), sizes.page_of(result), result.lacks_kernels)


def compare(options: Options, other: str | None, against: list[str], show_all: bool) -> Answer:
    with progress("tasks completed") as bar:
        result = tmr.compare(other=other, against=against, **options.keywords(), **bar)
    return Answer(result.ok, result.to_json(), comparison.page_of(result, show_all))


def advise(options: Options, manual: str | None, show_all: bool) -> Answer:
    with progress("tasks completed") as bar:
        result = tmr.advise(manual=manual, **options.keywords(), **bar)
    return Answer(
        result.ok, result.to_json(), advice.page_of(result, show_all), result.lacks_kernels
    )


def export(log: Path, format: str, output: Path) -> Answer:
    done = tmr_runtime.export(log, format, output)
    fields = {"format": format, "output": str(output), "tasks": done.tasks, "error": None}
    fields |= {"complete": done.note is None, "note": done.note}
    lines = [f"warning: {done.note}"] if done.note else []
    lines.append(f"wrote {output}: {layout.many(done.tasks, 'task')}")
    if Path("/dev/stdout").exists() and output.samefile("/dev/stdout"):
        print(as_text(lines[0]), file=sys.stderr)  # the export is being piped, and must stay clean
        lines = []
    return Answer(True, fields, ["\n".join(lines)])
