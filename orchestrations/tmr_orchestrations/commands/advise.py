"""``advise``: the dependencies, edges and tags that a program could do without."""

import collections
from typing import Any

import attrs

from tmr_actors.analyses.experiments import measure_extents
from tmr_actors.analyses.exploration import Exploration
from tmr_actors.analyses.explorer import explore_program
from tmr_actors.analyses.runner import in_new_trio
from tmr_actors.emulator import Settings
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.commands.run import (
    RunResult,
    ending,
    one_launch_note,
    outcome_fields,
    run_fields,
    together,
)
from tmr_orchestrations.targets.loading import Target, load_one
from tmr_orchestrations.targets.options import Options, UsageError
from tmr_runtime.advice import advisor
from tmr_runtime.advice.advice import Advice
from tmr_runtime.advice.manual_plan import ManualPlan
from tmr_runtime.base.wording import join_lines, many
from tmr_runtime.findings.finding import Finding
from tmr_runtime.record.token import Token

_MOST_ERRORS_NAMED = 3


@attrs.frozen(kw_only=True)
class AdviceResult(RunResult):
    """What ``advise`` returns. It prints as all its advice in full, the most valuable first."""

    findings: list[Finding]
    advice: list[Advice]
    plan: ManualPlan | None = None  # only for ``manual``
    withheld: str | None = None  # which advice is not given, and why
    warning: str | None = None  # that errors come first, if there are any

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [self.warning, *map(str, self.advice), self.summary]))


def advise(
    target: Target,
    *,
    case: str | None = None,
    profile: str | None = None,
    manual: str | None = None,
    **options: Any,
) -> AdviceResult:
    """Find what a program could do without, as ``tmr advise`` does.

    With ``manual``, the ``FILE:LINE`` of an auto scope, give instead the dependencies that would
    make it a manual one. Findings count against ``ok`` only with ``strict``. See ``check`` for the
    other arguments.
    """
    chosen = Options(case, profile, **options)
    program, settings, notes = load_one(target, chosen)
    checked, counsel = in_new_trio(_advise, program, settings, manual, chosen)
    first, report = checked.first, checked.report
    lines = [*_totals(counsel), *notes, *one_launch_note(first, chosen)]
    has_failed = (first.error and first.failure) or (chosen.strict and report.failing(strict=True))
    result = AdviceResult(
        summary="\n".join([ending(program, first), join_lines([report.verdict, *lines])]),
        findings=report.findings,
        advice=counsel.advice,
        plan=counsel.plan,
        withheld=counsel.withheld,
        warning=_errors_first(report.failing()),
        **run_fields(first, program) | outcome_fields(has_failed, first.incomplete),
    )
    return together([result], chosen)


async def _advise(
    program: Program, settings: Settings, manual: str | None, options: Options
) -> tuple[Exploration, advisor.Counsel]:
    checked = await explore_program(program, settings)
    recording, report = checked.first.recording, checked.report
    if checked.first.error:
        reason = "no advice is given: the calls that the run never reached may need any edge"
        return checked, advisor.Counsel([], withheld=reason)
    if report.incomplete:
        reason = "no advice is given: what the check could not cover may need any edge or tag"
        return checked, advisor.Counsel([], withheld=reason)
    options.doing("working out advice", 0, None)
    recording = options.pick(list(recording.each_launch()))
    if manual is not None:
        try:
            scopes = advisor.scopes_at(recording, manual)
        except LookupError as error:
            raise UsageError(str(error)) from None
        return checked, advisor.plan_manual(recording, report, scopes)
    usual = Settings(settings.config, Token("order"), time_limit=settings.time_limit)
    is_hopeless = advisor.obstacle(recording, report)
    extents = {} if is_hopeless else await measure_extents(program, usual, recording)
    return checked, advisor.advise(recording, report, extents)


def _errors_first(errors: list[Finding]) -> str | None:
    if not errors:
        return None
    named = [f"error[{error.kind}]: {error.summary}" for error in errors[:_MOST_ERRORS_NAMED]]
    lead = f"warning: errors come first; `tmr check` explains the {many(len(errors), 'error')} here"
    return join_lines([lead, *named], "  ")


def _totals(counsel: advisor.Counsel) -> list[str]:
    lines = [counsel.withheld] if counsel.withheld else []
    if plan := counsel.plan:
        added = many(plan.dependencies, "dependency", "dependencies")
        total = plan.lookups_saved + plan.lookups_left
        passes = many(plan.passes, "pass", "passes")
        lines.append(f"plan: {plan.fix}; then add {added}, over {passes}")
        lines.append(f"that saves {plan.lookups_saved:,} of {many(total, 'TensorMap lookup')}")
        if plan.inner_scopes == "removed":
            lines.append("outputs then live longer, so run `tmr size` again")
    elif counsel.advice or not counsel.withheld:
        counts = collections.Counter[str]()
        for each in counsel.advice:
            counts[each.kind] += each.count
        found = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
        lines.append(f"advice: {found}; any or all of it can be taken" if found else "no advice")
    if counsel.advice:
        lines.append("it holds for the path that this run took; check other cases after editing")
    return lines
