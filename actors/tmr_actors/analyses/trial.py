"""A trial: one run on fresh arguments, boiled down to what can be compared and sent home."""

from collections.abc import Sequence
from typing import Any

import attrs

from tmr_actors.analyses.fingerprints import digest, failure_kind, shown
from tmr_actors.emulator import Run, Settings, conduct
from tmr_actors.instruments.tracer import Traced
from tmr_actors.programs.python import Script, ScriptMaker
from tmr_actors.schedules import base_order
from tmr_runtime.base.config import Config
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.suppression import Suppression
from tmr_runtime.record.stats import Stats
from tmr_runtime.record.token import Hold, Token
from tmr_runtime.tensors.dtypes import Array


@attrs.frozen
class Job:
    """What a trial is asked to run, and to bring back."""

    config: Config
    token: Token
    keep_arrays: bool = False
    reuse_memory: bool = True
    trace: bool = False
    check: bool = False
    suppressions: Sequence[Suppression] = ()


@attrs.frozen
class Trial:
    schedule: str
    outcome: str  # a digest of the returned value and the external tensors, or the error's kind
    value: str
    error: Exception | None  # that ended the run
    mismatch: Exception | None  # that its verification raised
    failure_kind: str | None
    stats: Stats
    unkept_holds: list[str]
    arrays: dict[str, Array] = attrs.Factory(dict)
    holds: list[Hold] = attrs.Factory(list)
    errors: list[Finding] = attrs.Factory(list)  # if it was checked

    @property
    def failure(self) -> Exception | None:
        return self.error or self.mismatch


async def attempt(new_script: ScriptMaker, job: Job, max_calls: int) -> Trial:
    script = new_script()
    traced = Traced[Any](base_order(job.token)) if job.trace else None
    settings = Settings(
        job.config,
        job.token,
        job.check,
        job.suppressions,
        reuse_memory=job.reuse_memory,
        max_calls=max_calls,
        order=traced,
    )
    run = await conduct(script, settings)
    return attrs.evolve(
        judge(script, run),
        errors=run.report.failing() if run.report else [],
        arrays=script.arrays if job.keep_arrays else {},
        holds=traced.as_holds() if traced else [],
    )


def judge(script: Script, run: Run) -> Trial:
    if run.error:  # the arrays are left half done, in ways that do not matter
        outcome, mismatch = failure_kind(run.error), None
        kind: str | None = outcome
    else:
        outcome, mismatch = digest([run.value, *script.arrays.values()]), script.mismatch()
        kind = failure_kind(mismatch) if mismatch else None
    value = shown(run.value)
    return Trial(
        run.schedule, outcome, value, run.error, mismatch, kind, run.stats, run.unkept_holds
    )
