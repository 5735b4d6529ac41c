"""The process that runs a program's C++ kernels on its memory: ``child/kernels/main.cpp``.

A kernel that goes wild can harm only that process. Requests that need no answer are sent along
with the next one that does.
"""

import enum
import functools
import itertools
import os
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from tmr_actors.cpp import messages
from tmr_actors.cpp.addresses import Addresses
from tmr_actors.cpp.connection import CORRUPT, Child
from tmr_runtime.memory.mapping import Pages
from tmr_runtime.memory.unknowns import StandIn, Unknowns
from tmr_runtime.regions.region import Dims, Region, axes
from tmr_runtime.tensors.tensor import Buffer


class Verdict(enum.IntEnum):
    """What a unit that paused at a poll is told."""

    NO_LOOP = 0
    LOOP = 1
    TURN = 2  # it is stuck. It is to see the value, in a few turns, and then pause again.
    RUN_ON = 3  # nothing will change the value, so it is not to pause for it


class LoopEnd(enum.IntEnum):
    LEFT = 0
    CRASHED = 1  # before it touched anything
    ELSEWHERE = 2  # it went straight into an endless loop on another cell
    STUCK = 3  # its state repeats, so it will never leave
    TURNING = 4  # it had not left when the trial ended, but its state keeps changing


class ProbeOutcome(NamedTuple):
    end: LoopEnd
    turns: int


class Read(NamedTuple):
    address: int
    size: int
    is_poll: bool


class ProbeTrial(NamedTuple):
    cells: Sequence[tuple[int, int, int]]  # addresses, sizes and values; first the polled one
    later: int  # what that holds from its second turn on

    def words(self) -> list[int]:
        words = [self.later % (1 << 8 * self.cells[0][1]), len(self.cells)]
        for address, size, value in self.cells:
            words += address, size, value % (1 << 8 * size)
        return words


_outcome = functools.lru_cache(1 << 10)(lambda end, turns: ProbeOutcome(LoopEnd(end), turns))


class Probed(NamedTuple):
    outcomes: list[ProbeOutcome]
    in_loops: list[Read]  # what else a turn reads, in the trials that looped
    on_leaving: list[Read]  # what the others read first

    @classmethod
    def of(cls, data: bytes, trials: int) -> "Probed":
        words = iter(struct.unpack(f"={len(data) // 8}Q", data))
        outcomes = [_outcome(next(words), next(words)) for _ in range(trials)]
        reads = (
            [Read._make(itertools.islice(words, 3)) for _ in range(next(words))] for _ in range(2)
        )
        return cls(outcomes, *reads)


T = TypeVar("T", messages.Data, messages.Ran)


_DECODER = msgspec.msgpack.Decoder(messages.Answer)
# Hooks look at tensors, and below those at the ranks that do not exist and the unit's own tiles.
_HOOKED_ADDRESSES = 1 << 44, 3 << 44


class _Request(enum.IntEnum):
    ADD = 0
    ASSUME = 1
    FORGET = 2
    LAND = 3
    CATCH_UP = 4
    LOAD = 5
    RUN = 6
    RESUME = 7
    PROBE = 8
    MARK = 9
    TRACE_UNWRITTEN = 10
    LOOK_AHEAD = 11


class ProcessEnded(Exception):
    """The process is no more."""

    def __init__(self, end: messages.End) -> None:
        super().__init__(end.cause.decode(errors="replace"))
        self.end = end


class KernelProcess:
    """It is started by the first request that needs an answer. Those may raise ``ProcessEnded``."""

    def __init__(
        self,
        host: Callable[[], Path],
        time_limit: float,
        is_a5: bool,
        mapping: int,
        unknowns: Unknowns,
    ) -> None:
        self.addresses, self.time_limit = Addresses(), time_limit
        self._host, self._mapping, self._unknowns = host, mapping, unknowns
        self._child: Child[messages.Answer] | None = None
        self._unsent = bytearray(struct.pack("=4Q", *_HOOKED_ADDRESSES, mapping, is_a5))
        self._origins: dict[object, int] = {None: 0}
        self._is_behind = False  # some of those requests change memory
        self._is_idle = True  # it is neither in a request nor ended

    def add(self, buffer: Buffer, pages: Pages, is_unwritten: bool, origin: object) -> None:
        address, width = self.addresses.of(buffer), buffer.dtype.itemsize
        about = address, buffer.size * width, width, self.addresses.tasks_before[buffer]
        place = pages.extent.start, pages.extent.capacity, pages.offset, pages.size, pages.page_size
        kind = self._origins.setdefault(origin, len(self._origins)), buffer.dtype.kind not in "biu"
        role = 0 if not buffer.window else 2 if buffer.window.is_context else 1  # as in buffer.h
        start = *kind, is_unwritten, role, buffer.chip or 0, pages.flag, len(pages.pattern)
        self._put(_Request.ADD, *about, *place, *start, data=pages.pattern.tobytes())
        self._is_behind |= bool(buffer.owner)
        if name := self._unknowns.assumed_name(buffer):
            element = self._unknowns.assumed_element(name, buffer)
            flag = self._unknowns.flag_of(StandIn(name, is_assumed=True))
            self._put(_Request.ASSUME, address, flag, len(element), data=element)

    def forget(self, buffer: Buffer, region: Region) -> None:
        strides, shape = zip(*axes(region.shape, region.strides) or [(1, 1)], strict=True)
        width, ones = buffer.dtype.itemsize, (1,) * (5 - len(shape))
        start = self.addresses.of(buffer) + region.offset * width
        box = start, width, *ones, *shape, *ones, *strides
        self._put(_Request.FORGET, self.addresses.of(buffer.root), *box)
        self._is_behind = True

    def trace_unwritten(self, buffer: Buffer) -> None:
        self._put(_Request.TRACE_UNWRITTEN, self.addresses.of(buffer))
        self._is_behind = True

    def land(self, writes: int) -> None:
        """Put in memory the writes that ``Ran`` gave this number."""
        self._put(_Request.LAND, writes)
        self._is_behind = True

    def catch_up(self) -> bool:
        if self._is_behind and self._is_idle:
            self._put(_Request.CATCH_UP)
            self._answer(messages.Data)
        return self._is_idle

    def load(self, library: Path) -> str:
        """Libraries are numbered in the order of loading. Returns why it cannot be run, if so."""
        self._put(_Request.LOAD, len(path := os.fsencode(library)), data=path)
        return self._answer(messages.Data).data.decode(errors="replace")

    def run(
        self, slot: int, library: int, place: Dims, may_poll: bool, is_delayed: bool, task: bytes
    ) -> messages.Ran:
        """Begin a unit. ``place`` is its block, the count of blocks, and whether it is on aiv1, on
        the AIC, and on a simulator's branch.

        If it ``is_delayed``, the writes of each of its parts wait for ``land``.
        """
        self._put(_Request.RUN, slot, library, *place, may_poll, is_delayed, data=task)
        return self._answer(messages.Ran)

    def resume(self, slot: int, verdict: Verdict = Verdict.NO_LOOP) -> messages.Ran:
        self._put(_Request.RESUME, slot, verdict)
        return self._answer(messages.Ran)

    def probe(self, slot: int, trials: Sequence[ProbeTrial], patience: int) -> Probed:
        """What a unit that has paused at a poll would do, in at most so many turns of each."""
        self._put_trials(_Request.PROBE, slot, trials, patience)
        return Probed.of(self._answer(messages.Data).data, len(trials))

    def look_ahead(self, slot: int, trials: Sequence[ProbeTrial], patience: int) -> None:
        """Have its next pauses say whether they are at loops that these trials cannot tell apart.

        The first trial ends its present loop, and the second does not.
        """
        self._put_trials(_Request.LOOK_AHEAD, slot, trials, patience)

    def _put_trials(
        self, request: _Request, slot: int, trials: Sequence[ProbeTrial], patience: int
    ) -> None:
        words = itertools.chain.from_iterable(map(ProbeTrial.words, trials))
        self._put(request, slot, patience, len(trials), *words)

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
        self._is_idle = self._is_behind = False
        if not self._child:
            self._child = Child(self._host(), (), _DECODER, self.time_limit, [self._mapping])
        self._child.send(self._unsent)
        self._unsent.clear()
        if not isinstance(answer := self._child.receive_now(), kind):
            raise ProcessEnded(answer if isinstance(answer, messages.End) else CORRUPT)
        self._is_idle = True
        return answer
