"""``run``: one run without the checker."""

from typing import Any

import attrs

from tmr_actors.analyses.pool.batch import in_new_trio
from tmr_actors.emulator import Settings, execute
from tmr_actors.programs.protocol import Program
from tmr_orchestrations.commands.results import CommandResult, ending, together
from tmr_orchestrations.targets.loading import Target, load
from tmr_orchestrations.targets.options import Options
from tmr_runtime.base.wording import many
from tmr_runtime.findings.fields import explain
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.result import Result
from tmr_runtime.record.stats import Stats


@attrs.frozen(kw_only=True, repr=False)
class RunResult(CommandResult):
    """What ``run`` returns. The other commands that run a target add to it."""

    tasks: int
    verified: bool | None = None  # None if there was nothing to compare with, or the run failed
    mismatch: str | None = None
    findings: list[Finding] | None = None  # None, as races were not checked
    schedule: str | None = None
    unkept_holds: list[str] = attrs.Factory(list)
    stats: Stats | None = None
    assumptions: list[str] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)  # what the device would not take

    def _gist(self) -> list[str]:
        return [many(self.tasks, "task"), *super()._gist(), *["wrong result"] * bool(self.mismatch)]


def run(
    target: Target, *, case: str | None = None, profile: str | None = None, **options: Any
) -> RunResult:
    """Run ``target`` once and verify it, as ``tmr run`` does. See ``check`` for the arguments."""
    runs = load(target, Options(case, profile, **options), check=False, reruns=False)
    return together([_run(*each) for each in runs])


def _run(program: Program, settings: Settings) -> RunResult:
    result = in_new_trio(execute, program, settings)
    caveat = "" if result.error else "races were not checked: `tmr check` does that\n"
    ok, summary = not result.error and not result.mismatch, caveat + ending(program, result)
    return RunResult(ok=ok, summary=summary, **run_fields(result))


def run_fields(result: Result) -> dict[str, Any]:
    return {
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
