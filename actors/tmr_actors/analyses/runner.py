"""Runs a program again and again: here, on any ``Executor``, or in the pool that ``--jobs`` uses.

They are spawned, because a fork can hang in the thread pools that a scenario's libraries have used.
"""

import collections
import contextlib
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import uuid
from collections.abc import Awaitable, Callable, Iterator
from concurrent import futures
from typing import Any, ClassVar, TypeVar

import attrs
import trio

from tmr_actors.analyses.trial import Trial, trial_of
from tmr_actors.emulator import Settings, execute
from tmr_actors.kernels.numpy.inline import result_of
from tmr_actors.programs.protocol import Program
from tmr_actors.schedules import plan_for
from tmr_runtime.base.errors import RunError

T = TypeVar("T")


class NotPortableError(TypeError):
    """The program cannot be sent to the executor's processes."""

    def __str__(self) -> str:
        return (
            f"the orchestration cannot be sent to another process ({self.args[0]}). Define it and "
            "its verify function at the top level of an importable module, and pass only "
            "arguments that can be pickled; or use no executor, or one job"
        )


def in_new_trio(function: Callable[..., Awaitable[T]], *args: object) -> T:
    """``trio.run``, moved to another thread if this one is running Trio already."""
    if not trio.lowlevel.in_trio_run():
        return trio.run(function, *args)
    with futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(trio.run, function, *args).result()


@attrs.frozen
class Batch:
    preloaded: ClassVar[Program]  # in a process that was sent its program when it started

    program: Program | None  # None for the preloaded one
    runs: list[Settings]
    keep_arrays: bool
    home: int = attrs.Factory(os.getpid)
    # Dask would take two equal submissions for one, and some runs are made twice on purpose.
    name: str = attrs.Factory(lambda: uuid.uuid4().hex)

    def run(self) -> list[Trial]:
        return in_new_trio(self._run_all)  # a forked process inherits its parent's Trio state

    async def _run_all(self) -> list[Trial]:
        trials: list[Trial] = []
        for settings in self.runs:
            program = self.program or self.preloaded
            trial = trial_of(await execute(program, settings), self.keep_arrays)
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


_THREAD_COUNTS = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")  # OpenBLAS and MKL read the first


class PreloadedPool(futures.ProcessPoolExecutor):
    """Its processes each have the program, so that its arrays do not travel with every batch."""


@contextlib.contextmanager
def processes(jobs: int, program: Program) -> Iterator[futures.Executor | None]:
    """A pool of ``jobs`` processes, or ``None`` for one job. None of them outlives the block."""
    if jobs <= 1:
        yield None
        return
    context, others = multiprocessing.get_context("spawn"), multiprocessing.active_children()
    # As an argument, a large parcel would keep each process from starting until the last had it.
    with _deferring_ctrl_c():  # this starts the process that tracks the queues' semaphores
        parcels = context.SimpleQueue()
    pool = PreloadedPool(jobs, context, _start_process, (parcels,))
    try:
        _send(parcels, program, jobs)
        with _sharing_cores(jobs), _deferring_ctrl_c(), contextlib.suppress(futures.BrokenExecutor):
            for _ in range(jobs):
                pool.submit(int)  # so that they all load while this process does the checked run
        yield pool
    except BaseException:
        for process in {*multiprocessing.active_children()} - {*others}:
            process.terminate()  # else shutting down would wait for its runs
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _send(parcels: Any, program: Program, copies: int) -> None:
    try:
        parcel = pickle.dumps(program)
    except Exception as error:
        raise NotPortableError(error) from error

    def deliver() -> None:
        for _ in range(copies):
            parcels.put(parcel)

    threading.Thread(target=deliver, daemon=True).start()  # a process may die before it reads


@contextlib.contextmanager
def _sharing_cores(jobs: int) -> Iterator[None]:
    """Processes that start inside give NumPy only their share of this machine's cores."""
    unset = [name for name in _THREAD_COUNTS if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, str(max(1, (os.cpu_count() or 1) // jobs))))
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


@contextlib.contextmanager
def _deferring_ctrl_c() -> Iterator[None]:
    """Processes that start inside never get Ctrl-C or a hangup. We get them after the block."""
    heard = []
    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            handler = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
            undo.callback(signal.signal, signal.SIGINT, handler)
        if sys.platform != "win32":
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGHUP])
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
    if heard and callable(handler):
        handler(signal.SIGINT, None)  # the signal itself may still be blocked


def _start_process(parcels: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no mask to inherit
    sys.stdout = sys.stderr
    threading.Thread(target=_die_with_parent, daemon=True).start()
    Batch.preloaded = pickle.loads(parcels.get())


def _die_with_parent() -> None:
    """A command that is killed, as by a CI timeout, cannot stop its pool."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


_IN_FLIGHT = 256  # batches: enough to keep a cluster busy
_LARGEST_BATCH = 16


@attrs.define
class Runner:
    """Trials come back in the order in which they were asked for, wherever they ran."""

    program: Program
    usual: Settings  # each run has these, but for what is asked of it
    _executor: futures.Executor | None
    lost: int = 0  # runs, to the death of a process
    suspects: list[str] = attrs.Factory(list)  # the first few of those, by their schedules

    async def run(self, keep_arrays: bool = False, **changes: Any) -> Trial | None:
        """One run with these changes to the settings, or ``None`` if it was lost."""
        trials: list[Trial] = []
        runs = iter([attrs.evolve(self.usual, **changes)])
        await self._run_each(runs, 1, trials.append, keep_arrays)
        return trials[0] if trials else None

    async def run_seeds(self, seeds: range, take: Callable[[Trial], None]) -> None:
        """Give ``take`` the trial of each seed that is not lost."""
        rules = bool(self.program.compiled_kernels), self.usual.config.has_slots
        runs = (attrs.evolve(self.usual, plan=plan_for(seed, True, *rules)) for seed in seeds)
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
        # A submission costs a good part of a short run, so a long exploration sends several runs
        # in each.
        size = max(1, min(count // _IN_FLIGHT, _LARGEST_BATCH))
        shares = iter(lambda: list(itertools.islice(runs, size)), [])
        batches = (Batch(program, share, keep_arrays) for share in shares)
        submissions = ((batch, _submit(executor, batch)) for batch in batches)
        in_flight = collections.deque[tuple[Batch, futures.Future[list[Trial]]]]()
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

    async def _collect(self, batch: Batch, future: futures.Future[list[Trial]]) -> list[Trial]:
        try:
            return await result_of(future)
        except Exception as error:
            died = type(error).__name__ == "KilledWorker"  # Dask's name for it
            if not died and not isinstance(error, futures.BrokenExecutor | futures.CancelledError):
                raise NotPortableError(error) from error
        # Batches begin in order, so those that were running are among the first that are lost.
        if self.lost < len(batch.runs) * (os.cpu_count() or 1):
            self.suspects += [str(settings.plan) for settings in batch.runs]
        self.lost += len(batch.runs)
        return []


def _submit(executor: futures.Executor, batch: Batch) -> futures.Future[list[Trial]]:
    try:
        return executor.submit(Batch.run, batch)
    except Exception as error:
        if isinstance(error, RuntimeError) and not isinstance(error, futures.BrokenExecutor):
            raise  # the executor is shut down
        failed: futures.Future[list[Trial]] = futures.Future()
        failed.set_exception(error)
        return failed
