"""Task ids: a ring, and a count within it."""

import functools
from typing import NamedTuple

RINGS = 4
_UNSET = 0xFFFF_FFFF


class TaskId(NamedTuple):
    """Names one task of a run. Printed as ``r1t5``."""

    # A tuple rather than an attrs class: ids key every hot table, and a tuple hashes in C.
    ring: int
    local: int

    @classmethod
    def invalid(cls) -> "TaskId":
        """The id that names no task."""
        return cls(_UNSET, _UNSET)

    @classmethod
    def from_raw(cls, raw: int) -> "TaskId":
        return cls(raw >> 32, raw & _UNSET)

    def is_valid(self) -> bool:
        return self != (_UNSET, _UNSET)

    @property
    def raw(self) -> int:
        """The device's 64-bit form."""
        return self.ring << 32 | self.local

    @functools.lru_cache(maxsize=4096)  # noqa: B019 - a log prints each id a dozen times
    def __str__(self) -> str:
        return f"r{self.ring}t{self.local}" if self.ring != _UNSET else "TaskId.invalid()"
