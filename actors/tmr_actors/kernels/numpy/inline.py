"""Calls a NumPy kernel within its worker's step, or under the ``"live"`` schedule in a thread."""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import attrs
import trio

from tmr_actors.kernels.numpy.asynchronous import AsyncUnits
from tmr_actors.kernels.numpy.failures import Overdue, Watchdog, blame
from tmr_actors.kernels.protocol import Done
from tmr_runtime.calls.call import INPUT, Task, is_async
from tmr_runtime.dispatch import costs
from tmr_runtime.memory.memory import Memory
from tmr_runtime.memory.shadows import LARGEST_COMPARED, LARGEST_SHADOWED_INPUT, Windows
from tmr_runtime.memory.signals import Signals
from tmr_runtime.memory.write_buffer import WriteBuffer
from tmr_runtime.record.accesses import seen_writes
from tmr_runtime.record.poison import PoisonWatch
from tmr_runtime.tensors.dtypes import Array


@attrs.define
class Inline:
    memory: Memory
    signals: Signals
    watchdog: Watchdog
    observes: bool
    lands_at_finish: bool  # or else a kernel's writes are in memory as soon as it has been called
    is_overlapped: Callable[[Task], bool]  # if not, nobody could tell when its writes land
    poison: PoisonWatch | None = None
    windows: Windows = attrs.Factory(lambda: Windows({}))
    experiment: "Callable[[Task, Inline], None] | None" = None  # comes before each task
    is_threaded: bool = False
    waiting: AsyncUnits = attrs.field(init=False)

    @waiting.default
    def _waiting(self) -> AsyncUnits:
        return AsyncUnits(self.memory, self.signals, self.watchdog, self.lands_at_finish)

    async def run(self, task: Task, unit: int) -> Done:
        if self.experiment and not unit:
            self.experiment(task, self)
        self.shadow_inputs(task)
        # If one lane is async all are run alike, so that hand-overs can order what each does.
        if task.lanes[0][1].is_async or (len(task.lanes) > 1 and is_async(task)):
            if self.poison:
                self.poison.suspect(task)
            return await self.waiting.run(task, unit)
        return self.call(task, unit)

    def shadow_inputs(self, task: Task) -> None:
        """Those that are too large to compare after each call."""
        for argument in task.args if self.observes and self.memory.has_values else ():
            buffer = argument.tensor.buffer
            size, width = buffer.size, buffer.dtype.itemsize
            is_large = argument.tensor.region.size * width > LARGEST_COMPARED
            if argument.kind is INPUT and is_large and size * width <= LARGEST_SHADOWED_INPUT:
                self.memory.shadow(buffer)

    def call(self, task: Task, unit: int) -> Done:
        """Run a unit that is no ``async def``."""
        kernel, memory, writes = task.unit(unit)[2], self.memory, None
        is_delayed = self.lands_at_finish and self.is_overlapped(task)
        if kernel.body and (self.observes or is_delayed or memory.sharer):
            writes = self.buffered(task, unit, memory.views(task), narrows=not self.is_threaded)
        elif kernel.body:
            self.call_on(task, unit, memory.views(task))
        try:
            done = Done(costs.duration(task, unit))
        except Exception as error:
            raise blame(task, unit, error, self.watchdog.limit) from error
        if writes and self.poison:
            self.poison.follow(unit, writes)
        if writes and (writes.changed or memory.sharer):
            done.seen_writes = seen_writes(task, unit, writes) if self.observes else ()
            if self.lands_at_finish and not kernel.atomic:
                done.land = writes.landing(memory)
            else:
                writes.landing(memory)()
        return done

    def buffered(
        self, task: Task, unit: int, views: list[Array], *, narrows: bool = False
    ) -> WriteBuffer:
        """Call a unit's kernel, and return its changes, which have not landed.

        If it ``narrows`` the search, a large view may be compared only through a window.
        """

        def window_of(number: int) -> Array | None:
            places = self.windows.places(task, unit, number, views) if narrows else None
            if places is None or not self.observes:
                return places
            return places if self.memory.shadow(task.args[number].tensor.buffer) else None

        writes = WriteBuffer(
            task, views, copies=self.is_threaded, watches=self.observes, window_of=window_of
        )
        self.call_on(task, unit, writes.arrays)
        writes.seal()
        if self.is_threaded:
            writes.revoke()
        return writes

    def call_on(self, task: Task, unit: int, arrays: list[Array]) -> None:
        block, lane, kernel = task.unit(unit)
        assert kernel.body
        calls, thread = self.watchdog.calls, threading.get_ident()
        try:
            calls[thread] = task, unit
            kernel.body.call([*arrays, *task.scalars], block, task.block_num, lane)
            del calls[thread]
        except (Exception, Overdue) as error:
            calls.pop(thread, None)
            raise blame(task, unit, error, self.watchdog.limit) from error


class Experiment:
    """Calls a task's kernels in some unusual way, and can put memory back as it was."""

    def __init__(self, task: Task, inline: Inline) -> None:
        self._task, self._inline, self._views = task, inline, inline.memory.views(task)
        self._start = {n: view.copy() for n, view in enumerate(self._views) if view.flags.writeable}

    def reset(self) -> None:
        for number, values in self._start.items():
            self._views[number][...] = values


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
        self._inline.shadow_inputs(task)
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
