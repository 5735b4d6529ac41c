"""The subcommands and their own options."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from tmr_orchestrations.cli.exits import finish
from tmr_orchestrations.cli.options import TARGETS, CommonOptions, Json, with_options

app = typer.Typer(
    help="Emulates Ascend's tensormap_and_ringbuffer runtime, to find races and ring deadlocks.\n\n"
    "Exit status: 0 clean; 1 an error finding, a wrong result, a fatal error or an incomplete "
    "check; 2 bad usage, an unreadable file or C++ that does not compile.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

ShowAll = Annotated[bool, Option("--all", help="Print every finding in full, however many.")]
Starter = Annotated[Path | None, Option(help="Write a new file that silences what was found.")]
Page = Annotated[Path | None, Option(help="Write the run and its findings as one HTML page.")]
Excluded = Annotated[
    list[str] | None,
    Option(metavar="PATTERN", help="What to leave out of folders. May be repeated."),
]
Budget = Annotated[
    float | None, Option(metavar="SECONDS", help="After this long, a check is incomplete.")
]
Against = Annotated[
    list[str] | None,
    Option(metavar="CHANGE", help="A profile, a target or NAME=VALUE for side B. May be repeated."),
]
Manual = Annotated[
    str | None, Option(metavar="FILE:LINE", help="Plan how to make this auto scope a manual one.")
]
Format = Literal["perfetto", "deps", "swimlane", "html", "program"]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("tmr-emulator", version("tmr-emulator"))
        raise typer.Exit


@app.callback()
def common(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command("list")
def list_examples(json: Json = False) -> None:
    """List the bundled examples and their cases."""
    finish(json, lambda answers: answers.listing())


@app.command()
@with_options
def run(options: CommonOptions) -> None:
    """Run once without the checker, verify, and print statistics."""
    finish(options.json, lambda answers: answers.run(options))


@app.command()
@with_options
def check(
    options: CommonOptions,
    targets: Annotated[list[str] | None, Argument(help=f"{TARGETS} Or a folder of them.")] = None,
    all_cases: Annotated[bool | None, Option(help="Check every case of each target.")] = None,
    exclude: Excluded = None,
    jobs: Annotated[int | None, Option(min=1, max=1024, help="How many checks at once.")] = None,
    show_all: ShowAll = False,
    write_suppressions: Starter = None,
    report: Page = None,
    sarif: Annotated[Path | None, Option(help="Write the findings as SARIF 2.1.0.")] = None,
    junit: Annotated[Path | None, Option(help="Write JUnit XML, a test for each check.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Make only part I of N.")] = None,
    time_budget: Budget = None,
    watch: Annotated[bool, Option("--watch", help="Check again after each change.")] = False,
) -> None:
    """Find every race in one run, then replay a witness for each.

    Defaults come from [tool.tmr] in pyproject.toml.
    """
    which = {"targets": targets or None, "all_cases": all_cases, "exclude": exclude or None}
    files = {"write_suppressions": write_suppressions, "report": report}
    own: dict[str, Any] = which | files | {"jobs": jobs, "sarif": sarif, "junit": junit}
    own |= {"shard": shard, "time_budget": time_budget}
    finish(options.json, lambda answers: answers.check(options, show_all, watch, own))


@app.command()
@with_options
def explore(
    options: CommonOptions,
    runs: Annotated[int, Option(min=0, help="How many seeded schedules.")] = 100,
    jobs: Annotated[int, Option(min=1, max=1024, help="How many processes.")] = 1,
    seed: Annotated[int, Option(help="Picks the set of schedules.")] = 0,
    show_all: ShowAll = False,
) -> None:
    """Check, then try many schedules and shrink any that fails."""
    finish(options.json, lambda answers: answers.explore(options, runs, jobs, seed, show_all))


@app.command()
@with_options
def why(
    options: CommonOptions,
    a: Annotated[str, Argument(help="A task id such as r1t5, or a name in a program file.")],
    b: Annotated[str, Argument(help="Another. Accessors are h0, h1 and so on.")],
) -> None:
    """Show the chain that orders two tasks, or why there is none."""
    finish(options.json, lambda answers: answers.why(options, a, b))


@app.command()
@with_options
def size(options: CommonOptions) -> None:
    """Work out the ring sizes that a program needs."""
    finish(options.json, lambda answers: answers.size(options))


@app.command()
@with_options
def compare(
    options: CommonOptions,
    other: Annotated[str | None, Argument(help="A second target, under the same rules.")] = None,
    against: Against = None,
    show_all: ShowAll = False,
) -> None:
    """Show what a change of rules, sizes or program does to edges, findings and rings."""
    finish(options.json, lambda answers: answers.compare(options, other, against or [], show_all))


@app.command()
@with_options
def advise(options: CommonOptions, manual: Manual = None, show_all: ShowAll = False) -> None:
    """Find dependencies, edges and INOUT tags that a program could do without."""
    finish(options.json, lambda answers: answers.advise(options, manual, show_all))


@app.command()
def export(
    log: Annotated[Path, Argument(help="A log written by --log.")],
    format: Annotated[Format, Option(help="What to convert it to.")],
    output: Annotated[Path, Option("--output", "-o", help="A file; for swimlane, a folder.")],
    json: Json = False,
) -> None:
    """Convert a log for another tool, or into a report."""
    finish(json, lambda answers: answers.export(log, format, output))
