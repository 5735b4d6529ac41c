"""``check`` and ``explore``: a checked run, its witnesses, and perhaps seeded schedules."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from tmr_actors.analyses.exploration import Exploration, Failure, Outcome
from tmr_actors.analyses.explorer import explore_program
from tmr_actors.analyses.pool.batch import NotPortableError, in_new_trio
from tmr_actors.analyses.pool.processes import processes
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.commands.results import ending, status
from tmr_orchestrations.commands.run import RunResult, run_fields
from tmr_orchestrations.targets import deps_files
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_runtime.base.wording import many
from tmr_runtime.calls.call import Task
from tmr_runtime.checks import checker
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.report import Report
from tmr_runtime.formats import suppressions
from tmr_runtime.formats.deps.reading import read_deps
from tmr_runtime.formats.text import PathLike


@attrs.frozen(kw_only=True)
class CheckResult(RunResult):
    """What ``check`` returns. It prints as every finding in full, and then the verdict."""

    findings: list[Finding]
    silenced: list[Finding]
    unused_suppressions: list[str]
    verdict: str
    not_checked: list[str]
    failures: list[Failure] = attrs.Factory(list)
    reads_without_writer: int | None = None  # only for a deps.json

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.findings), self.summary])


@attrs.frozen(kw_only=True)
class ExploreResult(CheckResult):
    """What ``explore`` returns. ``runs`` and ``outcomes`` count the seeded schedules only."""

    runs: int
    outcomes: list[Outcome]


def check(
    target: Target,
    *,
    case: str | None = None,
    profile: str | None = None,
    write_suppressions: PathLike | None = None,
    **options: Any,
) -> CheckResult:
    """Find every race in one run and replay a witness for each, as ``tmr check`` does.

    A fault of the program is reported in the result, and is not raised.

    Args:
        target: a ``Scenario``, or whatever the command takes: an example's name or a path.
        case: the scenario's case, by default its first.
        profile: the dependency rules, by default the target's own.
        write_suppressions: a new file, in which to silence what was found.
        options: ``schedule``, ``suppress`` and ``log``, as for ``emulate``; ``strict``, for
            warnings to count against ``ok``; ``progress``, to be called as each task completes; and
            any field of ``Config``. A ring size may be text, such as ``"64KiB"``.

    Raises:
        UsageError: the target or an option cannot be used.
        FormatError: a file or a token is broken.
        OSError: a file cannot be written.
    """
    chosen, starter = Options(case, profile, **options), write_suppressions
    if starter and Path(starter).exists():
        raise UsageError(f"{starter} exists, and may hold your notes: name a new file")
    if deps_files.claims(target):
        fields = _check_import(target, chosen)
    else:
        program, settings = load(target, chosen, check=True)
        fields = _fields(program, in_new_trio(explore_program, program, settings), chosen.strict)
    if starter:
        count = suppressions.write_suppressions(starter, chosen.suppressions, fields["findings"])
        wrote = f"wrote {many(count, 'suppression')} to {starter}"
        fields["summary"] += f"\n\n{wrote}: delete those that are real bugs"
    return CheckResult(**fields)


def explore(
    target: Target,
    *,
    case: str | None = None,
    profile: str | None = None,
    runs: int = 100,
    jobs: int = 1,
    seed: int = 0,
    progress: Callable[[], object] | None = None,
    **options: Any,
) -> ExploreResult:
    """Check, then try ``runs`` seeded schedules in ``jobs`` processes, as ``tmr explore`` does.

    ``progress`` is called after each schedule. See ``check`` for the other arguments.
    """
    chosen = Options(case, profile, **options)
    program, settings = load(target, chosen, check=True)
    try:
        with processes(min(jobs, runs), program) as pool:
            done = in_new_trio(explore_program, program, settings, runs, seed, pool, progress)
    except NotPortableError as error:
        raise UsageError(str(error)) from None
    fields = _fields(program, done, chosen.strict)
    return ExploreResult(runs=done.runs, outcomes=done.outcomes, **fields)


def _fields(program: Program, done: Exploration, strict: bool) -> dict[str, Any]:
    # Each failure is told once. A check tells those that no witness has; an exploration tells all.
    first, first_failed = done.first, done.first.error or done.first.mismatch
    news = [str(failure) for failure in done.failures if done.runs or failure.is_news]
    closing = (status if done.runs and first_failed else ending)(program, first)
    closing += ", in the first run" if news and not first_failed else ""
    fields = _report_fields(done.report, strict, "\n\n".join([*news, closing]))
    fields |= {"ok": fields["ok"] and not done.failures, "failures": done.failures}
    return fields | run_fields(program, first)


def _check_import(path: PathLike, options: Options) -> dict[str, Any]:
    if options.log:
        raise UsageError("a deps.json is checked without a run, so there is nothing for --log")
    recording, blind = read_deps(path)
    tasks, report = len(recording.calls), checker.check(recording, options.suppressions)
    scope = f"{path}: {many(tasks, 'task')}; {many(blind, 'read')} with no known writer"
    if not any(isinstance(call, Task) and call.args for call in recording.calls):
        scope += "\nwarning: no task has `args`, so there were no accesses to check"
    fields = {"profile": report.profile, "tasks": tasks, "reads_without_writer": blind}
    return fields | _report_fields(report, options.strict, scope)


def _report_fields(report: Report, strict: bool, closing: str) -> dict[str, Any]:
    return {
        "ok": not report.failing(strict),
        "summary": "\n".join([closing, *report.summary()]),
        "findings": report.findings,
        "silenced": report.silenced,
        "unused_suppressions": list(map(str, report.unused_suppressions)),
        "verdict": report.verdict,
        "not_checked": report.not_checked,
    }
