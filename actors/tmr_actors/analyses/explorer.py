"""One checked run, a witness for each finding, then seeded schedules, whose failures are shrunk.

A seed replays a failure, but says nothing of its cause, and any edit to the program changes what
it does. So the failing run is restated as submit order plus a hold for each time that later work
overtook earlier work. Delta debugging then drops ever smaller slices of those holds for as long as
the program fails in the same way. What is left names the tasks whose order matters.
"""

from collections.abc import Callable
from concurrent.futures import Executor

import attrs

from tmr_actors.analyses.experiments import blame_strays, swap_units, vary_poison
from tmr_actors.analyses.exploration import Exploration, Failure, Outcome
from tmr_actors.analyses.runner import Runner
from tmr_actors.analyses.trial import Tally, Trial, trial_of
from tmr_actors.analyses.witnesses import Witnesses, contrast
from tmr_actors.emulator import Settings, execute, executed
from tmr_actors.instruments.protocol import combined
from tmr_actors.instruments.recorder import Tracer
from tmr_actors.programs.protocol import Program
from tmr_runtime.checks.checker import Doing, check
from tmr_runtime.findings.coverage import Coverage
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.findings.report import Report, Result
from tmr_runtime.record.token import Hold, Token

_MOST_WITNESSED = 200
_MOST_SHRUNK = 5
_MOST_REPLAYED = 3


async def explore_program(
    program: Program,
    settings: Settings,
    runs: int = 0,
    seed: int = 0,
    executor: Executor | None = None,
    on_run: Callable[[], object] | None = None,
) -> Exploration:
    """``settings`` are those of the checked run. ``on_run`` is called after each seeded one."""
    if runs < 0:
        raise ValueError(f"runs must be 0 or more, not {runs}")
    seeds = range(int(seed) << 32, (int(seed) << 32) + runs)
    async with executed(program, settings) as first:
        done = await _rerun(program, settings, first, seeds, executor, on_run)
        # For the log: the failures that no error of the first run stands for.
        has_failed = first.error or first.mismatch or done.report.failing()
        untold = [failure for failure in done.failures if failure.is_news or not has_failed]
        first.later_failures = [(failure.schedule, failure.error) for failure in untold]
    return done


async def _rerun(
    program: Program,
    settings: Settings,
    first: Result,
    seeds: range,
    executor: Executor | None,
    on_run: Callable[[], object] | None,
) -> Exploration:
    assert first.report
    # A race can turn a loop into one that never ends, so reruns get only so many calls.
    slack = 1_000_000 if first.error else 20_000  # a failed run says little about the length
    usual = Settings(
        settings.config,
        Token("order"),
        suppressions=settings.suppressions,
        time_limit=settings.time_limit,
        fixed_sizes=settings.fixed_sizes,
    )
    usual = attrs.evolve(usual, max_calls=4 * len(first.recording.calls) + slack)
    doing = combined(settings.instruments).doing
    doing("running it again", 0, None)
    has_results = program.has_results and first.recording.is_computed
    if has_results and not first.recording.was_stopped:
        is_faulty = await blame_strays(program, attrs.evolve(usual, plan=settings.plan), first)
        is_faulty |= await swap_units(program, usual, first)
        if not is_faulty and not first.report.failing():
            is_faulty = await vary_poison(program, attrs.evolve(usual, plan=settings.plan), first)
        if is_faulty:
            first.report = check(first.recording, settings.suppressions)
        first.report.limits = Coverage(first.recording).limits()
    trial, first.arrays = trial_of(first), {}  # they may be large
    explorer = _Explorer(Runner(program, usual, executor), first.report)
    if first.recording.was_stopped:  # every other run would stop at the same place
        return Exploration(0, [], [], first, first.report)
    if has_results and (seeds or any(finding.witness for finding in first.findings)):
        await explorer.confirm_findings(None if seeds else trial, doing)
    explorer.failed.add_failure(trial, keep_traceback=True)
    outcomes = await explorer.try_seeds(seeds, on_run)
    doing("shrinking the failures' schedules", 0, None)
    failures = await explorer.failures(trial)
    return Exploration(sum(o.count for o in outcomes), outcomes, failures, first, first.report)


class _Explorer:
    def __init__(self, runner: Runner, report: Report) -> None:
        self.failed = Tally()
        self._runner, self._report = runner, report
        self._in_order: Trial | None = None
        self._simple = 0  # the kinds of failure that submit order or a witness gave come first
        self._erratic: Failure | None = None

    async def confirm_findings(self, checked: Trial | None, doing: Doing) -> None:
        """Run each finding's witness, and believe them if the program is seen to repeat itself.

        Unless the ``checked`` run shows that, submit order is run again.
        """
        usual = await self._runner.run(keep_arrays=True)
        if usual is None or not usual.is_computed:
            return
        self._in_order = usual
        witnesses = Witnesses(self._runner, usual)
        findings, tried = self._report.findings[:_MOST_WITNESSED], list[Finding]()
        for finding in findings:
            doing("witnesses run", len(tried), len(findings))
            tried.append(await witnesses.try_out(finding))
        has_repeated = checked and _has_repeated(checked, usual, witnesses.first or usual)
        if has_repeated or await self._replays(usual):
            self._report.amend(tried)
            self.failed, self._simple = witnesses.failed, len(witnesses.failed)

    async def try_seeds(self, seeds: range, on_run: Callable[[], object] | None) -> list[Outcome]:
        outcomes = Tally()

        def take(trial: Trial) -> None:
            outcomes.add_outcome(trial)
            self.failed.add_failure(trial)
            if on_run:
                on_run()

        await self._runner.run_seeds(seeds, take)
        await self._account_for([trial for trial, _ in outcomes])
        return [Outcome(trial.schedule, count, trial.value) for trial, count in outcomes]

    async def failures(self, first: Trial) -> list[Failure]:
        failures = [self._erratic] if self._erratic else []
        # A hang has a story of its own to tell, which a finding has no room for.
        witnesses = {f.witness for f in self._report.findings if f.kind != "queued_behind_waiter"}
        for number, (best, count) in enumerate(self.failed):
            worth_shrinking = self._simple <= number < _MOST_SHRUNK and best.schedule != "live"
            if worth_shrinking and not self._erratic:
                best = await shrink(best, self._runner)
            assert best.failure
            is_news = best.schedule not in witnesses and best.failure_kind != first.failure_kind
            failures.append(Failure(best.schedule, best.failure, count, is_news))
        if self._runner.lost:
            failures.append(_death(self._runner.lost, self._runner.suspects))
        return failures

    async def _account_for(self, distinct: list[Trial]) -> None:
        """Report results that differ although no finding says why."""
        usual = self._in_order
        if usual is None or usual.error or self._erratic:
            return
        others = [
            trial for trial in distinct if trial.outcome != usual.outcome and trial.is_computed
        ]
        unexplained = not self._report.failing()
        again = [await self._replays(trial, unexplained) for trial in others[:_MOST_REPLAYED]]
        odd = [trial for trial in again if trial and (trial.errors or not trial.error)]
        if not odd or not unexplained or self._erratic:
            return
        # A write that changed nothing in the first run was not seen, but this schedule may show it.
        trial = max(odd, key=lambda trial: bool(trial.errors))
        seen = contrast(usual, "in submit order", trial, f"under --schedule {trial.schedule}")
        for finding in trial.errors or [_order_dependent(len(others) + 1)]:
            shown = attrs.evolve(finding, witnesses=(trial.schedule,), confirmed=True, seen=seen)
            self._report.amend([shown])

    async def _replays(self, trial: Trial, check: bool = False) -> Trial | None:
        """Run its schedule again. Returns the new trial if that did the same."""
        token = Token.parse(trial.schedule)
        again = await self._runner.run(plan=token, check=check, keep_arrays=True)
        if again is None or (again.outcome, again.stats) == (trial.outcome, trial.stats):
            return again
        error = RuntimeError(
            "the orchestration is not deterministic: it behaved differently in two runs of the "
            "same schedule, so nothing can be replayed. Does it or a kernel read the clock, draw "
            "unseeded random numbers, or keep state between runs?"
        )
        self._erratic = Failure(trial.schedule, error)
        return None


def _has_repeated(checked: Trial, in_order: Trial, witness: Trial) -> bool:
    if checked.outcome in (in_order.outcome, witness.outcome):
        return True
    # If only the returned values differ, and the witness did change a get, that accounts for it.
    return checked.tensors == in_order.tensors == witness.tensors and witness.got != in_order.got


def _death(lost: int, suspects: list[str]) -> Failure:
    message = (
        "a worker process died, and these runs were lost or never began; all the others are "
        "reported. A kernel may have crashed it, or it may have run out of memory, or been unable "
        "to import the orchestration's module"
    )
    if len(suspects) > 1:  # a pool does not say which of its processes died
        message += f". The cause may be any of the first schedules lost: {', '.join(suspects)}"
    return Failure(suspects[0], ChildProcessError(message), lost)


def _order_dependent(outcomes: int) -> Finding:
    nobody = Side(None, "", "", "", "", None)
    return Finding(
        kind="order_dependent",
        summary=f"no race is reported, yet schedules gave {outcomes} different results",
        tensor="",
        first=nobody,
        second=nobody,
        cause="order_matters",
        why="floating-point atomics round differently in each order; failing that, a silenced "
        "race is real, or something that was not checked matters",
        fix="compare results with a tolerance, or order the updates if they must match bit for bit",
    )


_MAX_RUNS = 200
_MAX_TASKS = 2000  # restating a schedule as holds compares every pair of tasks
_MAX_HOLDS = 16  # a longer token would explain no more than the seed does


async def shrink(failing: Trial, runner: Runner) -> Trial:
    """A trial that fails in the same way under few holds on submit order, or else ``failing``."""
    if failing.stats.tasks > _MAX_TASKS:
        return failing
    budget = _MAX_RUNS

    async def reproduce(holds: list[Hold]) -> Trial | None:
        nonlocal budget
        budget -= 1
        trial = await runner.run(plan=Token("order", tuple(holds), has_slots=token.has_slots))
        return trial if trial and trial.failure_kind == failing.failure_kind else None

    tracer, token = Tracer(), Token.parse(failing.schedule)
    await execute(runner.program, attrs.evolve(runner.usual, plan=token, instruments=[tracer]))
    holds = tracer.as_holds()
    if not (best := await reproduce(holds)):
        return failing
    size = len(holds)
    while size > 1 and budget > 0:
        size = (min(size, len(holds)) + 1) // 2
        start = 0
        while start < len(holds) and budget > 0:
            fewer = holds[:start] + holds[start + size :]
            if smaller := await reproduce(fewer):
                best, holds = smaller, fewer
            else:
                start += size
    return best if len(holds) <= _MAX_HOLDS else failing
