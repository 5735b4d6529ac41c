"""Runs trials, here or on any ``concurrent.futures.Executor``."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from typing import Self

from tmr_actors.analyses.pool.batch import Batch
from tmr_actors.analyses.pool.spool import Spool, spool_folder
from tmr_actors.analyses.trial import Job, Trial, attempt
from tmr_actors.kernels.threads import result_of
from tmr_actors.programs.python import ScriptMaker

_IN_FLIGHT = 256  # batches: enough to keep a cluster busy
_LARGEST_BATCH = 16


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
        self.suspects: list[Job] = []  # those of them that are known to have been running

    async def run(self, job: Job) -> Trial | None:
        """The trial, or ``None`` if it was lost."""
        trials: list[Trial] = []
        await self.run_each([job], 1, trials.append)
        return trials[0] if trials else None

    async def run_each(
        self, jobs: Iterable[Job], count: int, take: Callable[[Trial], None]
    ) -> None:
        """Hand over each trial that is not lost, in the order of the ``count`` jobs."""
        executor = self._executor
        if executor is None:
            for job in jobs:
                take(await attempt(self._new_script, job, self._max_calls))
            return
        shares_our_disk = isinstance(executor, ProcessPoolExecutor)
        with spool_folder() if shares_our_disk else contextlib.nullcontext() as folder:
            batches = self._batches(iter(jobs), count, folder)
            submissions = ((batch, _submit(executor, batch)) for batch in batches)
            in_flight = collections.deque[tuple[Batch, Future[list[Trial]]]]()
            try:
                in_flight += itertools.islice(submissions, _IN_FLIGHT)
                while in_flight:
                    for trial in await self._collect(*in_flight[0]):
                        take(trial)
                    in_flight.popleft()
                    in_flight += itertools.islice(submissions, 1)
            finally:
                for _, future in in_flight:
                    future.cancel()

    def _batches(self, jobs: Iterator[Job], count: int, folder: str | None) -> Iterator[Batch]:
        """A submission costs a good part of a short run, so a long exploration sends several.

        But only with spools, and in batches small enough for all workers to end together.
        """
        size = max(1, min(count // _IN_FLIGHT, _LARGEST_BATCH)) if folder else 1
        for number, share in enumerate(iter(lambda: list(itertools.islice(jobs, size)), [])):
            spool = Spool(f"{folder}/{number}") if folder else None
            yield Batch(self._new_script, share, self._max_calls, spool)

    async def _collect(self, batch: Batch, future: Future[list[Trial]]) -> list[Trial]:
        try:
            return await result_of(future)
        except Exception as error:
            died = type(error).__name__ == "KilledWorker"  # Dask's name for it
            if not died and not isinstance(error, BrokenExecutor | CancelledError):
                raise NotPortableError.because(error) from error
            return self._salvage(batch)
        finally:
            if batch.spool:
                batch.spool.remove()

    def _salvage(self, batch: Batch) -> list[Trial]:
        finished = list(batch.spool.trials()) if batch.spool else []
        lost = batch.jobs[len(finished) :]
        self.lost += len(lost)
        self.first_lost = self.first_lost or lost[0]
        if batch.spool and batch.spool.was_begun():
            self.suspects.append(lost[0])
        return finished


def _submit(executor: Executor, batch: Batch) -> Future[list[Trial]]:
    try:
        return executor.submit(Batch.run, batch)
    except Exception as error:
        if isinstance(error, RuntimeError) and not isinstance(error, BrokenExecutor):
            raise  # the executor is shut down
        failed: Future[list[Trial]] = Future()
        failed.set_exception(error)
        return failed
