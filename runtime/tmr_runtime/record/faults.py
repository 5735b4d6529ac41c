"""Faults inside one core, as the kernels' process finds them. These are their own rows."""

import typing
from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec import structs

# Both are in the order of child/kernels/inside/faults.h.
Pipe = Literal["S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL"]
FaultCause = Literal[
    "pipes_unordered",
    "store_at_return",
    "store_at_notify",
    "never_set",
    "set_twice",
    "left_set",
    "past_end",
    "misaligned",
    "no_address",
    "unwritten_tile",
    "dirty_line",
    "stale_line",
    "unfenced_store",
    "copy_unfinished",
    "copy_at_return",
]
PIPES: tuple[Pipe, ...] = typing.get_args(Pipe)
CAUSES: tuple[FaultCause, ...] = typing.get_args(FaultCause)
EVENT_IDS = 8


class _Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Flag(_Record, frozen=True):
    source: Pipe
    destination: Pipe
    event: int

    def call(self, name: Literal["set_flag", "wait_flag"]) -> str:
        return f"{name}(PIPE_{self.source}, PIPE_{self.destination}, EVENT_ID{self.event});"

    def __str__(self) -> str:
        return f"flag {self.event} from {self.source} to {self.destination}"


class Step(_Record, frozen=True):
    """An instruction, a scalar access, a full barrier, or one end of a flag."""

    number: int  # in the order of the source
    name: str
    pipe: Pipe
    line: str | None = None
    flag: Flag | None = None


class Deed(_Record, frozen=True):
    step: Step
    what: str = ""  # the bytes that it touches
    writes: bool = False


class Fault(_Record, frozen=True):
    cause: FaultCause
    first: Deed  # the same as the second, if only one step is at fault
    second: Deed
    shared: str = ""  # the first run that both touch, or all of a memory that is overrun
    tensor: str = ""
    free_event: int | None = None  # for a flag from the first's pipe to the second's
    steps: tuple[Step, ...] = ()  # the latest, when it was found

    def with_lines(self, convert: Callable[[str], str]) -> "Fault":
        def step(old: Step) -> Step:
            return structs.replace(old, line=old.line and convert(old.line))

        first, second = (structs.replace(d, step=step(d.step)) for d in (self.first, self.second))
        return structs.replace(self, first=first, second=second, steps=tuple(map(step, self.steps)))


class Drawing(_Record, frozen=True):
    """What the report's page needs to draw a fault's pipes. The two sides are steps' numbers."""

    steps: tuple[Step, ...]
    first: int
    second: int
    missing: Flag | None = None
