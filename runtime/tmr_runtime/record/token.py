"""Schedule tokens: a short text that replays a run exactly.

``1:o:r1t0s-h0:kq3v`` is the version, a base order, any holds, and a checksum. A token has version 2
only if it needs that: to say that cores have a second slot, or to name a launch.
"""

import base64
import re
import zlib
from typing import Literal, get_args

import attrs

from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.ids import TaskId, launch_prefix

VERSION = 2
SEED_ALGORITHM = 1

_N = "([0-9]{1,10})"
_BASE = re.compile(rf"(?:(t)|(o)|s{_N}_(-?[0-9]{{1,80}}))([cd]?)(q?)")
_HOLD = re.compile(r"(.+)([qsf])-(.+)")
_NAME = re.compile(rf"(?:l{_N})?(?:r{_N}t{_N}(?:u{_N})?|h{_N})?")

Step = Literal["queueing", "start", "finish"]  # only a launch has the first
_STEPS: dict[str, Step] = {step[0]: step for step in get_args(Step)}


@attrs.frozen
class Work:
    """A task, or just one of its units."""

    task: TaskId
    unit: int | None = None

    def __str__(self) -> str:
        return f"{self.task}{'' if self.unit is None else f'u{self.unit}'}"


@attrs.frozen
class WholeLaunch:
    launch: int

    def __str__(self) -> str:
        return f"l{self.launch}"


@attrs.frozen
class AccessorId:
    order: int
    launch: int = 0

    def __str__(self) -> str:
        return f"{launch_prefix(self.launch)}h{self.order}"


Holdable = Work | WholeLaunch
Awaitable = Holdable | AccessorId


@attrs.frozen
class Hold:
    """Keep a step of some work back until something else has finished."""

    work: Holdable
    step: Step
    until: Awaitable | None  # or else all that can run

    def __str__(self) -> str:
        until = self.until or "all else"
        return f"keep the {self.step} of {self.work} back until {until} has finished"

    def encode(self) -> str:
        return f"{self.work}{self.step[0]}-{self.until or 'end'}"


@attrs.frozen
class Token:
    base: Literal["timed", "order"] | int  # the cost model, submit order, or a seed
    holds: tuple[Hold, ...] = ()
    lands_at_finish: bool = True  # or else a kernel's writes land as soon as it has been called
    delays_cpp: bool = False  # see below
    has_slots: bool = False  # the device profile's second slot and early dispatch are in force

    @property
    def cpp_lands_at_finish(self) -> bool:
        """A timed or seeded token must say so: under those of release 0.1 they landed at once."""
        return self.lands_at_finish and (self.delays_cpp or self.base == "order")

    def __str__(self) -> str:
        base = f"s{SEED_ALGORITHM}_{self.base}" if isinstance(self.base, int) else self.base[0]
        landing = "d" if not self.lands_at_finish else "c" if self.delays_cpp else ""
        holds = ".".join(hold.encode() for hold in self.holds)
        version = "2" if self.has_slots or "l" in holds else "1"
        body = ":".join(filter(None, [version, base + landing + "q" * self.has_slots, holds]))
        return f"{body}:{_checksum(body)}"

    @classmethod
    def parse(cls, text: str) -> "Token":
        """Raises ``FormatError``, with the cause, unless ``text`` is a whole token."""
        try:
            return cls._parse(text.strip())
        except ValueError as error:
            shown = text if len(text) < 80 else f"{text[:77]}..."
            raise FormatError(f"the schedule token {shown!r} {error}") from None

    @classmethod
    def _parse(cls, text: str) -> "Token":
        version, *parts = text.split(":")
        if not parts or not re.fullmatch(_N, version):
            raise ValueError(
                f'has no version: a schedule is a seed, "live", or like {cls("order")}'
            )
        if not 1 <= int(version) <= VERSION:
            reads = f"this release reads 1 to {VERSION}"
            raise ValueError(f"has version {version}, and {reads}: upgrade")
        if len(parts) not in (2, 3) or parts[-1] != _checksum(text.rpartition(":")[0]):
            raise ValueError("is damaged: its checksum does not match, so copy all of it again")
        base = _BASE.fullmatch(parts[0])
        if not base:
            raise ValueError(f"has an unknown base order, {parts[0]!r}")
        timed, order, algorithm, seed, landing, slots = base.groups()
        if algorithm and int(algorithm) != SEED_ALGORITHM:
            raise ValueError(f"uses seed algorithm {algorithm}, which this release lacks: upgrade")
        holds = tuple(map(_parse_hold, parts[1].split("."))) if len(parts) == 3 else ()
        rules = landing != "d", landing == "c", bool(slots)
        return cls("timed" if timed else "order" if order else int(seed), holds, *rules)


def _parse_hold(text: str) -> Hold:
    if match := _HOLD.fullmatch(text):
        work, until = _named(match[1]), _named(match[3])
        if isinstance(work, Holdable) and (until or match[3] == "end"):
            return Hold(work, _STEPS[match[2]], until)
    raise ValueError(f"has a hold that cannot be read, {text[:40]!r}")


def _named(text: str) -> Awaitable | None:
    if not (match := _NAME.fullmatch(text)):
        return None
    launch, ring, local, unit, accessor = (None if n is None else int(n) for n in match.groups())
    if ring is not None and local is not None:
        return Work(TaskId(ring, local, launch or 0), unit)
    return WholeLaunch(launch or 0) if accessor is None else AccessorId(accessor, launch or 0)


def _checksum(body: str) -> str:
    digest = zlib.crc32(body.encode(errors="replace")).to_bytes(4)
    return base64.b32encode(digest).decode()[:4].lower()
