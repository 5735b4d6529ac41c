"""Tensor memory, which all actors share as they do on the device.

Each buffer has one place for its bytes. An output's is in its ring's heap, so a use after reclaim
meets another task's data. An argument's is the caller's own array, except in a C++ program that
has shapes or C++ kernels: there every buffer lies in a sparse mapping (``mapping.py``).

A kernel reads memory at its start, and its writes *land* when its time is up, so two overlapping
updates really lose one. Only atomic updates and signals land at once.
"""

import collections
import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

import numpy as np

from tmr_runtime.base.errors import default_read, misuse
from tmr_runtime.base.wording import many
from tmr_runtime.calls.call import INPUT, NOT_UPLOADED, Accessor, Task
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.memory.mapping import (
    KNOWN,
    UNCHOSEN,
    UNKNOWN,
    Extent,
    Mapping,
    Pages,
    page_size_for,
    release,
)
from tmr_runtime.memory.shadows import LARGEST_COMPARED, Change, Shadows
from tmr_runtime.memory.unknowns import Escape, StandIn, Unknowns
from tmr_runtime.regions.region import Dims, Region, overlaps, span, whole
from tmr_runtime.tensors.dtypes import Array, DType, poison_byte
from tmr_runtime.tensors.tensor import ALIGNMENT, Buffer

_KEPT_AFTER_RETIREMENT = 512 << 20  # where outputs have bytes of their own
_NO_PATTERN = np.zeros(0, np.uint8)


class Sharer(Protocol):
    """The process in which C++ kernels work on the same mapping. It may lag behind its requests."""

    def add(self, buffer: Buffer, pages: Pages, is_unwritten: bool, origin: object) -> None:
        """There is a new buffer. An output has an ``origin``, and pages that need clearing."""

    def trace_unwritten(self, buffer: Buffer) -> None:
        """It is to give a trace to the bytes that nobody has written."""

    def forget(self, buffer: Buffer, region: Region) -> None:
        """It is to make these elements unknown."""

    def catch_up(self) -> bool:
        """Wait until it has done all that it was asked to. Returns false if it has ended."""

    def close(self) -> None: ...


class Memory:
    """``close`` must be called.

    Args:
        heaps: each ring's size. With none, every output has bytes of its own.
        mapping: where the bytes are, if not in NumPy's own arrays.
        has_values: false for a program file, in which nothing is read or written.
        has_results: the run's arguments are few enough to be worked out, and then compared.

    Attributes:
        sharer: any process that shares the mapping. With one, a value becomes unknown when its
            writer runs, and otherwise when that is submitted.
        writers: who has written each region of each argument in a mapping, the latest last.
        results: after ``close``, the described arguments that the run may have changed.
        leftovers: the same for the chips' lasting memory, if the host's plan asks for that.
    """

    def __init__(
        self,
        heaps: Sequence[int] = (),
        mapping: Mapping | None = None,
        *,
        has_values: bool = True,
        has_results: bool = True,
    ) -> None:
        self.heaps, self.has_values, self.has_results = heaps, has_values, has_results
        self.writers: dict[Buffer, dict[Region, object]] = {}
        self.results: dict[str, Array] = {}
        self.leftovers: dict[Buffer, TensorSpec] = {}
        self.sharer: Sharer | None = None
        self.addresses: object = None  # by which C++ knows its buffers, once a launch has begun
        self.unknowns, self.shadows = Unknowns(), Shadows()
        # The byte that fills a new output. In a mapping, flags do that job.
        self.poison: Callable[[DType], int] | None = None
        if has_values and not mapping:
            self.poison = poison_byte
        self._mapping = mapping
        self._arrays: dict[Buffer, memoryview] = {}  # the caller's, and outputs' own
        self._pages: dict[Buffer, Pages] = {}
        self._heap_arrays: dict[object, memoryview] = {}  # these two by launch and ring
        self._heap_extents: dict[object, tuple[Extent, int]] = {}
        self._windows: list[Buffer] = []
        self._attached: dict[Buffer, Array] = {}  # those that lie in the mapping
        self._unwritten: set[Buffer] = set()
        self._lacking: list[str] = []  # of those copied back, the ones that nobody computed
        self._large_outputs: set[Buffer] = set()  # the live ones that may be given a shadow
        self._retired: collections.deque[Buffer] = collections.deque()
        self._retired_bytes = 0

    # How buffers come and go.

    def attach(self, buffer: Buffer, data: Array) -> None:
        """Give an argument the caller's own bytes, which get the results."""
        if not self._mapping:
            self._arrays[buffer] = data.data
            return
        self._map(buffer, data, KNOWN)
        self._attached[buffer] = data

    def describe(self, buffer: Buffer, spec: TensorSpec) -> None:
        """Give an argument what ``spec`` says of it."""
        if buffer.window and not buffer.window.is_context:
            self._windows.append(buffer)
        if self._mapping:
            self._describe_in_mapping(buffer, spec)
        elif spec.values is not None:
            self._view(buffer, whole(buffer.shape))[...] = spec.values
        elif spec.direction not in NOT_UPLOADED:
            self.unknowns.add(buffer, whole(buffer.shape), spec.why_unknown)
        elif self.poison:
            self._view(buffer, span(0, buffer.size)).view(np.uint8).fill(self.poison(buffer.dtype))

    def _describe_in_mapping(self, buffer: Buffer, spec: TensorSpec) -> None:
        is_default = spec.is_default and buffer.dtype.kind in "biu"
        is_assumed = is_default and buffer.name in self.unknowns.to_assume
        pattern, flag = _NO_PATTERN, UNKNOWN
        if spec.direction in NOT_UPLOADED:
            self.unknowns.add(buffer, whole(buffer.shape), "an OUT tensor is never uploaded")
            self._unwritten.add(buffer)
        elif spec.values is None or is_assumed:
            self.unknowns.add(buffer, whole(buffer.shape), spec.why_unknown)
        elif spec.flags is None:
            pattern, flag = spec.values.reshape(-1).view(np.uint8), KNOWN
            if is_default:
                flag = self.unknowns.flag_of(StandIn(buffer.name, is_assumed=False))
            elif spec.is_default and not self.has_results:
                flag = UNCHOSEN
        if spec.direction not in (None, "in"):
            self.writers[buffer] = {}
        self._map(buffer, pattern, flag)
        if spec.flags is not None and spec.values is not None:
            data, flags = self._open(buffer, whole(buffer.shape))
            data[...], flags[...] = spec.values[..., None].view(np.uint8), spec.flags
            if flags.max() == UNKNOWN:
                self.unknowns.add(buffer, whole(buffer.shape), spec.why_unknown)

    def contents(self, buffer: Buffer) -> TensorSpec:
        """All of an argument. What came of unwritten memory is wrong, so it shows as poison."""
        everything = whole(buffer.shape)
        if self.sharer and buffer in self._unwritten:
            self.sharer.trace_unwritten(buffer)
        if not self.sharer and (why := self.why_unknown(buffer, everything)):
            return TensorSpec(buffer.shape, buffer.dtype, None, f"{why}, so it is unknown")
        values, flags = self.read(buffer, everything), None
        if any(flag <= UNKNOWN for flag in self._flags_in(buffer, everything)):
            flags = self._open(buffer, everything)[1].copy()
            flags[flags > UNKNOWN] = KNOWN
        return TensorSpec(buffer.shape, buffer.dtype, values, flags=flags)

    def release(self, launch: int, arguments: Sequence[Buffer]) -> None:
        """A launch has ended, and nothing will touch its heaps or these copies again."""
        if self.sharer:
            self.sharer.catch_up()
        for ring, size in enumerate(self.heaps):
            self._heap_arrays.pop((launch, ring), None)
            if place := self._heap_extents.pop((launch, ring), None):
                release(*place, size)
        for buffer in arguments:
            self.shadows.remove(buffer)
            self._arrays.pop(buffer, None)
            self._unwritten.discard(buffer)
            if pages := self._pages.pop(buffer, None):
                pages.release()

    def add_result(self, buffer: Buffer, contents: TensorSpec) -> None:
        """For one of the host's tensors."""
        flags = () if contents.flags is None else np.unique(contents.flags).tolist()
        if contents.values is None or self._is_lacking(flags):
            self._lacking.append(buffer.key)
        if contents.values is not None:
            self.results[buffer.key] = contents.values

    def share(self, buffer: Buffer, origin: object = None) -> None:
        """Let C++ kernels reach a buffer, which has been given an address."""
        if self.sharer:
            pages = self._pages[buffer]
            if len(pages.pattern) > buffer.dtype.itemsize:
                pages.copy_in()
            is_new = bool(buffer.owner) and pages.flag == UNKNOWN
            self.sharer.add(buffer, pages, is_new or buffer in self._unwritten, origin)

    def place(self, task: Task, address: int) -> None:
        """Make a task's new outputs, whose block is at ``address`` in its ring's heap."""
        lay_out(task, address)
        for number, argument in enumerate(task.outputs if self.has_values else ()):
            buffer, initial = argument.tensor.buffer, argument.initial_value
            size = buffer.size * buffer.dtype.itemsize
            if self.poison is None:
                if initial is not None:
                    self._map(buffer, np.array([initial], buffer.dtype).view(np.uint8), KNOWN)
                elif self.sharer:
                    self._map(buffer, _NO_PATTERN, UNKNOWN)
                self.share(buffer, (task.site, number))
            elif initial is None:
                np.ndarray(size, np.uint8, *self._bytes_of(buffer)).fill(self.poison(buffer.dtype))
            else:
                self._view(buffer, argument.tensor.region).fill(initial)
            if size > LARGEST_COMPARED and self.poison:
                self._large_outputs.add(buffer)

    def reclaim(self, task: Task) -> None:
        """A task with new outputs has retired."""
        for argument in task.outputs if self._large_outputs else ():
            self._large_outputs.discard(argument.tensor.buffer)
            self.shadows.remove(argument.tensor.buffer)
        if self.poison and not self.heaps:
            for argument in task.outputs:
                self._retired.append(argument.tensor.buffer)
                self._retired_bytes += argument.tensor.buffer.padded_bytes
            while self._retired_bytes > _KEPT_AFTER_RETIREMENT:
                self._retired_bytes -= self._retired[0].padded_bytes
                self._arrays.pop(self._retired.popleft(), None)

    def close(self) -> None:
        """The run is over, so the caller's arrays get its results."""
        try:
            if self.sharer and self.has_results:
                self._gather_results(self.sharer)
        finally:
            if self.sharer:
                self.sharer.close()
            if self._mapping:
                self._mapping.close()
            self._pages.clear()
            self._heap_extents.clear()

    def _gather_results(self, sharer: Sharer) -> None:
        """What came of unwritten memory is wrong, not unknown. So it shows as poison."""
        for buffer in self._unwritten:
            sharer.trace_unwritten(buffer)
        own = [buffer for buffer in self.writers if buffer.chip is None and buffer in self._pages]
        for buffer in own if sharer.catch_up() else ():
            values = self._view(buffer, everything := span(0, buffer.size))
            if buffer not in self._attached:
                self.results[buffer.name] = values.reshape(buffer.shape).copy()
            elif not buffer.read_only:
                self._attached[buffer][...] = values.view(np.uint8)
            if self._is_lacking(self._flags_in(buffer, everything)):
                self._lacking.append(buffer.name)

    def _is_lacking(self, flags: Collection[int]) -> bool:
        return UNKNOWN in flags or any(map(self.unknowns.is_assumed, flags))

    # Reading and writing.

    def note_write(self, buffer: Buffer, region: Region, writer: object = None) -> None:
        buffer, region = buffer.in_base(region)
        if self.has_results and not buffer.owner:
            writers = self.writers.setdefault(buffer, {})
            writers.pop(region, None)
            writers[region] = writer

    def last_writer(self, name: str, index: Dims) -> object:
        """Of one element of an argument."""
        for buffer in (buffer for buffer in self.writers if buffer.key == name):
            element = span(whole(buffer.shape).element(index), 1)
            latest = reversed(self.writers[buffer].items())
            return next((writer for region, writer in latest if overlaps(region, element)), None)
        return None

    def read(self, buffer: Buffer, region: Region) -> Array:
        """A copy of some elements, with poison for any that are unknown."""
        return self._view(buffer, region).copy()

    def write(self, buffer: Buffer, region: Region, value: Any) -> None:
        """Set some elements, to one value or to an array of them."""
        self.shadows.store(self._view(buffer, region), ..., value)
        self._mark_known(buffer, region)

    def views(self, task: Task) -> list[Array]:
        """A NumPy kernel's array arguments."""
        views = []
        for argument in task.args:
            views.append(view := self._view(argument.tensor.buffer, argument.tensor.region))
            if argument.kind is INPUT:
                view.setflags(write=False)
        return views

    def land(self, task: Task, views: list[Array], changes: dict[int, Change]) -> None:
        """Write what a NumPy kernel changed in each of its ``views``."""
        for argument in task.args if self.sharer else ():
            if argument.kind is not INPUT:  # a write of the value that was there cannot be seen
                self._mark_known(argument.tensor.buffer, argument.tensor.region)
        for number, (where, values) in changes.items():
            if views[number].flags.writeable:
                self.shadows.store(views[number], where, values)
            else:  # it is there already, and has been seen
                self.shadows.store_in_copy(views[number], where, values)

    def access(self, call: Accessor) -> Any:
        """Carry out a get or a set, and return its elements as an array.

        A get of an unknown value gives what the user said to assume, or else ``None``.
        """
        buffer, region = call.tensor.buffer, call.region
        if not self.has_values:
            return call.value
        if call.op == "set":
            self.write(buffer, region, call.value)
        elif self.why_unknown(buffer, region):
            self.unknowns.escapes += self.escapes(buffer, region, "the orchestration", call.site)
            return self.unknowns.assumed(buffer, region)
        return self.read(buffer, region)

    def passes(self, task: Task) -> bool:
        """Whether the task's predicate lets it run."""
        test = task.predicate
        assert test
        buffer, region = test.tensor.buffer, test.region
        if test.assumed or not self.has_values:
            return test.passed
        if self.sharer and self.why_unknown(buffer, region):
            where = f"the predicate of {task}"
            self.unknowns.escapes += self.escapes(buffer, region, where, task.site)
            return self.unknowns.guess(task)
        if tensor := self.default_in(buffer, region):
            reader = f"the predicate of {task.kernel}"
            self.unknowns.gaps.add(default_read(tensor, reader, task.site, task.kernel))
        return test.is_true_of(self.read(buffer, region))

    def shadow(self, buffer: Buffer) -> bool:
        """Give it a shadow, unless it has one. Returns false if its bytes are not its alone."""
        is_argument = not buffer.owner and buffer in self._arrays and not buffer.alias
        is_own = is_argument or buffer in self._large_outputs
        if is_own and buffer not in self.shadows:
            self.shadows.add(buffer, self._view(buffer, span(0, buffer.size)))
        return is_own

    # What nobody computed.

    def forget(self, buffer: Buffer, region: Region, writer: object = None) -> None:
        """Make these elements unknown, perhaps with the task or the words to blame for that."""
        if writer:
            self.unknowns.add(buffer, region, writer)
        if self.sharer and not region.is_empty:
            self.sharer.forget(buffer, region)
            self.note_write(buffer, region)

    def forget_windows(self) -> None:
        for window in self._windows:
            self.forget(window, whole(window.shape), "a kernel that was not followed may write it")

    def why_unknown(self, buffer: Buffer, region: Region) -> object | None:
        """If some of these elements are unknown now, the task or the words to blame."""
        if not self.sharer:
            return self.unknowns.writer_of(buffer, region)
        if max(self._flags_in(buffer, region), default=KNOWN) < UNKNOWN:
            return None
        return self.unknowns.writer_of(buffer, region) or "no kernel has computed it"

    def escapes(
        self, buffer: Buffer, region: Region, where: str, line: Any, may_pick: bool = False
    ) -> list[Escape]:
        """Those that there are if these elements go there, or if it ``may_pick``, some of them."""
        flags = self._flags_in(buffer, region) if buffer.root in self.unknowns.traced else ()
        is_doubtful = bool(may_pick and flags and self._open(buffer, region)[1].min() <= UNKNOWN)
        return [Escape(flag, where, line, is_doubtful) for flag in sorted(flags) if flag > UNKNOWN]

    def default_in(self, buffer: Buffer, region: Region) -> str | None:
        """If some of these elements are zeros that nobody chose, the tensor that they are from."""
        flags = self._flags_in(buffer, region) if self.unknowns.has_stand_ins else ()
        defaults = [self.unknowns.use(flag) for flag in sorted(flags) if flag < UNCHOSEN]
        return next(filter(None, defaults), None)

    def why_not_computed(self) -> str | None:
        """After the run: which of its results nobody computed, if there are any."""
        if self._lacking:
            return f"the results in {', '.join(self._lacking)}, which no kernel computed in full"
        if (skipped := self.unknowns.skipped_tasks) and not self.sharer:
            cause = "whose kernel has no body or whose input is unknown"
            return f"the results of {many(skipped, 'task')} {cause}"
        return None

    # Where the bytes are.

    def _view(self, buffer: Buffer, region: Region) -> Array:
        offset, shape, strides, end = region
        if offset == end:
            return np.empty(shape, buffer.dtype)
        if self._mapping:
            data, flags = self._open(buffer, region)
            if flags.max() >= UNKNOWN:
                data[flags >= UNKNOWN] = poison_byte(buffer.dtype)
            return data.view(buffer.dtype)[..., 0]
        width, (memory, start) = buffer.dtype.itemsize, self._bytes_of(buffer.root)
        start += buffer.base_offset + offset * width
        return np.ndarray(shape, buffer.dtype, memory, start, _scaled(strides, width))

    def _bytes_of(self, buffer: Buffer) -> tuple[memoryview, int]:
        """The array that holds it, and where in that it starts."""
        if buffer.owner and self.heaps:
            ring, _, launch = buffer.owner
            if (launch, ring) not in self._heap_arrays:
                heap = _reserve(self.heaps[ring], f"the heap of ring {ring}")
                self._heap_arrays[launch, ring] = heap
            return self._heap_arrays[launch, ring], buffer.address
        if buffer not in self._arrays:
            self._arrays[buffer] = _reserve(buffer.padded_bytes, buffer.name)
        return self._arrays[buffer], 0

    def _map(self, buffer: Buffer, pattern: Array, flag: int) -> None:
        assert self._mapping
        size = buffer.capacity * buffer.dtype.itemsize
        if buffer.owner and self.heaps:
            ring, _, launch = buffer.owner
            if (launch, ring) not in self._heap_extents:
                purpose = f"the heap of ring {ring}"
                self._heap_extents[launch, ring] = self._mapping.reserve(self.heaps[ring], purpose)
            extent, heap = self._heap_extents[launch, ring]
            place = extent, heap + buffer.address, size, ALIGNMENT
        else:
            place = *self._mapping.reserve(size, buffer.name), size, page_size_for(size)
        self._pages[buffer] = Pages(*place, pattern, flag)

    def _open(self, buffer: Buffer, region: Region) -> tuple[Array, Array]:
        if self.sharer:
            self.sharer.catch_up()
        if buffer.root not in self._pages:
            self._map(buffer.root, _NO_PATTERN, UNKNOWN)
        return self._pages[buffer.root].open(region, buffer.dtype.itemsize, buffer.base_offset)

    def _flags_in(self, buffer: Buffer, region: Region) -> set[int]:
        if region.is_empty or not self._mapping:
            return set()
        flags = self._open(buffer, region)[1]
        return set(np.unique(flags[flags != KNOWN]).tolist()) if flags.max() > KNOWN else set()

    def _mark_known(self, buffer: Buffer, region: Region) -> None:
        if self._mapping and not region.is_empty:
            self._open(buffer, region)[1][...] = KNOWN
            self.note_write(buffer, region)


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
