"""``run``: one run without the checker."""

from typing import Any, TypeVar, get_args

import attrs

from tmr_actors.analyses.pool.batch import in_new_trio
from tmr_actors.emulator import Settings, execute
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.commands.results import CommandResult, ending
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options
from tmr_runtime.base.gaps import Gap, Gaps, paragraphs
from tmr_runtime.base.wording import many
from tmr_runtime.findings.fields import explain
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.report import Status
from tmr_runtime.findings.result import Result
from tmr_runtime.record.stats import Stats

_HOW_TO_ACCEPT = (
    "To accept a cause on purpose: `tmr check --write-suppressions FILE`, and then --suppress FILE."
)


@attrs.frozen(kw_only=True, repr=False)
class RunResult(CommandResult):
    """What ``run`` returns. The other commands that run a target add to it."""

    status: Status
    tasks: int
    incomplete: list[Gap] = attrs.Factory(list)  # the causes that keep it from being complete
    verified: bool | None = None  # None if there was nothing to compare with, or the run failed
    mismatch: str | None = None
    findings: list[Finding] | None = None  # None, as races were not checked
    schedule: str | None = None
    unkept_holds: list[str] = attrs.Factory(list)
    stats: Stats | None = None
    assumptions: list[str] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)  # what the device would not take

    unmatched_assumptions: list[str] = attrs.field(factory=list, repr=False)

    @property
    def lacks_kernels(self) -> bool:
        """Whether some kernel does not compile, for which the command exits with status 2."""
        return any(gap.cause == "not_compiled" for gap in self.incomplete)

    def _gist(self) -> list[str]:
        return [many(self.tasks, "task"), *super()._gist(), *["wrong result"] * bool(self.mismatch)]


def run(
    target: Target, *, case: str | None = None, profile: str | None = None, **options: Any
) -> RunResult:
    """Run ``target`` once and verify it, as ``tmr run`` does. See ``check`` for the arguments."""
    chosen = Options(case, profile, **options)
    return together(
        [_run(*each) for each in load(target, chosen, check=False, reruns=False)], chosen
    )


R = TypeVar("R", bound=RunResult)


def together(chips: list[R], options: Options) -> R:
    """One result for all chips, with the fields of the first of the worst, and all their gaps.

    Raises:
        UsageError: an assumed value is for a tensor that no chip has.
    """
    options.refuse_unmatched([chip.unmatched_assumptions for chip in chips])
    worst = max(chips, key=lambda chip: get_args(Status).index(chip.status))
    gaps = list(Gaps({gap.key: gap for chip in chips for gap in chip.incomplete}.values()))
    texts = [chip.summary for chip in chips]
    if len(chips) > 1:
        lead = "incomplete: " if worst.status == "incomplete" else ""
        texts.insert(0, f"{lead}{len(chips)} runs on chips, each taken alone; --chip N picks one")
        lacked = [
            n
            for n in worst.unmatched_assumptions
            if all(n in c.unmatched_assumptions for c in chips)
        ]
        worst = attrs.evolve(worst, chips=chips, unmatched_assumptions=lacked)
    if gaps:
        texts += [*paragraphs(gaps), _HOW_TO_ACCEPT]
    return attrs.evolve(worst, incomplete=gaps, summary="\n\n".join(texts))


def _run(program: Program, settings: Settings) -> RunResult:
    result = in_new_trio(execute, program, settings)
    is_told = result.error or result.incomplete
    caveat = "" if is_told else "races were not checked: `tmr check` does that\n"
    return RunResult(summary=caveat + ending(program, result), **run_fields(result))


def outcome_fields(has_failed: object, gaps: list[Gap]) -> dict[str, Any]:
    status = "failed" if has_failed else "incomplete" if gaps else "passed"
    return {"ok": status == "passed", "status": status, "incomplete": gaps}


def run_fields(result: Result) -> dict[str, Any]:
    return outcome_fields(result.failure, result.incomplete) | {
        "unmatched_assumptions": result.recording.unmatched_assumptions,
        "profile": result.recording.config.profile_name,
        "error": result.error,
        "tasks": result.stats.tasks,
        "verified": not result.mismatch if result.was_compared else None,
        "mismatch": result.mismatch and explain(result.mismatch),
        "schedule": result.schedule,
        "unkept_holds": result.unkept_holds,
        "stats": result.stats,
        "assumptions": result.recording.assumptions,
        "warnings": result.warnings,
    }
