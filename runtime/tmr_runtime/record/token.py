"""Schedule tokens: a short text that replays a run exactly.

``1:o:r1t0s-h0:kq3v`` is the version, a base order, any holds, and a checksum.
"""

import base64
import re
import zlib
from typing import Literal

import attrs

from tmr_runtime.base.errors import FormatError
from tmr_runtime.base.ids import TaskId

VERSION = 1
SEED_ALGORITHM = 1

_N = "([0-9]{1,10})"
_BASE = re.compile(rf"(?:(t)|(o)|s{_N}_(-?[0-9]{{1,80}}))([cd]?)")
_HOLD = re.compile(rf"r{_N}t{_N}(?:u{_N})?([sf])-(?:r{_N}t{_N}(?:u{_N})?|h{_N}|end)")


@attrs.frozen
class Work:
    """A task, or just one of its units."""

    task: TaskId
    unit: int | None = None

    def __str__(self) -> str:
        return f"{self.task}{'' if self.unit is None else f'u{self.unit}'}"


@attrs.frozen
class Hold:
    """Keep the start or the finish of some work back until something else has finished."""

    work: Work
    step: Literal["start", "finish"]
    until: Work | int | None  # other work, an accessor by its number, or all that can run

    def __str__(self) -> str:
        until = "all else" if self.until is None else self._until()
        return f"keep the {self.step} of {self.work} back until {until} has finished"

    def encode(self) -> str:
        return f"{self.work}{self.step[0]}-{self._until()}"

    def _until(self) -> str:
        if isinstance(self.until, int):
            return f"h{self.until}"
        return str(self.until or "end")


@attrs.frozen
class Token:
    base: Literal["timed", "order"] | int  # the cost model, submit order, or a seed
    holds: tuple[Hold, ...] = ()
    lands_at_finish: bool = True  # or else a kernel's writes land as soon as it has been called
    delays_cpp: bool = False  # see below

    @property
    def cpp_lands_at_finish(self) -> bool:
        """A timed or seeded token must say so: under those of release 0.1 they landed at once."""
        return self.lands_at_finish and (self.delays_cpp or self.base == "order")

    def __str__(self) -> str:
        base = f"s{SEED_ALGORITHM}_{self.base}" if isinstance(self.base, int) else self.base[0]
        landing = "d" if not self.lands_at_finish else "c" if self.delays_cpp else ""
        parts = [str(VERSION), base + landing]
        if self.holds:
            parts.append(".".join(hold.encode() for hold in self.holds))
        body = ":".join(parts)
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
        if int(version) != VERSION:
            raise ValueError(f"has version {version}, and this release reads {VERSION}: upgrade")
        if len(parts) not in (2, 3) or parts[-1] != _checksum(text.rpartition(":")[0]):
            raise ValueError("is damaged: its checksum does not match, so copy all of it again")
        base = _BASE.fullmatch(parts[0])
        if not base:
            raise ValueError(f"has an unknown base order, {parts[0]!r}")
        timed, order, algorithm, seed, landing = base.groups()
        if algorithm and int(algorithm) != SEED_ALGORITHM:
            raise ValueError(f"uses seed algorithm {algorithm}, which this release lacks: upgrade")
        holds = tuple(map(_parse_hold, parts[1].split("."))) if len(parts) == 3 else ()
        landings = landing != "d", landing == "c"
        return cls("timed" if timed else "order" if order else int(seed), holds, *landings)


def _parse_hold(text: str) -> Hold:
    match = _HOLD.fullmatch(text)
    if not match:
        raise ValueError(f"has a hold that cannot be read, {text[:40]!r}")
    until = _work(*match.group(5, 6, 7)) if match[5] else int(match[8]) if match[8] else None
    return Hold(_work(*match.group(1, 2, 3)), "start" if match[4] == "s" else "finish", until)


def _work(ring: str, local: str, unit: str | None) -> Work:
    return Work(TaskId(int(ring), int(local)), None if unit is None else int(unit))


def _checksum(body: str) -> str:
    digest = zlib.crc32(body.encode(errors="replace")).to_bytes(4)
    return base64.b32encode(digest).decode()[:4].lower()
