"""The worker processes of ``tmr explore --jobs``.

They are spawned, because a fork can hang in the thread pools that a scenario's libraries have used.
"""

import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from typing import Any

from tmr_actors.analyses.pool.runner import NotPortableError
from tmr_actors.analyses.pool.spool import remove_spools
from tmr_actors.programs.python import Script, ScriptMaker

_THREAD_COUNTS = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")  # OpenBLAS and MKL read the first


@contextlib.contextmanager
def processes(jobs: int, new_script: ScriptMaker) -> Iterator[tuple[Executor | None, ScriptMaker]]:
    """An executor, unless one job needs none, and what to give it in place of ``new_script``."""
    if jobs <= 1:
        yield None, new_script
        return
    context = multiprocessing.get_context("spawn")
    # As an argument, a large parcel would keep each worker from starting until the last had it.
    parcels = context.SimpleQueue()
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (parcels,))
    try:
        _send(parcels, new_script, jobs)
        with _sharing_cores(jobs), _holding_ctrl_c(), contextlib.suppress(BrokenExecutor):
            for _ in range(jobs):
                pool.submit(int)  # so that they all load while this process does the checked run
        yield pool, _SentOnce(new_script)
    except BaseException:
        for worker in multiprocessing.active_children():  # or we would wait for their runs
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


class _SentOnce:
    """Stands for a maker that every worker has, so that its arrays do not travel with each run."""

    in_this_worker: ScriptMaker

    def __init__(self, new_script: ScriptMaker) -> None:
        self._new_script = new_script

    def __call__(self) -> Script:
        return self._new_script()

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (_SentOnce, "in_this_worker")


def _send(parcels: Any, new_script: ScriptMaker, copies: int) -> None:
    try:
        parcel = pickle.dumps(new_script)
    except Exception as error:
        raise NotPortableError.because(error) from error

    def deliver() -> None:
        for _ in range(copies):
            parcels.put(parcel)

    threading.Thread(target=deliver, daemon=True).start()  # a worker may die before it reads


@contextlib.contextmanager
def _sharing_cores(jobs: int) -> Iterator[None]:
    """Workers started inside give NumPy's threads only their share."""
    unset = [name for name in _THREAD_COUNTS if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, str(max(1, (os.cpu_count() or 1) // jobs))))
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


@contextlib.contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Workers started inside never hear it, for the command stops them. We hear it afterwards."""
    heard = []
    handler = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        signal.signal(signal.SIGINT, handler)
    if heard:
        signal.raise_signal(signal.SIGINT)


def _start_worker(parcels: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no mask to inherit
    sys.stdout = sys.stderr
    threading.Thread(target=_die_with_parent, daemon=True).start()
    _SentOnce.in_this_worker = pickle.loads(parcels.get())


def _die_with_parent() -> None:
    """A command that is killed, as by a CI timeout, cannot stop its workers or tidy up."""
    if parent := multiprocessing.parent_process():
        parent.join()
        remove_spools(parent.pid)
        os._exit(1)
