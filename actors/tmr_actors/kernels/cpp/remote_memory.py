"""The memory of a run that has C++ kernels. Its bytes are in their process.

That process knows of each byte whether anybody computed it, so here a value becomes unknown when
its writer runs, and not when it is submitted. ``unknowns`` serves only to name that writer.
"""

import bisect
from typing import Any, NamedTuple

import numpy as np

from tmr_actors.native.kernel_process import KNOWN, UNKNOWN, Box, KernelProcess
from tmr_runtime.calls.call import INPUT, Task
from tmr_runtime.memory.stores import ElementMemory, lay_out
from tmr_runtime.regions.region import Region, axes, span, whole
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import Array, poison_byte

_LAST_FLAG = 255


class StandIn(NamedTuple):
    """Values that are not the program's own. Their flag goes wherever they are copied."""

    tensor: str
    is_assumed: bool  # or else they are a manifest's default zeros


class _Fetched(NamedTuple):
    elements: Array  # with poison for those that are unknown
    is_known: bool
    stand_ins: list[StandIn]


class RemoteMemory(ElementMemory):
    """With ``has_arrays``, the bytes that it was given are the user's, and get the results."""

    def __init__(self, process: KernelProcess, has_arrays: bool) -> None:
        super().__init__()
        self.process, self._has_arrays = process, has_arrays
        self.buffers: dict[int, Buffer] = {}  # by address
        self.windows: list[Buffer] = []  # which other chips may write
        self.guessed: set[int] = set()  # the ids of predicates that nothing could decide
        self._addresses: dict[Buffer, int] = {}
        self._starts: list[int] = []
        self._given: dict[Buffer, Array] = {}
        self._lent: list[Array] = []
        self._lacking: list[str] = []
        self._defaults: set[Buffer] = set()
        self._unwritten: set[Buffer] = set()
        self._flags: dict[StandIn, int] = {}
        self.stand_ins = {_LAST_FLAG: StandIn("a tensor", is_assumed=False)}  # by flag

    def mark_as_default(self, buffer: Buffer) -> None:
        self._defaults.add(buffer)

    def mark_as_unwritten(self, buffer: Buffer) -> None:
        self._unwritten.add(buffer)

    def default_in(self, buffer: Buffer, region: Region) -> str | None:
        found = self._fetch(buffer, region).stand_ins if self._flags else []
        defaults = [each.tensor for each in found if self.use(each)]
        return defaults[0] if defaults else None

    def use(self, stand_in: StandIn) -> bool:
        """Note that the run has depended on it, and say if nobody chose its value."""
        if stand_in.is_assumed:
            self.unknowns.assumed_values[stand_in.tensor] = self.unknowns.to_assume[stand_in.tensor]
        return not stand_in.is_assumed

    def attach(self, buffer: Buffer, data: Array) -> None:
        if buffer not in self._addresses:  # or else it is the orchestration's own, and unknown
            self._given[buffer] = data

    def locate(self, buffer: Buffer, address: int, tasks_before: int) -> None:
        self.buffers[address], self._addresses[buffer] = buffer, address
        bisect.insort(self._starts, address)
        width = buffer.dtype.itemsize
        is_unwritten = bool(buffer.owner) or buffer in self._unwritten
        self.process.add(address, buffer.size * width, width, tasks_before, is_unwritten)
        if buffer in self._given:
            flag = self._flag_of(StandIn(buffer.name, False)) if buffer in self._defaults else KNOWN
            self.process.fill(address, self._given[buffer].tobytes(), flag)
        if name := self.unknowns.assumed_name(buffer):
            element = self.unknowns.assumed_element(name, buffer)
            self.process.assume(address, element, self._flag_of(StandIn(name, True)))

    def _flag_of(self, stand_in: StandIn) -> int:
        flag = self._flags.setdefault(stand_in, min(KNOWN + 1 + len(self._flags), _LAST_FLAG))
        self.stand_ins.setdefault(flag, stand_in)
        return flag

    def address_of(self, buffer: Buffer) -> int:
        return self._addresses[buffer.root] + buffer.base_offset

    def place_of(self, address: int) -> tuple[Buffer, int] | None:
        """The buffer that has this byte, if any has, and the byte's offset in it."""
        buffer = self.buffers[start := self._starts[bisect.bisect(self._starts, address) - 1]]
        is_inside = 0 <= address - start < buffer.size * buffer.dtype.itemsize
        return (buffer, address - start) if is_inside else None

    def element_at(self, address: int) -> tuple[Buffer, Region]:
        buffer = self.buffers[start := self._starts[bisect.bisect(self._starts, address) - 1]]
        return buffer, span((address - start) // buffer.dtype.itemsize, 1)

    def place(self, task: Task, address: int) -> None:
        lay_out(task, address)
        for output in task.outputs:
            if output.initial_value is not None:
                initial = np.array(output.initial_value, output.tensor.dtype).tobytes()
                self.process.fill(self._addresses[output.tensor.buffer], initial)

    def read(self, buffer: Buffer, span: Region) -> Array:
        return self._fetch(buffer, span).elements

    def write(self, buffer: Buffer, span: Region, value: Any) -> None:
        data = np.full(span.shape, value, buffer.dtype).tobytes()
        self.process.write(self._box(buffer, span), data)

    def forget(self, buffer: Buffer, region: Region, writer: object) -> None:
        super().forget(buffer, region, writer)
        self.lose(buffer, region)

    def lose(self, buffer: Buffer, region: Region) -> None:
        """Make these elements unknown, whoever is to blame."""
        if not region.is_empty:
            strides, shape = zip(*axes(region.shape, region.strides) or [(1, 1)], strict=True)
            self.process.forget(self._box(buffer, region._replace(shape=shape, strides=strides)))

    def lose_windows(self) -> None:
        for window in self.windows:
            self.lose(window, whole(window.shape))

    def why_unknown(self, buffer: Buffer, region: Region) -> object | None:
        if region.is_empty or self._fetch(buffer, region).is_known:
            return None
        return self.unknowns.writer_of(buffer, region) or "no kernel has computed it"

    def passes(self, task: Task) -> bool:
        test = task.predicate
        assert test
        if not self.why_unknown(test.tensor.buffer, test.region):
            return super().passes(task)
        if not self.unknowns.assumed_name(test.tensor.buffer):
            self.guessed.add(id(test))
        return self.guess(task)

    def views(self, task: Task) -> list[Array]:
        """Copies, for a NumPy kernel. ``take_back`` must follow."""
        self._lent = [self._fetch(a.tensor.buffer, a.tensor.region).elements for a in task.args]
        for argument, array in zip(task.args, self._lent, strict=True):
            array.setflags(write=argument.kind is not INPUT)
        return self._lent

    def take_back(self, task: Task) -> None:
        for argument, array in zip(task.args, self._lent, strict=True):
            if argument.kind is not INPUT and array.size:
                self.write(argument.tensor.buffer, argument.tensor.region, array)

    def why_not_computed(self) -> str | None:
        if not self._has_arrays:
            return "results: kernels are observed rather than computed"
        lacking = ", ".join(self._lacking)
        return f"the results in {lacking}, which no kernel computed in full" if lacking else None

    def close(self) -> None:
        try:
            for buffer, data in self._given.items() if self._has_arrays else ():
                if self.process.is_idle and buffer in self._addresses and not buffer.read_only:
                    results, is_known, stand_ins = self._fetch(buffer, span(0, buffer.size))
                    data[...] = results.view(np.uint8)
                    if stand_ins or not is_known:
                        self._lacking.append(buffer.name)
        finally:
            self.process.close()

    def _fetch(self, buffer: Buffer, region: Region) -> _Fetched:
        if region.is_empty:
            return _Fetched(np.empty(region.shape, buffer.dtype), True, [])
        answer = self.process.read(self._box(buffer, region))
        data, flags = np.frombuffer(answer.data, np.uint8).copy(), set(answer.flags)
        if UNKNOWN in flags:
            data[np.frombuffer(answer.flags, np.uint8) == UNKNOWN] = poison_byte(buffer.dtype)
        stand_ins = [self.stand_ins[flag] for flag in sorted(flags) if flag > KNOWN]
        return _Fetched(
            data.view(buffer.dtype).reshape(region.shape), UNKNOWN not in flags, stand_ins
        )

    def _box(self, buffer: Buffer, region: Region) -> Box:
        width, root = buffer.dtype.itemsize, self._addresses[buffer.root]
        start = root + buffer.base_offset + region.offset * width
        return Box(root, start, width, region.shape, region.strides)
