"""Turns an async kernel's calls on its ``block`` into hand-overs."""

import collections
import copy
import operator
from collections.abc import Awaitable, Callable, Generator
from typing import Any

import numpy as np

from tmr_runtime.base.config import LANES, Lane
from tmr_runtime.base.sites import user_site
from tmr_runtime.base.wording import at, kind_of
from tmr_runtime.calls.call import Task
from tmr_runtime.calls.kernels import Index
from tmr_runtime.dispatch import handovers
from tmr_runtime.memory.write_buffer import WriteBuffer
from tmr_runtime.tensors.dtypes import Array

Pipes = collections.defaultdict[tuple[int, int], collections.deque[object]]  # by their two ends

BARRIER = "the barrier"


class Suspension:
    """What such a call returns. Awaiting it has the worker wait if ``begin`` gives it a wait."""

    def __init__(
        self,
        begin: Callable[[], handovers.UnitWait | None],
        after: Callable[[], Any] = lambda: None,
    ) -> None:
        self._begin, self._after, self.line = begin, after, user_site()
        self.is_awaited = False

    def __await__(self) -> Generator[handovers.UnitWait, None, Any]:
        self.is_awaited = True
        if wait := self._begin():
            yield wait
        return self._after()


class UnitHanding:
    """``cut`` is called for each send, at the point in the kernel where it belongs."""

    def __init__(
        self,
        task: Task,
        unit: int,
        buffer: WriteBuffer,
        pipes: Pipes,
        cut: Callable[[handovers.Handover], None],
    ) -> None:
        self._task, self._unit, self._buffer = task, unit, buffer
        self._pipes, self._cut = pipes, cut
        self._counts = collections.Counter[str]()
        self._latest: Suspension | None = None

    def check_awaited(self) -> None:
        if self._latest and not self._latest.is_awaited:
            raise TypeError(f"the call{at(self._latest.line)} needs an `await`")

    def barrier(self) -> Awaitable[None]:
        line, everyone = user_site(), tuple(range(self._task.units))

        def arrive() -> handovers.Receive:
            self._cut(handovers.Send(BARRIER, line))
            return handovers.Receive(BARRIER, everyone, self._next(BARRIER), line)

        return self._suspend(arrive)

    def notify(self, array: Array, index: Index, amount: int) -> None:
        self.check_awaited()
        cell = self._cell(element := _element(array, index))
        if not array.flags.writeable:
            raise ValueError(f"{cell} is read-only, so it cannot be notified")
        limits = np.iinfo(array.dtype)
        if abs(amount := operator.index(amount)) > limits.max - limits.min:
            raise ValueError(f"{cell} is of type {array.dtype}, so it cannot change by {amount}")
        self._cut(handovers.Notify(cell, amount, False, user_site()))
        # Its own copy shows the notify at once, and must not take that for a write.
        element[...] = (int(element) + amount - limits.min) % (1 << limits.bits) + limits.min
        self._buffer.go_on()

    def wait(self, array: Array, index: Index, at_least: int) -> Awaitable[None]:
        cell, at_least = self._cell(_element(array, index)), operator.index(at_least)
        if not -(1 << 63) <= at_least <= np.iinfo(array.dtype).max:
            raise ValueError(f"{cell} is of type {array.dtype}, so it cannot hold {at_least}")
        wait = handovers.Await(cell, ">=", at_least, user_site())
        return self._suspend(lambda: wait)

    def push(self, lane: Lane, tile: object, slots: int) -> Awaitable[None]:
        if operator.index(slots) < 1:
            raise ValueError(f"a pipe has at least 1 slot, not {slots}")
        peer, line, (full, room) = self._peer(lane), user_site(), _channels(self._lane, lane)

        def await_room() -> handovers.Receive | None:
            needed = self._next(full) - slots
            return handovers.Receive(room, (peer,), needed, line) if needed > 0 else None

        def send() -> None:
            self._pipes[self._unit, peer].append(copy.deepcopy(tile))
            self._cut(handovers.Send(full, line))

        return self._suspend(await_room, send)

    def pop(self, lane: Lane) -> Awaitable[Any]:
        peer, line, (full, room) = self._peer(lane), user_site(), _channels(lane, self._lane)

        def take() -> object:
            self._cut(handovers.Send(room, line))
            return self._pipes[peer, self._unit].popleft()

        return self._suspend(lambda: handovers.Receive(full, (peer,), self._next(full), line), take)

    @property
    def _lane(self) -> Lane:
        return self._task.unit(self._unit)[1]

    def _suspend(self, *steps: Callable[[], Any]) -> Suspension:
        self.check_awaited()
        self._latest = Suspension(*steps)
        return self._latest

    def _next(self, channel: str) -> int:
        self._counts[channel] += 1
        return self._counts[channel]

    def _peer(self, lane: Lane) -> int:
        if lane not in LANES or lane == self._lane:
            others = " or ".join(repr(other) for other in LANES if other != self._lane)
            raise ValueError(f"the other end of this lane's pipe is {others}, not {lane!r}")
        return unit_on(self._task, self._unit, lane)

    def _cell(self, element: Array) -> handovers.Cell:
        """``element`` is a view into the kernel's copy of an argument."""
        for argument, whole in zip(self._task.args, self._buffer.arrays, strict=True):
            if whole.dtype == element.dtype and np.shares_memory(element, whole):
                buffer, width = argument.tensor.buffer, element.itemsize
                place = argument.tensor.region.element(_index_in(whole, element))
                return handovers.Cell(buffer.root, buffer.base_offset + place * width, width)
        raise ValueError("a signal is in one of the kernel's arguments, and this array is none")


def unit_on(task: Task, unit: int, lane: str) -> int:
    """The unit of the same block on another lane."""
    lanes = [name for name, _ in task.lanes]
    return unit - unit % len(lanes) + lanes.index(lane) if lane in lanes else handovers.ABSENT


def _element(array: Array, index: Index) -> Array:
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "iu":
        what = f"an array of {array.dtype}" if isinstance(array, np.ndarray) else kind_of(array)
        raise TypeError(f"a signal is in an array of integers, not in {what}")
    indices = [operator.index(i) for i in np.atleast_1d(np.asarray(index, object))]
    where: Any = *indices, ...
    element: Array = array[where]
    if element.ndim:
        raise IndexError(f"a signal is one element, so this array takes {array.ndim} indices")
    return element


def _channels(sender: Lane, receiver: Lane) -> tuple[str, str]:
    pipe = f"the pipe from {sender} to {receiver}"
    return f"a tile in {pipe}", f"room in {pipe}"


def _index_in(whole: Array, element: Array) -> tuple[int, ...]:
    index, left = [0] * whole.ndim, element.ctypes.data - whole.ctypes.data
    for axis in sorted(range(whole.ndim), key=whole.strides.__getitem__, reverse=True):
        if whole.shape[axis] > 1:
            index[axis], left = divmod(left, whole.strides[axis])
    return tuple(index)
