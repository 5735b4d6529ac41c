"""Calls each NumPy kernel in a thread of its own, for the ``"live"`` schedule."""

import contextlib
import threading
import time
from concurrent.futures import Future
from typing import TypeVar

import trio

from tmr_actors.kernels.inline import Inline
from tmr_actors.kernels.protocol import Done
from tmr_runtime.calls.call import Task, is_async

T = TypeVar("T")


async def result_of(future: Future[T]) -> T:
    """Await a future from any thread. Cancelling this leaves the future running."""
    done, token = trio.Event(), trio.lowlevel.current_trio_token()

    def wake(_: object) -> None:
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    future.add_done_callback(wake)
    await done.wait()
    return future.result()


class Threaded:
    """Trio's own threads are not used, because they would idle on after the run has ended."""

    def __init__(self, inline: Inline) -> None:
        self._inline, inline.is_threaded = inline, True
        self._running: set[threading.Thread] = set()

    async def run(self, task: Task, unit: int) -> Done:
        # No atomic kernel may come between another's read and write, and no wait blocks a thread.
        if task.unit(unit)[2].atomic or is_async(task):
            return await self._inline.run(task, unit)
        future: Future[Done] = Future()

        def work() -> None:
            try:
                future.set_result(self._inline.call(task, unit))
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
