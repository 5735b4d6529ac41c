"""A batch: the jobs of one submission to an executor, and how its worker runs them."""

import os
import pickle
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs
import trio

from tmr_actors.analyses.pool.spool import Spool
from tmr_actors.analyses.trial import Job, Trial, attempt
from tmr_actors.programs.python import ScriptMaker
from tmr_runtime.base.errors import RunError


@attrs.frozen
class Batch:
    new_script: ScriptMaker
    jobs: list[Job]
    max_calls: int
    spool: Spool | None
    home: int = attrs.Factory(os.getpid)
    # Dask would take two equal submissions for one, and some jobs are run twice on purpose.
    name: str = attrs.Factory(lambda: uuid.uuid4().hex)

    def run(self) -> list[Trial]:
        if not trio.lowlevel.in_trio_run():
            return trio.run(self._attempt_all)
        with ThreadPoolExecutor(1) as thread:  # a forked process inherits its parent's Trio state
            return thread.submit(trio.run, self._attempt_all).result()

    async def _attempt_all(self) -> list[Trial]:
        trials: list[Trial] = []
        if self.spool:
            self.spool.begin()
        for job in self.jobs:
            if self.spool and trials:  # the last one goes straight home
                self.spool.keep(trials[-1])
            trial = await attempt(self.new_script, job, self.max_calls)
            if trial.failure and os.getpid() != self.home:
                error, mismatch = _sendable(trial.error), _sendable(trial.mismatch)
                trial = attrs.evolve(trial, error=error, mismatch=mismatch)
            trials.append(trial)
        return trials


def _sendable(error: Any) -> Any:
    """``error``, or a stand-in if it could not leave this process."""
    if isinstance(error, RunError):
        error.__cause__ = _sendable(error.__cause__)
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
