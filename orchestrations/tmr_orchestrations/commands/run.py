"""``run``: one run without the checker."""

from typing import Any, TypeVar, get_args

import attrs

from tmr_actors.analyses.pool.batch import in_new_trio
from tmr_actors.emulator import Settings, execute
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.commands.results import CommandResult, ending
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options
from tmr_runtime.base.gaps import Gap, Gaps, distinct, paragraphs
from tmr_runtime.base.lines import join_lines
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

    missing_inputs: list[str] = attrs.Factory(list)  # those whose values it needed

    doubtful_inputs: list[str] = attrs.field(factory=list, repr=False)  # that it may need next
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
    gaps = list(Gaps(distinct(gap for chip in chips for gap in chip.incomplete)))
    texts = [chip.summary for chip in chips]
    if len(chips) > 1:
        lead = "incomplete: " if worst.status == "incomplete" else ""
        texts.insert(0, f"{lead}{len(chips)} runs, each taken alone; --chip N picks one")
        lacked = [
            n
            for n in worst.unmatched_assumptions
            if all(n in c.unmatched_assumptions for c in chips)
        ]
        worst = attrs.evolve(worst, chips=chips, unmatched_assumptions=lacked)
    missing = list(dict.fromkeys(name for chip in chips for name in chip.missing_inputs))
    doubtful = dict.fromkeys(n for chip in chips for n in chip.doubtful_inputs if n not in missing)
    if gaps:
        texts += [*paragraphs(gaps), *_what_to_supply(missing, list(doubtful)), _HOW_TO_ACCEPT]
    summary = "\n\n".join(texts)
    return attrs.evolve(worst, incomplete=gaps, missing_inputs=missing, summary=summary)


def _what_to_supply(missing: list[str], doubtful: list[str]) -> list[str]:
    lines = [f"The check needs the values of these inputs: {', '.join(missing)}."] * bool(missing)
    if doubtful:
        lines.append(f"These integer inputs have none, and may matter: {', '.join(doubtful)}.")
    how = "Save each as NAME.pt or NAME.npy, and pass --data FOLDER;"
    return [
        join_lines([*lines, how, "or give all its elements one with --assume NAME=VALUE."])
    ] * bool(lines)


def _run(program: Program, settings: Settings) -> RunResult:
    result = in_new_trio(execute, program, settings)
    is_told = result.error or result.incomplete
    caveat = "" if is_told else "races were not checked: `tmr check` does that\n"
    return RunResult(summary=caveat + ending(program, result), **run_fields(result, program))


def outcome_fields(has_failed: object, gaps: list[Gap]) -> dict[str, Any]:
    status = "failed" if has_failed else "incomplete" if gaps else "passed"
    return {"ok": status == "passed", "status": status, "incomplete": gaps}


def run_fields(result: Result, program: Program) -> dict[str, Any]:
    # What a stopped kernel would have read next, and what feeds an unknown result, nobody can tell.
    unknown = {
        g.tensor for g in result.incomplete if g.cause in ("unknown_value", "guessed_predicate")
    }
    inputs = program.missing_inputs() if unknown else {}
    return outcome_fields(result.failure, result.incomplete) | {
        "missing_inputs": [name for name in inputs if name in unknown],
        "doubtful_inputs": [name for name, dtype in inputs.items() if dtype.kind in "biu"],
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
