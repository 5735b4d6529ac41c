"""Runs a program again and again, here or on any ``concurrent.futures.Executor``."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from typing import Any

import attrs

from tmr_actors.analyses.pool.batch import Batch, NotPortableError
from tmr_actors.analyses.pool.processes import PreloadedPool
from tmr_actors.analyses.pool.spool import Spool, spool_folder
from tmr_actors.analyses.trial import Trial, trial_of
from tmr_actors.emulator import Settings, execute
from tmr_actors.kernels.threads import result_of
from tmr_actors.programs.protocol import Program
from tmr_runtime.record.token import Token

_IN_FLIGHT = 256  # batches: enough to keep a cluster busy
_LARGEST_BATCH = 16


@attrs.define
class Runner:
    """Trials come back in the order in which they were asked for, wherever they ran."""

    program: Program
    usual: Settings  # each run has these, but for what is asked of it
    _executor: Executor | None
    lost: int = 0  # runs, to the death of a process
    first_lost: str | None = None  # the schedule of the first of those
    suspects: list[str] = attrs.Factory(list)  # the schedules of those known to have been running

    async def run(self, keep_arrays: bool = False, **changes: Any) -> Trial | None:
        """One run with these changes to the settings, or ``None`` if it was lost."""
        trials: list[Trial] = []
        runs = iter([attrs.evolve(self.usual, **changes)])
        await self._run_each(runs, 1, trials.append, keep_arrays)
        return trials[0] if trials else None

    async def run_seeds(self, seeds: range, take: Callable[[Trial], None]) -> None:
        """Give ``take`` the trial of each seed that is not lost."""
        delays_cpp = bool(self.program.compiled_kernels)
        runs = (attrs.evolve(self.usual, plan=Token(seed, delays_cpp=delays_cpp)) for seed in seeds)
        await self._run_each(runs, len(seeds), take, keep_arrays=False)

    async def _run_each(
        self, runs: Iterator[Settings], count: int, take: Callable[[Trial], None], keep_arrays: bool
    ) -> None:
        executor = self._executor
        if executor is None:
            for settings in runs:
                take(trial_of(await execute(self.program, settings), keep_arrays))
            return
        program = None if isinstance(executor, PreloadedPool) else self.program
        shares_our_disk = isinstance(executor, ProcessPoolExecutor)
        with spool_folder() if shares_our_disk else contextlib.nullcontext() as folder:
            # A submission costs a good part of a short run, so a long exploration sends several
            # runs in each. It does so only with spools, lest a death lose the finished ones.
            size = max(1, min(count // _IN_FLIGHT, _LARGEST_BATCH)) if folder else 1
            batches = (
                Batch(program, share, keep_arrays, Spool(f"{folder}/{number}") if folder else None)
                for number, share in enumerate(iter(lambda: list(itertools.islice(runs, size)), []))
            )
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
                # Our own pool cancels them as it ends. Python 3.11 prints a traceback if a process
                # dies while the pool still holds a future that someone else has cancelled.
                if not isinstance(executor, PreloadedPool):
                    for _, future in in_flight:
                        future.cancel()

    async def _collect(self, batch: Batch, future: Future[list[Trial]]) -> list[Trial]:
        try:
            return await result_of(future)
        except Exception as error:
            died = type(error).__name__ == "KilledWorker"  # Dask's name for it
            if not died and not isinstance(error, BrokenExecutor | CancelledError):
                raise NotPortableError(error) from error
            return self._salvage(batch)
        finally:
            if batch.spool:
                batch.spool.remove()

    def _salvage(self, batch: Batch) -> list[Trial]:
        finished = list(batch.spool.trials()) if batch.spool else []
        lost = [str(settings.plan) for settings in batch.runs[len(finished) :]]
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
