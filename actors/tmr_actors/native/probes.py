"""What is asked of a probe, and what it answers. ``host/kernels/probes.h`` explains probes."""

import enum
import itertools
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Verdict(enum.IntEnum):
    """What a unit that paused at a poll is told."""

    NO_LOOP = 0
    LOOP = 1
    TURN = 2  # it is stuck. It is to see the value, in a few turns, and then pause again.
    RUN_ON = 3  # nothing will change the value, so it is not to pause for it


class Fate(enum.IntEnum):
    LEFT = 0
    CRASHED = 1  # before it touched anything
    ELSEWHERE = 2  # it went straight into an endless loop on another cell
    STUCK = 3  # its state repeats, so it will never leave
    TURNING = 4  # it had not left when the trial ended, but its state keeps changing


class Outcome(NamedTuple):
    fate: Fate
    turns: int


class Read(NamedTuple):
    address: int
    size: int
    is_poll: bool


class Trial(NamedTuple):
    cells: Sequence[tuple[int, int, int]]  # addresses, sizes and values; first the polled one
    later: int  # what that holds from its second turn on

    def words(self) -> Iterator[int]:
        yield from (self.later % (1 << 8 * self.cells[0][1]), len(self.cells))
        for address, size, value in self.cells:
            yield from (address, size, value % (1 << 8 * size))


class Probed(NamedTuple):
    outcomes: list[Outcome]
    in_loops: list[Read]  # what else a turn reads, in the trials that looped
    on_leaving: list[Read]  # what the others read first

    @classmethod
    def of(cls, data: bytes, trials: int) -> "Probed":
        words = iter(struct.unpack(f"={len(data) // 8}Q", data))
        outcomes = [Outcome(Fate(next(words)), next(words)) for _ in range(trials)]
        reads = (
            [Read._make(itertools.islice(words, 3)) for _ in range(next(words))] for _ in range(2)
        )
        return cls(outcomes, *reads)
