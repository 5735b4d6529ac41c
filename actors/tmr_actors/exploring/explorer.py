"""One checked run, a witness for each finding, then seeded schedules."""

import collections
from collections.abc import Callable
from concurrent.futures import Executor

import attrs

from tmr_actors.emulator import Run, Settings, conduct
from tmr_actors.exploring.exploration import Exploration, Failure, Outcome
from tmr_actors.exploring.runner import Runner
from tmr_actors.exploring.shrinking import shrink
from tmr_actors.exploring.trial import Job, Subject, Trial, judge
from tmr_actors.exploring.witnesses import IN_ORDER, Witnesses, contrast
from tmr_runtime.checks.findings import Finding, Side
from tmr_runtime.checks.report import Report, ranked
from tmr_runtime.scheduling.token import Token

_MOST_WITNESSED = 200
_MOST_SHRUNK = 5
_MOST_REPLAYED = 3


@attrs.frozen
class Survey:
    """An exploration, with the checked run that it began with."""

    run: Run
    trial: Trial
    report: Report
    exploration: Exploration


async def survey(
    subject: Subject,
    settings: Settings,
    runs: int = 0,
    seed: int = 0,
    executor: Executor | None = None,
    on_run: Callable[[int], None] | None = None,
) -> Survey:
    script = subject.script()
    run = await conduct(script, settings)
    assert run.report and run.recording
    first, has_data = judge(subject, script, run), script.has_data
    del script  # its arrays may be large
    # A race can turn a loop into one that never ends, so reruns get only so many calls.
    slack = 1_000_000 if run.error else 20_000  # a failed run says little about the length
    runner = Runner(subject, executor, max_calls=4 * len(run.recording.calls) + slack)
    explorer = _Explorer(runner, settings, run.report)
    if has_data and (runs or any(finding.witness for finding in run.report.findings)):
        await explorer.confirm_findings()
    jobs = [Job(settings.config, Token((seed << 32) + number)) for number in range(runs)]
    seeded = await explorer.runner.run_all(jobs, on_run)
    await explorer.compare_outcomes(seeded)
    failures = await explorer.failures([first, *seeded])
    counts = collections.Counter(trial.outcome for trial in seeded)
    outcomes = [Outcome(t.schedule, counts[t.outcome], t.value) for t in _distinct(seeded)]
    return Survey(
        run, first, explorer.report, Exploration(len(seeded), outcomes, failures, explorer.report)
    )


class _Explorer:
    def __init__(self, runner: Runner, settings: Settings, report: Report) -> None:
        self.runner = runner
        self.report = report
        self._config = settings.config
        self._suppressions = settings.suppressions
        self._in_order: Trial | None = None
        self._simple: list[Trial] = []  # submit order and the witnesses, which need no shrinking
        self._erratic: Failure | None = None

    async def confirm_findings(self) -> None:
        self._in_order = await self.runner.run(Job(self._config, IN_ORDER, keep_arrays=True))
        if self._in_order and await self._replays(self._in_order):
            witnesses = Witnesses(self.runner, self._config, self._in_order)
            findings = list(self.report.findings)
            for place, finding in enumerate(findings[:_MOST_WITNESSED]):
                findings[place] = await witnesses.try_out(finding)
            self.report = attrs.evolve(self.report, findings=ranked(findings))
            self._simple = [self._in_order, *witnesses.trials]

    async def compare_outcomes(self, seeded: list[Trial]) -> None:
        """Account for results that differ although no finding says why."""
        usual = self._in_order
        if usual is None or usual.error or self._erratic:
            return
        others = [t for t in _distinct(seeded) if t.outcome != usual.outcome]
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

    async def failures(self, trials: list[Trial]) -> list[Failure]:
        kinds: dict[str, list[Trial]] = {}
        for trial in self._simple + trials:
            if trial.failure_kind:
                kinds.setdefault(trial.failure_kind, []).append(trial)
        failures = [self._erratic] if self._erratic else []
        for number, alike in enumerate(kinds.values()):
            best = alike[0]
            simple = any(best is trial for trial in self._simple) or best.schedule == "live"
            if not simple and number < _MOST_SHRUNK and not self._erratic:
                best = await shrink(best, self.runner, self._config)
            assert best.failure
            failures.append(Failure(best.schedule, best.failure, len(alike), best.failure_kind))
        if lost := self.runner.lost:
            error = ChildProcessError(
                "a worker process died, and these runs were lost; all that had finished is "
                "reported. A kernel may have crashed it, or it may have run out of memory, or "
                "been unable to import the orchestration's module"
            )
            failures.append(Failure(str(lost[0].token), error, len(lost)))
        return failures

    async def _replays(self, trial: Trial, check: bool = False) -> Trial | None:
        """Run its schedule again. Returns the new trial if that did the same."""
        token = Token.parse(trial.schedule)
        job = Job(
            self._config, token, keep_arrays=True, check=check, suppressions=self._suppressions
        )
        again = await self.runner.run(job)
        if again is None or (again.outcome, again.stats) == (trial.outcome, trial.stats):
            return again
        error = RuntimeError(
            "the orchestration is not deterministic: it behaved differently in two runs of the "
            "same schedule, so nothing can be replayed. Does it or a kernel read the clock, draw "
            "unseeded random numbers, or keep state between runs?"
        )
        self._erratic = Failure(trial.schedule, error)
        return None


def _distinct(trials: list[Trial]) -> list[Trial]:
    firsts: dict[str, Trial] = {}
    for trial in trials:
        firsts.setdefault(trial.outcome, trial)
    return list(firsts.values())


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
