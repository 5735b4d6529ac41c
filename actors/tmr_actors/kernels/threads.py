"""Awaiting work that happens outside Trio."""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import trio

T = TypeVar("T")


async def result_of(future: Future[T]) -> T:
    done, token = trio.Event(), trio.lowlevel.current_trio_token()

    def wake(_: object) -> None:
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    future.add_done_callback(wake)
    await done.wait()
    return future.result()


class KernelThreads:
    """A thread for each running kernel. Trio's own would idle on after the run has ended."""

    def __init__(self) -> None:
        self._running: set[threading.Thread] = set()

    async def run(self, job: Callable[[], T]) -> T:
        future: Future[T] = Future()

        def work() -> None:
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)

        thread = threading.Thread(target=work, name="tmr kernel", daemon=True)
        thread.start()
        self._running.add(thread)
        result = await result_of(future)
        thread.join()
        self._running.remove(thread)
        return result

    def join(self, patience: float | None) -> None:
        """Wait for the kernels that a failure left running, as a thread cannot be stopped."""
        started = time.monotonic()
        for thread in self._running:
            thread.join(patience and max(0, started + patience - time.monotonic()))
