"""Notices a NumPy kernel's writes to an ``INPUT``, for which the read-only flag is not enough.

``np.add.at`` ignores that flag, and so do libraries such as torch. A small input is simply compared
after each call. That would cost too much for a large one, so it is *guarded*: it is compared only
once the kernel does something that can write it. A *seal* is the last resort: a checksum of the
whole array, which is compared when the run ends.
"""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tmr_runtime.calls.call import INPUT, Task
from tmr_runtime.memory.memory import Memory
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import Array

LARGEST_COMPARED = 32 << 10
LARGEST_SEALED = 256 << 20


class _Guarded(np.ndarray):
    """Its views are guarded too. The results of arithmetic on it are plain arrays."""

    before_write: Callable[[], None] | None

    def __array_finalize__(self, source: Any) -> None:
        self.before_write = getattr(source, "before_write", None)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "at" and isinstance(inputs[0], _Guarded):
            inputs[0].give_notice()
        options = {name: _plain(value) for name, value in options.items()}
        return getattr(ufunc, method)(*_plain(inputs), **options)

    def setflags(self, *flags: Any, **named: Any) -> None:
        self.give_notice()
        super().setflags(*flags, **named)

    def give_notice(self) -> None:
        if self.before_write and not self.flags.writeable:  # a copy is writable, and harmless
            self.before_write()


def guarded(array: Array, before_write: Callable[[], None]) -> Array:
    view = array.view(_Guarded)
    view.before_write = before_write
    return view


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.view(np.ndarray) if isinstance(value, _Guarded) else value


class Seals:
    """A checksum of each external array, from when a kernel first took much of it as an input."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._checksums: dict[Buffer, int | None] = {}

    def add(self, task: Task, views: list[Array]) -> None:
        for number, view in enumerate(views):
            if view.nbytes > LARGEST_COMPARED and task.args[number].kind is INPUT:
                buffer = task.args[number].tensor.buffer
                if not buffer.owner and buffer not in self._checksums:
                    self._checksums[buffer] = self._checksum(buffer)

    def broken(self) -> set[Buffer]:
        return {buffer for buffer, was in self._checksums.items() if self._checksum(buffer) != was}

    def _checksum(self, buffer: Buffer) -> int | None:
        data = self._memory.own_bytes(buffer)
        return zlib.crc32(data) if data and data.nbytes <= LARGEST_SEALED else None
