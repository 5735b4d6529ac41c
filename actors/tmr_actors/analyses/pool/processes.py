"""A pool of processes for one program's runs, as ``tmr explore --jobs`` uses.

They are spawned, because a fork can hang in the thread pools that a scenario's libraries have used.
"""

import _thread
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

from tmr_actors.analyses.pool.batch import Batch, NotPortableError
from tmr_actors.analyses.pool.spool import remove_spools
from tmr_actors.programs.protocol import Program

_THREAD_COUNTS = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")  # OpenBLAS and MKL read the first


class PreloadedPool(ProcessPoolExecutor):
    """Its processes each have the program, so that its arrays do not travel with every batch."""


@contextlib.contextmanager
def processes(jobs: int, program: Program) -> Iterator[Executor | None]:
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
        with _sharing_cores(jobs), _deferring_ctrl_c(), contextlib.suppress(BrokenExecutor):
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
    if heard:
        _thread.interrupt_main()  # the signal itself may still be blocked


def _start_process(parcels: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no mask to inherit
    sys.stdout = sys.stderr
    threading.Thread(target=_die_with_parent, daemon=True).start()
    Batch.preloaded = pickle.loads(parcels.get())


def _die_with_parent() -> None:
    """A command that is killed, as by a CI timeout, cannot stop its pool or tidy up."""
    if parent := multiprocessing.parent_process():
        parent.join()
        remove_spools(parent.pid)
        os._exit(1)
