"""Tensor memory, which all actors share as they do on the device."""

import abc
import collections
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import misuse
from tmr_runtime.base.gaps import Gap, Gaps, default_read, supplying_fix
from tmr_runtime.base.wording import at, many
from tmr_runtime.calls.call import INPUT, Accessor, Task
from tmr_runtime.memory.shadows import SMALLEST_SHADOWED, Shadows
from tmr_runtime.memory.unknowns import Unknowns
from tmr_runtime.regions.region import Dims, Region, span
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import Array, DType, poison_byte

_KEPT_AFTER_RETIREMENT = 512 << 20


class Memory:
    """Memory with no data in it, for a program without kernels. Subclasses have real bytes."""

    reuses_heap = False  # so that a use after reclaim shows

    def __init__(self) -> None:
        self.poison: Callable[[DType], int] | None = None  # the byte that fills a new output
        self.unknowns, self.shadows = Unknowns(), Shadows()
        self.gaps = Gaps()  # where a run has had to go on without a value, or without a kernel

    def attach(self, buffer: Buffer, data: Array) -> None:
        """Give an external buffer its bytes."""

    def mark_as_default(self, buffer: Buffer) -> None:
        """Those bytes are zeros only because the user gave no values."""

    def mark_as_unwritten(self, buffer: Buffer) -> None:
        """This external buffer starts as a new output does."""

    def default_in(self, buffer: Buffer, region: Region) -> str | None:
        """If some of these elements hold such zeros, the name of the tensor that they are from."""
        return None

    def bytes_of(self, buffer: Buffer) -> memoryview | None:
        """Those that were attached, if kernels work on them."""
        return None

    def shadow(self, buffer: Buffer) -> bool:
        """Give it a shadow, unless it has one. Returns false if its bytes are not its alone."""
        return False

    def locate(self, buffer: Buffer, address: int, tasks_before: int) -> None:
        """C++ knows this new buffer by ``address``. An external one has had its bytes, if any."""

    def forget(self, buffer: Buffer, region: Region, writer: object) -> None:
        """Make these elements unknown, with the task or the words to blame for that."""
        self.unknowns.add(buffer, region, writer)

    def why_unknown(self, buffer: Buffer, region: Region) -> object | None:
        """If some of these elements are unknown now, the task or the words to blame."""
        return self.unknowns.writer_of(buffer, region)

    def why_not_computed(self) -> str | None:
        """After the run: which of its results nobody computed, if there are any."""
        if skipped := self.unknowns.skipped_tasks:
            cause = "whose kernel has no body or whose input is unknown"
            return f"the results of {many(skipped, 'task')} {cause}"
        return None

    def close(self) -> None:
        """The run is over."""

    def place(self, task: Task, address: int) -> None:
        """Make a task's new outputs, whose block is at ``address`` in its ring's heap."""

    def reclaim(self, task: Task) -> None:
        """A task with new outputs has retired."""

    def access(self, call: Accessor) -> Any:
        """Carry out a get or a set, and return its elements as an array, if there is data."""
        return call.value

    def passes(self, task: Task) -> bool:
        """Whether the task's predicate lets it run."""
        assert task.predicate
        return task.predicate.passed

    def guess(self, task: Task) -> bool:
        """Decide a predicate whose operand is unknown: by an assumed value, or else as true."""
        test = task.predicate
        assert test
        buffer, region = test.tensor.buffer.in_base(test.region)
        if (element := self.unknowns.assumed(test.tensor.buffer, test.region)) is not None:
            return test.is_true_of(element)
        gap = Gap(
            cause="guessed_predicate",
            what=f"whether {task.kernel}, submitted{at(task.site)}, runs",
            why=f"its predicate tests {buffer.describe(region)}, which nobody computed",
            fix=supplying_fix(buffer.name),
            kernel=task.kernel,
            line=task.site,
            tensor=buffer.name,
        )
        self.gaps.add(gap)
        return True

    def views(self, task: Task) -> list[Array]:
        """A kernel's array arguments."""
        return []

    def take_back(self, task: Task) -> None:
        """Where the last ``views`` were copies, write them back."""


class ElementMemory(Memory, abc.ABC):
    """Memory whose elements the orchestration and predicates can read."""

    @abc.abstractmethod
    def read(self, buffer: Buffer, span: Region) -> Array:
        """A copy of a run of elements."""

    @abc.abstractmethod
    def write(self, buffer: Buffer, span: Region, value: Any) -> None:
        """Set a run of elements, to one value or to an array of them."""

    def access(self, call: Accessor) -> Any:
        """A get of an unknown value gives what the user said to assume, or else ``None``."""
        buffer, region = call.tensor.buffer, call.region
        if call.op == "set":
            self.write(buffer, region, call.value)
        elif self.why_unknown(buffer, region):
            return self.unknowns.assumed(buffer, region)
        return self.read(buffer, region)

    def passes(self, task: Task) -> bool:
        test = task.predicate
        assert test
        if test.assumed:
            return test.passed
        if tensor := self.default_in(test.tensor.buffer, test.region):
            reader = f"the predicate of {task.kernel}"
            self.gaps.add(default_read(tensor, reader, task.site, task.kernel))
        return test.is_true_of(self.read(test.tensor.buffer, test.region))


class _RealMemory(ElementMemory):
    def __init__(self) -> None:
        super().__init__()
        self.poison: Callable[[DType], int] = poison_byte
        self._externals: dict[Buffer, memoryview] = {}
        self._live_outputs: set[Buffer] = set()  # of those that are large enough for a shadow

    def attach(self, buffer: Buffer, data: Array) -> None:
        self._externals[buffer] = data.data

    def bytes_of(self, buffer: Buffer) -> memoryview | None:
        return self._externals.get(buffer)

    def shadow(self, buffer: Buffer) -> bool:
        is_own = buffer in self._live_outputs or (buffer in self._externals and not buffer.alias)
        if is_own and buffer not in self.shadows:
            self.shadows.add(buffer, self._view(buffer, span(0, buffer.size), False))
        return is_own

    def reclaim(self, task: Task) -> None:
        for argument in task.outputs if self._live_outputs else ():
            self._live_outputs.discard(argument.tensor.buffer)
            self.shadows.remove(argument.tensor.buffer)

    def place(self, task: Task, address: int) -> None:
        lay_out(task, address)
        for argument in task.outputs:
            tensor, initial = argument.tensor, argument.initial_value
            buffer = tensor.buffer
            if buffer.size * buffer.dtype.itemsize >= SMALLEST_SHADOWED:
                self._live_outputs.add(buffer)
            if initial is None:
                data, start = self._locate(buffer, task.id.ring)
                size = buffer.size * buffer.dtype.itemsize
                np.ndarray(size, np.uint8, data, start).fill(self.poison(buffer.dtype))
            else:
                self._view(buffer, tensor.region, False).fill(initial)

    def read(self, buffer: Buffer, span: Region) -> Array:
        return self._view(buffer, span, False).copy()

    def write(self, buffer: Buffer, span: Region, value: Any) -> None:
        self.shadows.store(self._view(buffer, span, False), ..., value)

    def views(self, task: Task) -> list[Array]:
        return [
            self._view(argument.tensor.buffer, argument.tensor.region, argument.kind is INPUT)
            for argument in task.args
        ]

    @abc.abstractmethod
    def _locate(self, output: Buffer, ring: int) -> tuple[memoryview, int]:
        """The bytes that hold a runtime output, and where in them it starts."""

    def _view(self, buffer: Buffer, region: Region, read_only: bool) -> Array:
        offset, shape, strides, end = region
        if offset == end:
            return np.empty(shape, buffer.dtype)
        root, width = buffer.root, buffer.dtype.itemsize
        owner = root.owner
        data, start = self._locate(root, owner.ring) if owner else (self._externals[root], 0)
        start += buffer.base_offset + offset * width
        view = np.ndarray(shape, buffer.dtype, data, start, _scaled(strides, width))
        if read_only:
            view.setflags(write=False)
        return view


class HeapMemory(_RealMemory):
    """Each ring's heap is reused, so a use after reclaim sees another task's data."""

    reuses_heap = True

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._sizes = config.sizes("heap")
        self._heaps: dict[int, memoryview] = {}

    def _locate(self, output: Buffer, ring: int) -> tuple[memoryview, int]:
        if ring not in self._heaps:
            self._heaps[ring] = _reserve(self._sizes[ring], f"the heap of ring {ring}")
        return self._heaps[ring], output.address


class PrivateMemory(_RealMemory):
    """Each output has bytes of its own, as in a heap so large that it never wraps.

    To keep a long run in bounds, only the most recently retired outputs are remembered.
    """

    def __init__(self) -> None:
        super().__init__()
        self._outputs: dict[Buffer, memoryview] = {}
        self._retired: collections.deque[Buffer] = collections.deque()
        self._retired_bytes = 0

    def reclaim(self, task: Task) -> None:
        super().reclaim(task)
        for argument in task.outputs:
            self._retired.append(argument.tensor.buffer)
            self._retired_bytes += argument.tensor.buffer.padded_bytes
        while self._retired_bytes > _KEPT_AFTER_RETIREMENT:
            self._retired_bytes -= self._retired[0].padded_bytes
            self._outputs.pop(self._retired.popleft(), None)

    def _locate(self, output: Buffer, ring: int) -> tuple[memoryview, int]:
        if output not in self._outputs:
            self._outputs[output] = _reserve(output.padded_bytes, output.name)
        return self._outputs[output], 0


def lay_out(task: Task, address: int) -> None:
    """Put a task's new outputs back to back from ``address``."""
    for argument in task.outputs:
        argument.tensor.buffer.address = address
        address += argument.tensor.buffer.padded_bytes


@functools.lru_cache(maxsize=1024)
def _scaled(strides: Dims, width: int) -> Dims:
    return tuple(stride * width for stride in strides)


def _reserve(size: int, purpose: str) -> memoryview:
    """Only the pages that get used cost memory."""
    try:
        return np.zeros(size, np.uint8).data
    except MemoryError:
        raise misuse(f"this machine cannot spare {size} bytes for {purpose}") from None
