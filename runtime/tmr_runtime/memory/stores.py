"""Tensor memory, which all actors share as they do on the device."""

import functools
import weakref
from typing import Any

import numpy as np

from tmr_runtime.calls.call import COMPARISONS, Accessor, Kind, Predicate, Task
from tmr_runtime.config import Config, of_ring
from tmr_runtime.errors import misuse
from tmr_runtime.regions.region import Dims, Region
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import Array, poison


class Memory:
    """No data at all: the memory of a program without kernels."""

    def place(self, task: Task, address: int) -> None:
        """Lay a task's new outputs back to back from ``address`` in its ring's heap."""

    def access(self, call: Accessor) -> Any:
        """Carry out a get or a set, and return the element."""
        return call.value

    def holds(self, predicate: Predicate) -> bool:
        return predicate.passed

    def views(self, task: Task) -> list[Array]:
        """A kernel's array arguments."""
        return []


class HeapMemory(Memory):
    """Real bytes. A ring's heap is reused, so a use after reclaim sees another task's data."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._bytes: dict[Buffer | int, memoryview] = {}

    def attach(self, buffer: Buffer | int, data: Array) -> None:
        """Give an external buffer, or a ring by its number, its bytes."""
        self._bytes[buffer] = data.data

    def place(self, task: Task, address: int) -> None:
        for argument in task.args:
            if argument.kind is Kind.OUTPUT:
                buffer, initial = argument.tensor.buffer, argument.initial_value
                self._locate(task, buffer, address)
                address += buffer.padded_bytes
                fresh = self._view(buffer, argument.tensor.region, False)
                fresh.fill(poison(buffer.dtype) if initial is None else initial)

    def access(self, call: Accessor) -> Any:
        element = self._view(call.tensor.buffer, call.region, False)
        if call.op == "set":
            element[0] = call.value
        return element.item()

    def holds(self, predicate: Predicate) -> bool:
        element = self._view(predicate.tensor.buffer, predicate.region, True)
        signed = element.view(f"i{element.itemsize}").item()
        return COMPARISONS[predicate.op](signed, predicate.value)

    def views(self, task: Task) -> list[Array]:
        return [
            self._view(argument.tensor.buffer, argument.tensor.region, argument.kind is Kind.INPUT)
            for argument in task.args
        ]

    def _locate(self, task: Task, buffer: Buffer, address: int) -> None:
        buffer.address = address
        if (ring := task.id.ring) not in self._bytes:
            self.attach(ring, _reserve(of_ring(self._config.heap, ring), task))

    def _home(self, buffer: Buffer) -> memoryview:
        return self._bytes[buffer.owner.ring if buffer.owner else buffer]

    def _view(self, buffer: Buffer, region: Region, read_only: bool) -> Array:
        offset, shape, strides, end = region
        if offset == end:
            return np.empty(shape, buffer.dtype)
        width = buffer.dtype.itemsize
        start = buffer.address + offset * width
        view = np.ndarray(shape, buffer.dtype, self._home(buffer), start, _scaled(strides, width))
        if read_only:
            view.setflags(write=False)
        return view


class PrivateMemory(HeapMemory):
    """Real bytes that are never reused: what a program would compute if nothing were reclaimed."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        # Weak, so that an output's bytes go when nothing can name it any more.
        self._outputs = weakref.WeakKeyDictionary[Buffer, memoryview]()

    def _locate(self, task: Task, buffer: Buffer, address: int) -> None:
        self.attach(buffer, np.empty(buffer.padded_bytes, np.uint8))
        self._outputs[buffer] = self._bytes.pop(buffer)

    def _home(self, buffer: Buffer) -> memoryview:
        return self._outputs[buffer] if buffer.owner else self._bytes[buffer]


@functools.lru_cache(maxsize=1024)
def _scaled(strides: Dims, width: int) -> Dims:
    return tuple(stride * width for stride in strides)


def _reserve(size: int, task: Task) -> Array:
    """Address space for a heap. Only the pages that get used cost memory."""
    try:
        return np.empty(size, np.uint8)
    except MemoryError:
        problem = f"this machine cannot give ring {task.id.ring} a heap of {size} bytes"
        raise misuse(problem, task.site) from None
