"""Shrinks a failing schedule to the few holds that matter, by delta debugging."""

from tmr_actors.analyses.pool.runner import Runner
from tmr_actors.analyses.trial import Job, Trial
from tmr_runtime.base.config import Config
from tmr_runtime.record.token import Hold, Token

_MAX_RUNS = 200
_MAX_TASKS = 2000  # restating a schedule as holds compares every pair of tasks
_MAX_HOLDS = 16  # more say no more than the seed does, and take longer to type


async def shrink(failing: Trial, runner: Runner, config: Config) -> Trial:
    """A trial that fails in the same way under few holds on submit order, or else ``failing``."""
    if failing.stats.tasks > _MAX_TASKS:
        return failing
    budget = _MAX_RUNS

    async def reproduce(holds: list[Hold]) -> Trial | None:
        nonlocal budget
        budget -= 1
        trial = await runner.run(Job(config, Token("order", tuple(holds))))
        return trial if trial and trial.failure_kind == failing.failure_kind else None

    traced = await runner.run(Job(config, Token.parse(failing.schedule), trace=True))
    holds = traced.holds if traced else []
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
