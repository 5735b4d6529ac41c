"""The orchestration's own reads and writes: accessors, and raw pointers.

A value that nobody computed is never answered with 0. It is answered with what the user said to
assume, or else the run stops there as incomplete.
"""

import shlex
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from tmr_actors.native import messages
from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.cpp.scalars import low_bytes
from tmr_actors.programs.cpp.tensors import Tensors
from tmr_runtime.base.errors import IncompleteError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.memory.stores import ElementMemory
from tmr_runtime.regions.region import Dims
from tmr_runtime.tensors.buffer import Buffer
from tmr_runtime.tensors.dtypes import Array, as_element
from tmr_runtime.tensors.tensor import Tensor


def padded(index: Dims, tensor: Tensor) -> Dims:
    """Indices that are not given count as 0."""
    return index + (0,) * (len(tensor.shape) - len(index))


class Elements:
    """Methods raise ``ValueError`` for a view or an assumed value that is not possible."""

    def __init__(
        self, actor: OrchestratorActor, tensors: Tensors, assume: Mapping[str, Any]
    ) -> None:
        self._actor, self._tensors, self._assume = actor, tensors, assume
        self._unknowns = actor.memory.unknowns

    def assumed(self, buffer: Buffer, count: int) -> Array | None:
        """What the user said to assume of this buffer's elements, if anything."""
        named = buffer.base or buffer
        name = named.name if named.name in self._assume else named.key
        if name not in self._assume:
            return None
        value = self._assume[name]
        if as_element(value, buffer.dtype) != value and buffer.dtype.kind in "biu":
            raise ValueError(f"{name} is {buffer.dtype}, so it cannot be assumed to hold {value}")
        self._unknowns.assumed_values[name] = value
        return np.full(count, value, buffer.dtype)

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
        assert isinstance(self._actor.memory, ElementMemory)
        elements = self._actor.memory.read(tensor.buffer, tensor.region)
        elements.view(np.uint8)[into : into + message.size] = np.frombuffer(message.data, np.uint8)
        await self._write(call, elements, is_whole=message.size == elements.nbytes)
        return b""

    def _call(self, site: Site | None, tensor: Tensor, index: Dims, deps: Any) -> Accessor:
        scopes = self._actor.scopes
        return Accessor("get", scopes.accessors, scopes.current, site, tensor, index, deps)

    async def _read(self, call: Accessor) -> bytes:
        buffer = call.tensor.buffer
        in_range = len(call.index) == len(call.tensor.shape)  # or else the actor will reject it
        if writer := in_range and self._unknowns.writer_of(buffer, call.region):
            call = attrs.evolve(call, unknown=True, value=self.assumed(buffer, call.region.size))
        elements = await self._actor.perform(call)
        if elements is None:
            raise IncompleteError(_explain(call, writer))
        return bytes(elements.tobytes())

    async def _write(self, call: Accessor, elements: Array, is_whole: bool) -> None:
        await self._actor.perform(attrs.evolve(call, op="set", value=elements))
        if is_whole:
            self._unknowns.set_known(call.tensor.buffer, call.region)


def _explain(call: Accessor, writer: object) -> str:
    buffer, region = call.tensor.buffer.in_base(call.region)
    if isinstance(writer, Task):
        writer = f"{writer}, submitted{at(writer.site)}, would write it, but was not run"
    option = shlex.quote(f"{buffer.name}=VALUE")
    return (
        f"{call.site}: the orchestration reads {buffer.describe(region)}, which nobody computed\n"
        f"  why    {writer}\n"
        f"  fix    supply a value with --assume {option}, or with `assume` in a manifest"
    )
