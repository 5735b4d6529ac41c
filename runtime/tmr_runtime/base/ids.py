"""Task ids: a ring, a count within it, and the launch that has that ring."""

import functools
from typing import NamedTuple

RINGS = 4
_UNSET = 0xFFFF_FFFF


class TaskId(NamedTuple):
    """Names one task of a run. Printed as ``r1t5``."""

    # A tuple rather than an attrs class: ids key every hot table, and a tuple hashes in C.
    ring: int
    local: int
    launch: int = 0  # a *launch* is one run of an orchestration on one chip

    @classmethod
    def invalid(cls) -> "TaskId":
        """The id that names no task."""
        return cls(_UNSET, _UNSET)

    @classmethod
    def from_raw(cls, raw: int, launch: int = 0) -> "TaskId":
        return cls(raw >> 32, raw & _UNSET, launch)

    def is_valid(self) -> bool:
        return self[:2] != (_UNSET, _UNSET)

    @property
    def raw(self) -> int:
        """The device's 64-bit form."""
        return self.ring << 32 | self.local

    @functools.lru_cache(maxsize=4096)  # noqa: B019 - a log prints each id a dozen times
    def __str__(self) -> str:
        if self.ring == _UNSET:
            return "TaskId.invalid()"
        return f"{launch_prefix(self.launch)}r{self.ring}t{self.local}"


def launch_prefix(launch: int) -> str:
    """What the names of its calls begin with."""
    return f"l{launch}" if launch else ""
