"""Shrinks a failing schedule to the few holds that matter.

A seed replays a failure, but says nothing of its cause, and any edit to the program changes what
it does. So the failing run is restated as submit order plus a hold for each time that later work
overtook earlier work. Delta debugging then drops ever smaller slices of those holds for as long as
the program fails in the same way. What is left names the tasks whose order matters.
"""

import attrs

from tmr_actors.analyses.pool.runner import Runner
from tmr_actors.analyses.trial import Trial
from tmr_actors.emulator import execute
from tmr_actors.instruments.tracer import Tracer
from tmr_runtime.record.token import Hold, Token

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
        trial = await runner.run(plan=Token("order", tuple(holds)))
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
