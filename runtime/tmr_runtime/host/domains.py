"""The chips' lasting memory: its addresses, each domain's windows, and the contexts that list them.

A kernel finds a peer's copy of an address by the distance between the two windows, which it reads
from its context.
"""

import math
import struct
from collections.abc import Sequence

import attrs
import numpy as np

from tmr_runtime.host.plan import HostPlan
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.tensors.tensor import Buffer
from tmr_runtime.tensors.windows import LASTING_ADDRESSES, Part, Window

MOST_RANKS = 64
BYTE = np.dtype(np.uint8)

_CONTEXT = struct.Struct(f"=QQIIQ{2 * MOST_RANKS}Q")  # as in platform_comm/comm_context.h
_GAP = 4 << 20  # so that running off one buffer does not reach the next
# A context lists these for the ranks that it lacks. child/kernels/unit.cpp tells the rank from one.
_NO_RANK, _NO_RANK_STEP = 1 << 44, 1 << 36


@attrs.frozen
class Domain:
    window: Window
    windows: list[Buffer]  # these three by rank
    bases: list[int]
    contexts: list[int]

    def has_address(self, word: int) -> bool:
        return self.bases[0] <= word <= self.contexts[-1]


class LastingMemory:
    """Its methods raise ``ValueError``."""

    def __init__(self, plan: HostPlan) -> None:
        self._plan, self._next, self._names = plan, LASTING_ADDRESSES.start, set[str]()

    def add(self, name: str, chip: int, spec: TensorSpec, window: Window | None = None) -> Buffer:
        size = math.prod(spec.shape)
        buffer = Buffer(self.unique(f"{name}@{chip}"), spec.shape, spec.dtype, size, label=name)
        buffer.chip, buffer.window = chip, window
        self._plan.memory[buffer], self._plan.addresses[buffer] = spec, self._next
        self._next += (2 * spec.nbytes // _GAP + 2) * _GAP
        if self._next not in LASTING_ADDRESSES:
            most = len(LASTING_ADDRESSES) >> 41
            raise ValueError(f"the chips' windows and other memory total more than {most} TiB")
        return buffer

    def add_domain(
        self, name: str, chips: Sequence[int], size: int, parts: Sequence[Part]
    ) -> Domain:
        """Each window starts as zeros."""
        names = [part.name for part in parts]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the domain has two buffers named {twice[0]}")
        if size < 1 or (parts and parts[-1].start + parts[-1].size > size):
            needed = parts[-1].start + parts[-1].size if parts else 1
            raise ValueError(f"the window has {size:,} bytes, and its buffers need {needed:,}")
        window = Window(self.unique(name), tuple(chips), tuple(parts))
        zeros = TensorSpec((size,), BYTE, np.zeros((), BYTE))
        windows = [self.add(f"window {name}", chip, zeros, window) for chip in chips]
        bases = [self._plan.addresses[each] for each in windows]
        absent = [_NO_RANK + rank * _NO_RANK_STEP for rank in range(len(chips), 2 * MOST_RANKS)]
        contexts = []
        for rank, chip in enumerate(chips):
            # Only asynchronous copies use a workspace, and here it just leads them to the context.
            head = self._next, _CONTEXT.size, rank, len(chips), size
            table = np.frombuffer(_CONTEXT.pack(*head, *bases, *absent), BYTE)
            of_context = Window(window.domain, window.chips, is_context=True)
            context = self.add(
                "the context", chip, TensorSpec(table.shape, BYTE, table), of_context
            )
            contexts.append(self._plan.addresses[context])
        return Domain(window, windows, bases, contexts)

    def unique(self, name: str) -> str:
        """``name``, with a number if an earlier call has given it out."""
        numbered, number = name, 1
        while numbered in self._names:
            numbered = f"{name}#{(number := number + 1)}"
        self._names.add(numbered)
        return numbered
