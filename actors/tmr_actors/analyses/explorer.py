"""One checked run, a witness for each finding, then seeded schedules."""

from collections.abc import Callable
from concurrent.futures import Executor

import attrs

from tmr_actors.analyses.exploration import Failure, Outcome
from tmr_actors.analyses.pool.runner import Runner
from tmr_actors.analyses.shrinking import shrink
from tmr_actors.analyses.tally import Tally
from tmr_actors.analyses.trial import Job, Trial, judge
from tmr_actors.analyses.witnesses import IN_ORDER, Witnesses, contrast
from tmr_actors.emulator import Run, Settings, conduct
from tmr_actors.programs.python import ScriptMaker
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.findings.report import Report, ranked
from tmr_runtime.record.token import Token

_MOST_WITNESSED = 200
_MOST_SHRUNK = 5
_MOST_REPLAYED = 3


@attrs.frozen
class Survey:
    """The checked run, and all that the reruns added."""

    run: Run
    trial: Trial  # of that run
    report: Report
    outcomes: list[Outcome]  # of the seeded schedules
    failures: list[Failure]

    @property
    def runs(self) -> int:
        return sum(outcome.count for outcome in self.outcomes)


async def survey(
    new_script: ScriptMaker,
    settings: Settings,
    runs: int = 0,
    seed: int = 0,
    executor: Executor | None = None,
    on_run: Callable[[int], None] | None = None,
) -> Survey:
    script = new_script()
    run = await conduct(script, settings)
    assert run.report and run.recording
    first, has_data = judge(script, run), script.has_data
    del script  # its arrays may be large
    # A race can turn a loop into one that never ends, so reruns get only so many calls.
    slack = 1_000_000 if run.error else 20_000  # a failed run says little about the length
    runner = Runner(new_script, executor, max_calls=4 * len(run.recording.calls) + slack)
    explorer = _Explorer(runner, settings, run.report)
    if has_data and (runs or any(finding.witness for finding in run.report.findings)):
        await explorer.confirm_findings()
    explorer.failed.add_failure(first)
    outcomes = await explorer.try_seeds(range(seed << 32, (seed << 32) + runs), on_run)
    failures = await explorer.failures()
    return Survey(run, first, explorer.report, outcomes, failures)


class _Explorer:
    def __init__(self, runner: Runner, settings: Settings, report: Report) -> None:
        self.report = report
        self.failed = Tally()
        self._runner = runner
        self._config = settings.config
        self._suppressions = settings.suppressions
        self._in_order: Trial | None = None
        self._simple = 0  # the kinds of failure that submit order or a witness gave come first
        self._erratic: Failure | None = None

    async def confirm_findings(self) -> None:
        self._in_order = await self._runner.run(Job(self._config, IN_ORDER, keep_arrays=True))
        if self._in_order and await self._replays(self._in_order):
            self.failed.add_failure(self._in_order)
            witnesses = Witnesses(self._runner, self._config, self._in_order, self.failed)
            findings = list(self.report.findings)
            for place, finding in enumerate(findings[:_MOST_WITNESSED]):
                findings[place] = await witnesses.try_out(finding)
            self.report = attrs.evolve(self.report, findings=ranked(findings))
            self._simple = len(self.failed)

    async def try_seeds(self, seeds: range, on_run: Callable[[int], None] | None) -> list[Outcome]:
        outcomes = Tally()

        def take(trial: Trial) -> None:
            outcomes.add_outcome(trial)
            self.failed.add_failure(trial)
            if on_run:
                on_run(1)

        jobs = (Job(self._config, Token(seed)) for seed in seeds)
        await self._runner.run_each(jobs, len(seeds), take)
        await self._account_for([trial for trial, _ in outcomes])
        return [Outcome(trial.schedule, count, trial.value) for trial, count in outcomes]

    async def failures(self) -> list[Failure]:
        failures = [self._erratic] if self._erratic else []
        for number, (best, count) in enumerate(self.failed):
            worth_shrinking = self._simple <= number < _MOST_SHRUNK and best.schedule != "live"
            if worth_shrinking and not self._erratic:
                best = await shrink(best, self._runner, self._config)
            assert best.failure
            failures.append(Failure(best.schedule, best.failure, count, best.failure_kind))
        if lost := self._runner.first_lost:
            failures.append(_death(self._runner.lost, lost, self._runner.suspects))
        return failures

    async def _account_for(self, distinct: list[Trial]) -> None:
        """Report results that differ although no finding says why."""
        usual = self._in_order
        if usual is None or usual.error or self._erratic:
            return
        others = [trial for trial in distinct if trial.outcome != usual.outcome]
        unexplained = not self.report.failing()
        again = [await self._replays(trial, unexplained) for trial in others[:_MOST_REPLAYED]]
        odd = [trial for trial in again if trial and (trial.errors or not trial.error)]
        if not odd or not unexplained or self._erratic:
            return
        # A write that changed nothing in the first run was not seen, but this schedule may show it.
        trial = max(odd, key=lambda trial: bool(trial.errors))
        seen = contrast(usual, "in submit order", trial, f"under --schedule {trial.schedule}")
        for finding in trial.errors or [_order_dependent(len(others) + 1)]:
            shown = attrs.evolve(finding, witnesses=(trial.schedule,), confirmed=True, seen=seen)
            self.report = self.report.with_finding(shown)

    async def _replays(self, trial: Trial, check: bool = False) -> Trial | None:
        """Run its schedule again. Returns the new trial if that did the same."""
        token = Token.parse(trial.schedule)
        job = Job(
            self._config, token, keep_arrays=True, check=check, suppressions=self._suppressions
        )
        again = await self._runner.run(job)
        if again is None or (again.outcome, again.stats) == (trial.outcome, trial.stats):
            return again
        error = RuntimeError(
            "the orchestration is not deterministic: it behaved differently in two runs of the "
            "same schedule, so nothing can be replayed. Does it or a kernel read the clock, draw "
            "unseeded random numbers, or keep state between runs?"
        )
        self._erratic = Failure(trial.schedule, error)
        return None


def _death(lost: int, first_lost: Job, suspects: list[Job]) -> Failure:
    message = (
        "a worker process died, and these runs were lost or never began; all that had finished is "
        "reported. A kernel may have crashed it, or it may have run out of memory, or been unable "
        "to import the orchestration's module"
    )
    if len(suspects) > 1:  # a pool does not say which of its workers died
        tokens = ", ".join(str(job.token) for job in suspects)
        message += f". The cause may be any of the schedules that were running: {tokens}"
    replay = suspects[0] if suspects else first_lost
    return Failure(str(replay.token), ChildProcessError(message), lost)


def _order_dependent(outcomes: int) -> Finding:
    nobody = Side(None, "", "", "", "", None)
    return Finding(
        kind="order_dependent",
        severity="warning",
        summary=f"no race is reported, yet schedules gave {outcomes} different results",
        tensor="",
        first=nobody,
        second=nobody,
        cause="order_matters",
        why="floating-point atomics round differently in each order; failing that, a silenced "
        "race is real, or something that was not checked matters",
        fix="compare results with a tolerance, or order the updates if they must match bit for bit",
    )
