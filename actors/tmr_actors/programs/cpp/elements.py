"""The orchestration's own reads and writes: accessors, and raw pointers.

A value that nobody computed is never answered with 0. It is answered with what the user said to
assume, or else the run stops there as incomplete.
"""

from typing import Any

import attrs
import numpy as np

from tmr_actors.native import messages
from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.cpp.scalars import low_bytes
from tmr_actors.programs.cpp.tensors import Tensors
from tmr_runtime.base.errors import IncompleteError
from tmr_runtime.base.gaps import Gap, default_read, supplying_fix
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.regions.region import Dims
from tmr_runtime.tensors.dtypes import Array
from tmr_runtime.tensors.tensor import Tensor


def padded(index: Dims, tensor: Tensor) -> Dims:
    """Indices that are not given count as 0."""
    return index + (0,) * (len(tensor.shape) - len(index))


class Elements:
    """Methods raise ``ValueError`` for a view that is not possible."""

    def __init__(self, actor: OrchestratorActor, tensors: Tensors) -> None:
        self._actor, self._tensors, self._memory = actor, tensors, actor.memory
        self._default_reads: dict[object, Gap] = {}  # since the last submit

    def settle(self) -> None:
        """The orchestration has moved on, so the zeros that it last read were no part of a wait."""
        while self._default_reads:
            self._memory.unknowns.gaps.add(self._default_reads.popitem()[1])

    async def through_accessor(self, message: messages.Access, site: Site | None) -> bytes:
        """Returns the child's answer, which for a set is empty."""
        tensor = self._tensors.tensor(message.view)
        deps = tuple(map(TaskId.from_raw, message.deps))
        call = self._call(site, tensor, padded(message.index, tensor), deps)
        if message.bits is None:
            return await self._read(call)
        await self._write(call, low_bytes(message.bits, tensor.dtype), is_whole=True)
        return b""

    async def through_pointer(self, message: messages.Pointer, site: Site | None) -> bytes:
        tensor, into = self._tensors.behind_pointer(message.address, message.size)
        call = attrs.evolve(self._call(site, tensor, (0,), ()), raw=True)
        if message.data is None:
            return bytes(8) + (await self._read(call))[into : into + message.size]
        elements = self._memory.read(tensor.buffer, tensor.region)
        elements.view(np.uint8)[into : into + message.size] = np.frombuffer(message.data, np.uint8)
        await self._write(call, elements, is_whole=message.size == elements.nbytes)
        return b""

    def _call(self, site: Site | None, tensor: Tensor, index: Dims, deps: Any) -> Accessor:
        scopes = self._actor.scopes
        return Accessor("get", scopes.accessors, scopes.current, site, tensor, index, deps)

    async def _read(self, call: Accessor) -> bytes:
        if (elements := await self._actor.perform(call)) is None:
            raise self._stop_at(call)
        buffer, region = call.tensor.buffer, call.region
        is_assumed = self._memory.unknowns.to_assume and self._memory.why_unknown(buffer, region)
        if not is_assumed and (tensor := self._memory.default_in(buffer, region)):
            gap = default_read(tensor, "the orchestration", call.site)
            self._default_reads[call.site, buffer, region] = gap
        elif self._default_reads:  # it has polled until something wrote the element
            self._default_reads.pop((call.site, buffer, region), None)
        return bytes(elements.tobytes())

    async def _write(self, call: Accessor, elements: Array, is_whole: bool) -> None:
        self.settle()
        buffer = call.tensor.buffer
        writer = None if is_whole else self._memory.why_unknown(buffer, call.region)
        await self._actor.perform(attrs.evolve(call, op="set", value=elements))
        if writer:
            self._memory.forget(buffer, call.region, writer)
        else:
            self._memory.unknowns.set_known(buffer, call.region)

    def _stop_at(self, call: Accessor) -> IncompleteError:
        writer = self._memory.why_unknown(call.tensor.buffer, call.region)
        buffer, region = call.tensor.buffer.in_base(call.region)
        if isinstance(writer, Task):
            fate = "does not compute it" if self._memory.sharer else "was not run"
            writer = f"{writer}, submitted{at(writer.site)}, would write it, but {fate}"
        why = f"the orchestration reads {buffer.describe(region)}, which nobody computed: {writer}"
        fix = supplying_fix(buffer.name)
        return IncompleteError.stop("unknown_value", call.site, why, fix, buffer.name)
