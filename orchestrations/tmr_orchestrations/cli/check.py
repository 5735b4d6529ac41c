"""``tmr check``"""

from collections.abc import Sequence
from pathlib import Path

import attrs
import trio

from tmr_actors.analyses.explorer import Survey, survey
from tmr_orchestrations.cli import describe
from tmr_orchestrations.cli.options import Options, UsageError
from tmr_orchestrations.cli.terminal import Answer, progress
from tmr_orchestrations.targets.loading import Target, is_deps_file, load_target, suppressions_of
from tmr_runtime.base.wording import many
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.checker import check
from tmr_runtime.findings.fields import error_fields
from tmr_runtime.findings.report import Report
from tmr_runtime.findings.suppression import Suppression
from tmr_runtime.formats.deps.reading import read_deps
from tmr_runtime.formats.suppressions import write_suppressions


def main(options: Options, show_all: bool, starter: Path | None) -> Answer:
    if starter and starter.exists():
        raise UsageError(f"{starter} exists, and may hold your notes: name a new file")
    if is_deps_file(options.target):
        suppressions = suppressions_of(options)
        report, answer = _check_import(options, suppressions, show_all)
    else:
        target = load_target(options, check=True, reruns=True)
        suppressions = target.settings.suppressions
        with progress("tasks completed") as advance:
            settings = attrs.evolve(target.settings, on_completed=advance)
            done = trio.run(survey, target.new_script, settings)
        report, answer = done.report, answer_for(done, target, options, show_all)
    if starter:
        count = write_suppressions(starter, suppressions, report.findings)
        note = f"wrote {many(count, 'suppression')} to {starter}: delete those that are real bugs"
        answer = attrs.evolve(answer, paragraphs=[*answer.paragraphs, note])
    return answer


def answer_for(done: Survey, target: Target, options: Options, show_all: bool) -> Answer:
    run, report, failures = done.run, done.report, done.failures
    fields = describe.run_fields(target, run, done.trial.mismatch) | describe.report_fields(report)
    fields["failures"] = [
        {"schedule": f.schedule, "count": f.count, "error": error_fields(f.error)} for f in failures
    ]
    # Say each thing once: a witness has told its story, and an exploration lists every failure.
    told = {finding.witness for finding in report.findings} | {done.trial.failure_kind}
    exploring = done.runs > 0
    news = [str(f) for f in failures if exploring or not (f.kind and told & {f.schedule, f.kind})]
    tell = describe.status if exploring and done.trial.failure else describe.outcome
    ending = tell(target, run, done.trial.mismatch)
    if news and not done.trial.failure:
        ending += ", in the first run"
    closing = "\n".join([ending, *report.summary()])
    ok = not failures and not report.failing(options.strict)
    return Answer(ok, fields, [*describe.findings(report, show_all), *news, closing])


def _check_import(
    options: Options, suppressions: Sequence[Suppression], show_all: bool
) -> tuple[Report, Answer]:
    if options.log:
        raise UsageError("a deps.json is checked without a run, so there is nothing for --log")
    imported = read_deps(options.target)
    report = check(imported.recording, suppressions)
    blind = imported.reads_without_writer
    fields = {"profile": report.profile, "tasks": imported.tasks, "verified": None, "error": None}
    fields |= {"reads_without_writer": blind, "stats": None} | describe.report_fields(report)
    counts = f"{many(imported.tasks, 'task')}; {many(blind, 'read')} with no known writer"
    scope = f"{options.target}: {counts}"
    if not any(isinstance(call, Task) and call.args for call in imported.recording.calls):
        scope += "\nwarning: no task has `args`, so there were no accesses to check"
    paragraphs = [*describe.findings(report, show_all), "\n".join([scope, *report.summary()])]
    return report, Answer(not report.failing(options.strict), fields, paragraphs)
