"""Runs trials, here or on any ``concurrent.futures.Executor``.

Each is a submission of its own: in a batch, a worker's death would take finished trials with it.
"""

import collections
import functools
import itertools
import os
import pickle
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any, Self

import attrs
import trio

from tmr_actors.exploring.trial import Job, Trial, attempt
from tmr_actors.scripts import ScriptMaker
from tmr_actors.threads import result_of
from tmr_runtime.errors import RunError

_IN_FLIGHT = 256  # enough to keep a cluster busy


class NotPortableError(TypeError):
    """The program cannot be sent to the executor's processes."""

    @classmethod
    def because(cls, error: Exception) -> Self:
        return cls(
            f"the orchestration cannot be sent to another process ({error}). Define it and "
            "its verify function at the top level of an importable module, and pass only "
            "arguments that can be pickled; or use no executor, or one job"
        )


class Runner:
    def __init__(self, new_script: ScriptMaker, executor: Executor | None, max_calls: int) -> None:
        self._new_script = new_script
        self._executor = executor
        self._max_calls = max_calls
        self.lost = 0  # jobs, to a worker's death
        self.first_lost: Job | None = None

    async def run(self, job: Job) -> Trial | None:
        """The trial, or ``None`` if it was lost."""
        trials: list[Trial] = []
        await self.run_each([job], trials.append)
        return trials[0] if trials else None

    async def run_each(self, jobs: Iterable[Job], take: Callable[[Trial], None]) -> None:
        """Hand over each trial that is not lost, in the order of the jobs."""
        if self._executor is None:
            for job in jobs:
                take(await attempt(self._new_script, job, self._max_calls))
            return
        submissions = ((job, self._submit(self._executor, job)) for job in jobs)
        in_flight = collections.deque[tuple[Job, Future[Trial]]]()
        try:
            in_flight += itertools.islice(submissions, _IN_FLIGHT)
            while in_flight:
                if trial := await self._collect(*in_flight[0]):
                    take(trial)
                in_flight.popleft()
                in_flight += itertools.islice(submissions, 1)
        finally:
            for _, future in in_flight:
                future.cancel()

    def _submit(self, executor: Executor, job: Job) -> Future[Trial]:
        # Dask would take two equal submissions for one, and some jobs are run twice on purpose.
        work = self._new_script, job, self._max_calls, os.getpid(), uuid.uuid4().hex
        try:
            return executor.submit(_attempt_there, *work)
        except Exception as error:
            if isinstance(error, RuntimeError) and not isinstance(error, BrokenExecutor):
                raise  # the executor is shut down
            failed: Future[Trial] = Future()
            failed.set_exception(error)
            return failed

    async def _collect(self, job: Job, future: Future[Trial]) -> Trial | None:
        try:
            return await result_of(future)
        except Exception as error:
            died = type(error).__name__ == "KilledWorker"  # Dask's name for it
            if died or isinstance(error, BrokenExecutor | CancelledError):
                self.lost += 1
                self.first_lost = self.first_lost or job
                return None
            raise NotPortableError.because(error) from error


def _attempt_there(new_script: ScriptMaker, job: Job, max_calls: int, home: int, _: str) -> Trial:
    work = functools.partial(trio.run, attempt, new_script, job, max_calls)
    if trio.lowlevel.in_trio_run():  # a forked process inherits the Trio state of its parent
        with ThreadPoolExecutor(1) as thread:
            trial = thread.submit(work).result()
    else:
        trial = work()
    if os.getpid() == home or not trial.failure:
        return trial
    return attrs.evolve(trial, error=_sendable(trial.error), mismatch=_sendable(trial.mismatch))


def _sendable(error: Any) -> Any:
    """``error``, or a stand-in if it could not leave this process."""
    if isinstance(error, RunError):
        error.__cause__ = _sendable(error.__cause__)
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
