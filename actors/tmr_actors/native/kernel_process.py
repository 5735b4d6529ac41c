"""The process that keeps a run's tensor data and runs its C++ kernels: ``host/kernels/main.cpp``.

A kernel that goes wild can harm only that process. Requests that need no answer are sent along
with the next one that does.
"""

import enum
import os
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from tmr_actors.native import messages
from tmr_actors.native.child import CORRUPT, Child
from tmr_actors.native.probes import Probed, Trial, Verdict
from tmr_runtime.regions.region import Dims

T = TypeVar("T", messages.Data, messages.Ran)

UNKNOWN, KNOWN = 0, 1  # a byte's flag. Any other marks a stand-in, as host/kernels/buffer.h says.

_DECODER = msgspec.msgpack.Decoder(messages.Answer)
# Hooks look at tensors, and below those at other chips' windows and at the unit's own tiles.
_HOOKED_ADDRESSES = 1 << 44, 3 << 44


class _Request(enum.IntEnum):
    ADD = 0
    FILL = 1
    FORGET = 2
    WRITE = 3
    READ = 4
    LOAD = 5
    RUN = 6
    RESUME = 7
    PROBE = 8
    MARK = 9
    ASSUME = 10


class Box(NamedTuple):
    """Elements of the buffer that is at ``buffer``, from the address ``start``."""

    buffer: int
    start: int
    width: int
    shape: Dims
    strides: Dims

    def words(self) -> Dims:
        ones = (1,) * (5 - len(self.shape))
        return self.buffer, self.start, self.width, *ones, *self.shape, *ones, *self.strides


class Ended(Exception):
    """The process is no more."""

    def __init__(self, end: messages.End) -> None:
        super().__init__(end.cause.decode(errors="replace"))
        self.end = end


class KernelProcess:
    """It is started by the first request that needs an answer. Those may raise ``Ended``."""

    def __init__(self, host: Callable[[], Path], time_limit: float) -> None:
        self._host, self.time_limit = host, time_limit
        self._child: Child[messages.Answer] | None = None
        self._unsent = bytearray(struct.pack("=2Q", *_HOOKED_ADDRESSES))
        self.is_idle = True  # it is neither in a request nor ended

    def add(self, address: int, size: int, width: int, tasks_before: int, is_output: bool) -> None:
        """A new buffer, all of which is unknown."""
        self._put(_Request.ADD, address, size, width, tasks_before, is_output)

    def fill(self, address: int, pattern: bytes, flag: int = KNOWN) -> None:
        self._put(_Request.FILL, address, flag, len(pattern), data=pattern)

    def assume(self, address: int, element: bytes, flag: int) -> None:
        """Kernels are to read ``element`` wherever this buffer's values are unknown."""
        self._put(_Request.ASSUME, address, flag, len(element), data=element)

    def forget(self, box: Box) -> None:
        self._put(_Request.FORGET, *box.words())

    def write(self, box: Box, data: bytes) -> None:
        self._put(_Request.WRITE, *box.words(), len(data), data=data)

    def read(self, box: Box) -> messages.Data:
        self._put(_Request.READ, *box.words())
        return self._answer(messages.Data)

    def load(self, library: Path) -> str:
        """Libraries are numbered in the order of loading. Returns why it cannot be run, if so."""
        self._put(_Request.LOAD, len(path := os.fsencode(library)), data=path)
        return self._answer(messages.Data).data.decode(errors="replace")

    def run(
        self, seat: int, library: int, place: Dims, may_poll: bool, task: bytes
    ) -> messages.Ran:
        """Begin a unit, whose ``place`` is its block, the count of blocks, and 1 for aiv1."""
        self._put(_Request.RUN, seat, library, *place, may_poll, data=task)
        return self._answer(messages.Ran)

    def resume(self, seat: int, verdict: Verdict = Verdict.NO_LOOP) -> messages.Ran:
        self._put(_Request.RESUME, seat, verdict)
        return self._answer(messages.Ran)

    def probe(self, seat: int, trials: Sequence[Trial], patience: int) -> Probed:
        """What a unit that has paused at a poll would do, in at most so many turns of each."""
        words = (word for trial in trials for word in trial.words())
        self._put(_Request.PROBE, seat, patience, len(trials), *words)
        return Probed.of(self._answer(messages.Data).data, len(trials))

    def take_as_signal(self, address: int) -> None:
        """From now on, a volatile load of it may be a wait that passes at once."""
        self._put(_Request.MARK, address)

    def close(self) -> None:
        if self._child:
            self._child.close()

    def _put(self, *words: int, data: bytes = b"") -> None:
        self._unsent += struct.pack(f"={len(words)}Q", *words)
        self._unsent += data

    def _answer(self, kind: type[T]) -> T:
        self.is_idle = False
        self._child = self._child or Child(self._host(), (), _DECODER, self.time_limit)
        self._child.send(self._unsent)
        self._unsent.clear()
        if not isinstance(answer := self._child.receive_now(), kind):
            raise Ended(answer if isinstance(answer, messages.End) else CORRUPT)
        self.is_idle = True
        return answer
