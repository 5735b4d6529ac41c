"""``check`` and ``explore``: a checked run with its witnesses, its page, and more schedules."""

import functools
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs

from tmr_actors.analyses.exploration import Exploration, Outcome
from tmr_actors.analyses.explorer import explore_program
from tmr_actors.analyses.runner import NotPortableError, in_new_trio, processes
from tmr_actors.emulator import Settings
from tmr_actors.instruments.protocol import Instrument
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.commands.budget import out_of_time, portable, require_budget
from tmr_orchestrations.commands.ci.checked import attempt
from tmr_orchestrations.commands.ci.files import CiFiles, refuse_existing, write_starter
from tmr_orchestrations.commands.isolation import OutOfTime, in_own_process
from tmr_orchestrations.commands.run import (
    CheckResult,
    ending,
    outcome_fields,
    run_fields,
    shared_out,
    status,
    together,
)
from tmr_orchestrations.targets import recorded
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_runtime.base.errors import Gap, distinct
from tmr_runtime.base.wording import many, one_line
from tmr_runtime.calls.call import Accessor, Call, Task
from tmr_runtime.calls.launch import Launch
from tmr_runtime.checks import checker
from tmr_runtime.dispatch.handovers import UnitWait
from tmr_runtime.exports.export import write_page
from tmr_runtime.exports.html.context import Context
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.report import Report
from tmr_runtime.formats.deps.reading import compare_with_device, read_deps
from tmr_runtime.formats.files import PathLike, same_path

C = TypeVar("C", bound=CheckResult)


class _Sites(Instrument):
    """A run's own sites know where their files are, which its log does not say."""

    def __init__(self) -> None:
        self.by_text: dict[str, str] = {}

    def add(self, *sites: str | None) -> None:
        self.by_text.update((site, site) for site in sites if isinstance(site, str))

    def call_accepted(self, call: Call) -> None:
        if isinstance(call, Task | Accessor):
            self.add(call.site)

    call_failed = call_accepted

    def launch_submitted(self, launch: Launch) -> None:
        self.add(launch.site)

    def unit_waiting(self, task: Task, unit: int, core: int, wait: UnitWait) -> None:
        self.add(wait.line)


def check_and_report(
    runs: Sequence[tuple[Program, Settings]], check: Callable[[Program, Settings], C], page: Path
) -> list[C]:
    """Check each program. A page shows one, so of several it shows the first of the worst."""
    if page.is_dir() or not page.absolute().parent.is_dir():  # say so before a long run
        raise UsageError(f"--report {page} must name a file in a folder that exists")
    with tempfile.TemporaryDirectory(prefix="tmr-report-") as scratch:
        logs, sites = [Path(scratch, f"{chip}.jsonl") for chip in range(len(runs))], _Sites()
        results = []
        for (program, settings), log in zip(runs, logs, strict=True):
            watchers = [*settings.instruments, sites]
            logged = attrs.evolve(settings, report_log=log, instruments=watchers)
            results.append(check(program, logged))
        shown = min(range(len(runs)), key=lambda n: (results[n].ok, not results[n].findings))
        for finding in results[shown].findings:
            sites.add(finding.first.site, finding.first.line)
            sites.add(finding.second.site, finding.second.line)
        sites.add(getattr(results[shown].error, "site", None))
        notes = _of_other_chips(results, shown)
        write_page(logs[shown], page, Context(runs[shown][0].title, notes, sites.by_text))
    return results


def _of_other_chips(results: Sequence[CheckResult], shown: int) -> list[str]:
    notes = [f"this page shows --chip {shown}, of {len(results)} runs"] if len(results) > 1 else []
    return notes + [
        f"--chip {chip} {'passed' if result.ok else 'failed'}: {result.verdict}"
        for chip, result in enumerate(results)
        if chip != shown
    ]


_NO_ARGS = Gap(
    cause="no_tasks",
    what="what the tasks touch",
    why="no task has `args`, so there were no accesses to check",
    fix="record it with a version of simpler that writes each task's arguments",
)


@attrs.frozen(kw_only=True, repr=False)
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
    report: PathLike | None = None,
    sarif: PathLike | None = None,
    junit: PathLike | None = None,
    time_budget: float | None = None,
    **options: Any,
) -> CheckResult:
    """Find every race in one run and replay a witness for each, as ``tmr check`` does.

    A fault of the program is reported in the result, and is not raised.

    Args:
        target: a ``Scenario``, or whatever the command takes: an example's name or a path.
        case: the scenario's case, by default its first.
        profile: the dependency rules, by default the target's own.
        write_suppressions: a new file, in which to silence what was found.
        report: where to write the run and its findings as one HTML page.
        sarif, junit: where to write those files, even if the target cannot be used.
        time_budget: the seconds after which the check is stopped, and is incomplete. It then has
            a process of its own, so the target cannot be a ``Scenario`` object.
        options: ``schedule``, ``suppress`` and ``log``, as for ``emulate``; ``strict``, for
            warnings to count against ``ok``; ``progress``, to be called as each task completes; and
            any field of ``Config``. A ring size may be text, such as ``"64KiB"``. For C++, also
            ``assume``, ``declared``, ``max_calls`` and ``time_limit``, as for ``CppOrchestration``;
            ``data``, a folder of arguments' values; ``compare_up_to``, the most bytes of arguments
            whose results are compared; ``chip``, to pick one launch of several;
            ``platform``, which the target must be for; ``building``, to be told how many kernels
            are compiled, and of how many; and ``doing``, to be told the like of every stage.

    Raises:
        UsageError: the target or an option cannot be used.
        FormatError: a file or a token is broken; as a ``BuildError``, C++ does not build.
        OSError: a file cannot be written.
    """
    others = target, write_suppressions, report, options.get("suppress"), options.get("log")
    files = CiFiles(others, sarif=sarif, junit=junit)

    def check_target() -> CheckResult:
        chosen = Options(case, profile, **options)
        if time_budget is None:
            return _check_target(target, chosen, write_suppressions, report)
        require_budget(time_budget, [target])
        chosen.doing(f"checking, for at most {time_budget:g} s", 0, None)
        rest = {"case": case, "profile": profile, "report": report, **portable(options)}
        apart = functools.partial(check, target, write_suppressions=write_suppressions, **rest)
        try:
            return in_new_trio(functools.partial(in_own_process, apart, seconds=time_budget))
        except OutOfTime:
            return out_of_time(time_budget, profile)

    if not (sarif or junit):
        return check_target()
    checked = attempt(target, case, check_target)
    files.write([checked])
    if checked.error:
        raise checked.error
    assert checked.result
    return checked.result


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
    chosen, results = Options(case, profile, **options), []
    for program, settings in load(target, chosen, check=True):
        try:
            with processes(min(jobs, runs), program) as pool:
                done = in_new_trio(explore_program, program, settings, runs, seed, pool, progress)
        except NotPortableError as error:
            raise UsageError(str(error)) from None
        fields = _fields(program, done, chosen.strict)
        whole = ExploreResult(runs=done.runs, outcomes=done.outcomes, **fields)
        results.append(_shared_out(whole, done, chosen))
    return _with_all_findings(results, chosen)


def _check_target(
    target: Target, options: Options, starter: PathLike | None, report: PathLike | None
) -> CheckResult:
    refuse_existing(starter)
    if report and any(same_path(report, other) for other in (options.log, starter)):
        raise UsageError(f"--report {report} needs a file of its own")
    if recorded.is_deps_file(target):
        if report:
            raise UsageError("a deps.json is checked without a run, so it has no --report")
        result = together([CheckResult(**_check_import(target, options))], options)
    else:
        result = _check_runs(target, options, report)
    if starter:
        note = write_starter(starter, options, [result])
        return attrs.evolve(result, summary=f"{result.summary}\n\n{note}")
    return result


def _check_runs(target: Target, options: Options, report: PathLike | None) -> CheckResult:
    runs = load(target, options, check=True, report=report)
    check_one = functools.partial(_check, options=options)
    if not report:
        return _with_all_findings([check_one(*each) for each in runs], options)
    result = _with_all_findings(check_and_report(runs, check_one, Path(report)), options)
    return attrs.evolve(result, summary=f"{result.summary}\n\n{one_line(f'wrote {report}')}")


def _check(program: Program, settings: Settings, options: Options) -> CheckResult:
    done = in_new_trio(explore_program, program, settings)
    return _shared_out(CheckResult(**_fields(program, done, options.strict)), done, options)


def _shared_out(whole: C, done: Exploration, options: Options) -> C:
    """A launch has each group of findings in which it takes part."""
    report, first = done.report, done.first
    launches = {id(f): report.launches_in(f) for f in (*whole.findings, *whole.silenced)}
    # The failure of a witness is that of its finding. Any other is every launch's.
    witnesses = {finding.witness for finding in whole.findings}
    has_failed = first.failure or any(f.schedule not in witnesses for f in done.failures)

    def own(launch: Launch) -> dict[str, Any]:
        findings, silenced = (
            [finding for finding in each if launch.number in launches[id(finding)]]
            for each in (whole.findings, whole.silenced)
        )
        shown = {finding.witness for finding in findings}
        failures = [f for f in done.failures if f.schedule in shown or f.schedule not in witnesses]
        is_failing = any(options.strict or f.severity == "error" for f in findings)
        is_failing |= options.strict and bool(report.sourceless)
        fields = {"findings": findings, "silenced": silenced, "failures": failures}
        return fields | outcome_fields(has_failed or failures or is_failing, whole.incomplete)

    return shared_out(whole, first, options, own)


def _with_all_findings(chips: list[C], options: Options) -> C:
    """A group that several programs have is listed once, as the first of them has it."""
    if len(chips) == 1:
        return together(chips, options)

    def once_each(found: Iterable[Finding]) -> list[Finding]:
        firsts: dict[object, Finding] = {}
        for finding in found:
            firsts.setdefault(finding.group, finding)
        return sorted(firsts.values(), key=lambda finding: finding.severity != "error")

    idle = set.intersection(*(set(chip.unused_suppressions) for chip in chips))
    return attrs.evolve(
        together(chips, options),
        accepted=distinct(gap for chip in chips for gap in chip.accepted),
        findings=once_each(finding for chip in chips for finding in chip.findings),
        silenced=once_each(finding for chip in chips for finding in chip.silenced),
        unused_suppressions=sorted(idle),
    )


def _fields(program: Program, done: Exploration, strict: bool) -> dict[str, Any]:
    # Each failure is told once. A check tells those that no witness has; an exploration tells all.
    first, first_failed = done.first, done.first.failure
    news = [str(failure) for failure in done.failures if done.runs or failure.is_news]
    closing = (status if done.runs and first_failed else ending)(program, first)
    closing += ", in the first run" if news and not first_failed else ""
    fields = run_fields(first, program) | _report_fields(
        done.report, strict, "\n\n".join([*news, closing])
    )
    if program.device_graph:
        fields["device_graph"] = compared = compare_with_device(
            first.recording, program.device_graph
        )
        fields["summary"] += f"\n{one_line(compared.message)}"
    has_failed = done.failures or done.report.status(strict) == "failed"
    return fields | outcome_fields(has_failed, done.report.incomplete) | {"failures": done.failures}


def _check_import(path: PathLike, options: Options) -> dict[str, Any]:
    if options.log:
        raise UsageError("a deps.json is checked without a run, so there is nothing for --log")
    recording, blind = read_deps(path)
    if recording.calls and not any(isinstance(c, Task) and c.args for c in recording.calls):
        recording.gaps.append(_NO_ARGS)
    tasks, report = len(recording.calls), checker.check(recording, options.suppressions)
    scope = one_line(f"{path}: {many(tasks, 'task')}; {many(blind, 'read')} with no known writer")
    scope = f"incomplete: {scope}" if report.incomplete else scope
    fields = {"profile": report.profile, "tasks": tasks, "reads_without_writer": blind}
    return fields | _report_fields(report, options.strict, scope)


def _report_fields(report: Report, strict: bool, closing: str) -> dict[str, Any]:
    return outcome_fields(report.status(strict) == "failed", report.incomplete) | {
        "accepted": report.accepted,
        "summary": "\n".join([closing, *report.summary()]),
        "findings": report.findings,
        "silenced": report.silenced,
        "unused_suppressions": list(map(str, report.unused_suppressions)),
        "verdict": report.verdict,
        "not_checked": report.not_checked,
        "tasks_checked": report.tasks_checked,
    }
