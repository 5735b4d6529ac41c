"""Runs trials, here or on any ``concurrent.futures.Executor``."""

import functools
import os
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ThreadPoolExecutor

import trio

from tmr_actors.exploring.trial import Job, Subject, Trial, attempt, portable
from tmr_actors.machine import first_cause
from tmr_actors.threads import result_of

_IN_FLIGHT = 256  # enough to keep a cluster busy


class NotPortableError(TypeError):
    """The program cannot be sent to the executor's processes."""


class Runner:
    def __init__(self, subject: Subject, executor: Executor | None, max_calls: int) -> None:
        self._subject = subject
        self._executor = executor
        self._max_calls = max_calls
        self.lost: list[Job] = []  # to a worker's death

    async def run(self, job: Job) -> Trial | None:
        """The trial, or ``None`` if it was lost."""
        if self._executor is None:
            return await attempt(self._subject, job, self._max_calls)
        future = None
        try:
            # Dask would take two equal submissions for one, and some jobs are run twice on purpose.
            work = self._subject, job, self._max_calls, os.getpid(), uuid.uuid4().hex
            future = self._executor.submit(_attempt_there, *work)
            return await result_of(future)
        except Exception as error:
            died = type(error).__name__ == "KilledWorker"  # Dask's name for it
            if died or isinstance(error, BrokenExecutor | CancelledError):
                self.lost.append(job)
                return None
            if isinstance(error, RuntimeError) and future is None:  # the executor is shut down
                raise
            raise NotPortableError(
                f"the orchestration cannot be sent to another process ({error}). Define it and "
                "its verify function at the top level of an importable module, and pass only "
                "arguments that can be pickled; or use no executor, or one job"
            ) from error
        finally:
            if future:
                future.cancel()

    async def run_all(
        self, jobs: Sequence[Job], on_done: Callable[[int], None] | None
    ) -> list[Trial]:
        """The trials that were not lost, in the order of their jobs."""
        trials: list[Trial | None] = [None] * len(jobs)
        waiting = iter(enumerate(jobs))

        async def feed() -> None:
            for place, job in waiting:
                trials[place] = await self.run(job)
                if on_done:
                    on_done(1)

        try:
            async with trio.open_nursery() as nursery:
                for _ in range(min(len(jobs), _IN_FLIGHT if self._executor else 1)):
                    nursery.start_soon(feed)
        except BaseExceptionGroup as group:
            raise first_cause(group) from None
        return [trial for trial in trials if trial]


def _attempt_there(subject: Subject, job: Job, max_calls: int, home: int, _: str) -> Trial:
    work = functools.partial(trio.run, attempt, subject, job, max_calls)
    if trio.lowlevel.in_trio_run():  # a forked process inherits the Trio state of its parent
        with ThreadPoolExecutor(1) as thread:
            trial = thread.submit(work).result()
    else:
        trial = work()
    return trial if os.getpid() == home else portable(trial)
