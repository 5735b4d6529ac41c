"""The host's memory, and the private copies of it on which launches work.

A launch gets a copy of each of the host's tensors when it begins. When it ends, all but those that
are only inputs are copied back whole, whether or not it has changed them.
"""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from tmr_runtime.base.ids import launch_prefix
from tmr_runtime.calls.call import NOT_UPLOADED, External
from tmr_runtime.calls.launch import Launch
from tmr_runtime.host.plan import HostPlan, Passed, SubWork
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.memory.mapping import KNOWN, UNKNOWN
from tmr_runtime.memory.memory import Memory
from tmr_runtime.regions.region import is_row_major, whole
from tmr_runtime.tensors.dtypes import Array
from tmr_runtime.tensors.tensor import Buffer, Run, Tensor

_LARGEST_KEPT = 16 << 20  # in a program that is too large for its results to be worked out
_NOT_COMPUTED = "an earlier launch may write it, and did not compute it"


class HostMemory:
    """A buffer costs nothing here until it is written, so weights can stay mere shapes."""

    def __init__(self, plan: HostPlan, memory: Memory) -> None:
        self._plan, self._memory = plan, memory
        self._specs: dict[Buffer, TensorSpec] = {}
        self._bytes: dict[Buffer, Array] = {}
        self._flags: dict[Buffer, Array] = {}  # of those in which some byte is not known
        self._written: dict[Buffer, None] = {}
        self._copies: dict[int, list[External]] = {}  # by launch

    def open(self) -> Iterator[External]:
        """Make the memory that outlasts launches."""
        for buffer, start in self._plan.memory.items():
            if not isinstance(start, TensorSpec):
                self._bytes[buffer] = start
            elif buffer.chip is None:
                self._specs[buffer] = start
            else:
                self._memory.describe(buffer, start)
        for buffer in *self._plan.memory, *self._plan.views:
            self._memory.unknowns.tensor_names |= {buffer.name, buffer.key}
            yield External(Tensor(buffer, whole(buffer.shape)), launch=None)

    def begin_run(self, run: int) -> None:
        for to, values in self._plan.uploads.get(run, ()):
            if to.buffer.chip is None:
                self._store(to, values)
            elif values.values is None:
                self._memory.forget(to.buffer, to.region, values.why_unknown)
            else:
                self._memory.write(to.buffer, to.region, _all_of(values))

    def copy_in(self, launch: Launch, run: Run | None) -> tuple[dict[str, Any], list[External]]:
        """A launch's arguments, and the copies among them."""
        arguments, copies = dict(self._plan.jobs[launch.number].arguments), []
        for name, passed in arguments.items():
            if not isinstance(passed, Passed):
                continue
            source = arguments[name] = passed.tensor
            if source.buffer.chip is None:
                key = f"{launch_prefix(launch.number) or 'l0'}.{name}"
                own = Buffer(key, source.shape, source.dtype, source.region.size, run, label=name)
                own.chip = launch.chip or 0
                self._memory.describe(own, self._spec_for(passed))
                arguments[name] = Tensor(own, whole(own.shape))
                copies.append(External(arguments[name], passed.direction, launch.number, source))
        self._copies[launch.number] = copies
        return arguments, copies

    def do(self, launch: Launch, work: SubWork) -> None:
        """Give the copies of a sub-worker's function what that writes."""
        own = {copy.tensor.buffer.name: copy for copy in self._copies[launch.number]}
        given = {name: self._memory.contents(copy.tensor.buffer) for name, copy in own.items()}
        written = [name for name, copy in own.items() if copy.direction != "in"]
        if work.call and all(
            spec.values is not None and spec.flags is None for spec in given.values()
        ):
            arrays = {name: _all_of(spec).copy() for name, spec in given.items()}
            work.written = {name: arrays[name] for name in written} if work.call(arrays) else {}
        for name in written:
            place = own[name].tensor.buffer, own[name].tensor.region
            if name in work.written:
                self._memory.write(*place, work.written[name])
            else:
                self._memory.forget(*place, f"{launch} may write it, and was not run")

    def copy_back(self, launch: Launch, *, is_whole: bool) -> None:
        """Of a launch that was not followed to its end, nobody knows the results."""
        copies = self._copies.pop(launch.number)
        for copy in (copy for copy in copies if copy.direction != "in"):
            assert copy.source
            buffer, source = copy.tensor.buffer, copy.source
            if is_whole and self._is_kept(source.buffer.root):
                self._store(source, self._memory.contents(buffer))
            else:
                self._store(source, TensorSpec(buffer.shape, buffer.dtype, None, _NOT_COMPUTED))
            self._written[source.buffer.root] = None
            if source.region == whole(source.buffer.root.shape):
                self._memory.writers[source.buffer.root] = self._memory.writers.get(buffer, {})
        self._memory.release(launch.number, [copy.tensor.buffer for copy in copies])

    def close(self) -> None:
        """Give memory the run's results. Those in the caller's own arrays are there already."""
        results = dict.fromkeys([*self._written, *self._plan.returned])
        for buffer in results if self._memory.has_results else ():
            if buffer.chip is not None:
                self._memory.leftovers[buffer] = self._memory.contents(buffer)
            elif buffer in self._specs:
                contents = self._load(Tensor(buffer, whole(buffer.shape)))
                if contents.values is not None:
                    contents = attrs.evolve(contents, values=_all_of(contents))
                self._memory.add_result(buffer, contents)

    def _is_kept(self, buffer: Buffer) -> bool:
        return self._memory.has_results or buffer.size * buffer.dtype.itemsize <= _LARGEST_KEPT

    def _spec_for(self, passed: Passed) -> TensorSpec:
        tensor = passed.tensor
        if passed.direction in NOT_UPLOADED:
            return TensorSpec(tensor.shape, tensor.dtype, None, direction=passed.direction)
        return attrs.evolve(self._load(tensor), direction=passed.direction)

    def _load(self, tensor: Tensor) -> TensorSpec:
        root, shape, dtype = tensor.buffer.root, tensor.shape, tensor.dtype
        if root not in self._bytes:
            spec = self._specs[root]
            is_uniform = spec.values is None or (spec.values.size == 1 and dtype == root.dtype)
            if is_uniform or (tensor.buffer is root and _is_all(tensor)):
                return attrs.evolve(spec, shape=shape, dtype=dtype)
            self._spell_out(root)
        values = np.ascontiguousarray(bytes_in(self._bytes[root], tensor)).view(dtype)
        flags = bytes_in(self._flags[root], tensor).copy() if root in self._flags else None
        flags = flags if flags is not None and flags.size and flags.max() > KNOWN else None
        return TensorSpec(shape, dtype, values.reshape(shape), _NOT_COMPUTED, flags=flags)

    def _store(self, to: Tensor, new: TensorSpec) -> None:
        root = to.buffer.root
        if root in self._specs and new.values is None and (_is_all(to) or not self._is_kept(root)):
            self._specs[root] = attrs.evolve(new, shape=root.shape, dtype=root.dtype)
            self._bytes.pop(root, None)
            self._flags.pop(root, None)
            return
        self._spell_out(root)
        if new.values is not None:
            data = np.ascontiguousarray(_all_of(new))[..., None].view(np.uint8)
            bytes_in(self._bytes[root], to)[...] = data
        flags = UNKNOWN if new.values is None else KNOWN if new.flags is None else new.flags
        if root not in self._flags and flags is not KNOWN:
            self._flags[root] = np.full(len(self._bytes[root]), KNOWN, np.uint8)
        if root in self._flags:
            bytes_in(self._flags[root], to)[...] = flags

    def _spell_out(self, buffer: Buffer) -> None:
        if buffer in self._bytes:
            return
        spec = self._specs[buffer]
        if spec.values is None:
            self._bytes[buffer] = np.zeros(spec.nbytes, np.uint8)
            self._flags[buffer] = np.full(spec.nbytes, UNKNOWN, np.uint8)
        else:
            self._bytes[buffer] = _all_of(spec).flatten().view(np.uint8)


def _is_all(tensor: Tensor) -> bool:
    root = tensor.buffer.root
    size = tensor.region.size * tensor.dtype.itemsize
    return is_row_major(tensor.region) and size == root.size * root.dtype.itemsize


def _all_of(spec: TensorSpec) -> Array:
    """Each of its elements, which it may have given as one."""
    assert spec.values is not None
    if spec.values.size == math.prod(spec.shape):
        return spec.values.reshape(spec.shape)
    return np.broadcast_to(spec.values, spec.shape)


def bytes_in(data: Array, tensor: Tensor) -> Array:
    """Of a buffer's bytes or flags, those of a view, with a last axis for each element's own."""
    width, (offset, shape, strides, _) = tensor.dtype.itemsize, tensor.region
    start = 0 if tensor.region.is_empty else tensor.buffer.base_offset + offset * width
    steps = *(stride * width for stride in strides), 1
    return np.lib.stride_tricks.as_strided(data[start:], (*shape, width), steps)
