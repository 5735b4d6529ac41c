"""Finds which bytes of the host's memory an array or a torch tensor is a view of."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from tmr_orchestrations.targets.data import dtype_of, like
from tmr_orchestrations.targets.device_python.inputs import Inputs, storage_of
from tmr_runtime.host.planner import Planner
from tmr_runtime.memory.externals import TensorSpec
from tmr_runtime.regions.region import Dims, is_row_major, strided, whole
from tmr_runtime.tensors.dtypes import Array, DType
from tmr_runtime.tensors.tensor import Buffer, Tensor


class _Extent(NamedTuple):
    space: int  # 0, or for a tensor that is only a shape, its storage
    start: int  # in bytes
    shape: Dims
    strides: Dims  # in elements
    dtype: DType

    @classmethod
    def of(cls, live: Any) -> "_Extent":
        dtype, shape = dtype_of(live), tuple(map(int, live.shape)) or (1,)
        if isinstance(live, np.ndarray):
            strides = tuple(stride // dtype.itemsize for stride in live.strides)
            return cls(0, live.ctypes.data, shape, strides or (1,), dtype)
        space = storage_of(live) if live.is_meta else 0
        start = live.storage_offset() * dtype.itemsize if space else live.data_ptr()
        return cls(space, start, shape, tuple(live.stride()) or (1,), dtype)

    @property
    def is_contiguous(self) -> bool:
        return min(self.strides) > 0 and is_row_major(strided(0, self.shape, self.strides))

    @property
    def end(self) -> int:
        last = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        return self.start + (last + 1) * self.dtype.itemsize

    def holds(self, other: "_Extent") -> bool:
        is_within = self.space == other.space and self.start <= other.start <= other.end <= self.end
        return is_within and self.is_contiguous and min(other.strides) > 0


@attrs.define(eq=False)
class _Holder:
    live: Any
    extent: _Extent
    name: str | None
    buffer: Buffer | None = None  # once a launch has used it


class HostTensors:
    """A tensor that has a name is memory of its own, as a scene's harness copies each."""

    def __init__(self, planner: Planner, named: Mapping[str, Any], inputs: Inputs) -> None:
        self._planner, self._inputs = planner, inputs
        tensors = {name: value for name, value in named.items() if hasattr(value, "shape")}
        self._holders = [_Holder(live, _Extent.of(live), name) for name, live in tensors.items()]
        self._by_id = {id(holder.live): holder for holder in self._holders}

    @property
    def in_use(self) -> dict[Buffer, Any]:
        return {holder.buffer: holder.live for holder in self._holders if holder.buffer}

    def name_of(self, live: Any) -> str | None:
        return holder.name if (holder := self._holder_of(live)) else None

    def is_written(self, live: Any) -> bool:
        """Whether a launch that has yet to run may write some of it."""
        holder = self._holder_of(live)
        return bool(holder and holder.buffer and self._planner.is_written(self.view_of(live, "")))

    def view_of(
        self, live: Any, name: str, shape: Dims | None = None, dtype: DType | None = None
    ) -> Tensor:
        """``name`` is for memory that has none. A ``shape`` takes its bytes as another tensor."""
        holder, own = self._holder_of(live) or self._add(live), _Extent.of(live)
        buffer = holder.buffer = holder.buffer or self._new_buffer(holder, name)
        start = 0 if live is holder.live else own.start - holder.extent.start
        if shape or (live is not holder.live and own.is_contiguous):
            view = shape or own.shape, dtype or own.dtype
            if view[1] == buffer.dtype and start % view[1].itemsize == 0:
                return Tensor(buffer, whole(buffer.shape)).as_strided(
                    view[0], whole(view[0]).strides, start // view[1].itemsize
                )
            return self._planner.view(buffer, start, *view, buffer.name)
        if live is holder.live:
            return Tensor(buffer, whole(buffer.shape))
        count = (own.end - own.start) // own.dtype.itemsize
        flat = self._planner.view(buffer, start, (count,), own.dtype, buffer.name)
        return flat.as_strided(own.shape, own.strides)

    def spec_of(self, live: Any, name: str) -> TensorSpec:
        """Of its values as they are now."""
        spec = self._inputs.spec(name, live)
        return spec if spec.values is None else attrs.evolve(spec, values=spec.values.copy())

    def _holder_of(self, live: Any) -> _Holder | None:
        if holder := self._by_id.get(id(live)):
            return holder
        own = _Extent.of(live)
        holders = (holder for holder in self._holders if holder.extent.holds(own))
        return min(
            holders, key=lambda holder: holder.extent.end - holder.extent.start, default=None
        )

    def _add(self, live: Any) -> _Holder:
        base = live
        while isinstance(base, np.ndarray) and isinstance(base.base, np.ndarray):
            base = base.base
        base = live if getattr(base, "_base", base) is None else getattr(base, "_base", base)
        base = base if _Extent.of(base).holds(_Extent.of(live)) else live
        self._holders.append(_Holder(base, _Extent.of(base), None))
        return self._by_id.setdefault(id(base), self._holders[-1])

    def _new_buffer(self, holder: _Holder, name: str) -> Buffer:
        spec = self.spec_of(holder.live, name := holder.name or name)
        key = self._planner.lasting.unique(name)
        buffer = Buffer(key, spec.shape, spec.dtype, math.prod(spec.shape), label=name)
        is_input = spec.is_input and bool(holder.name)
        self._planner.plan.memory[buffer] = attrs.evolve(spec, is_input=is_input)
        return buffer


def assign(live: Any, values: Array) -> None:
    """Change an array or a torch tensor in place, so that all its views see that."""
    live[...] = like(values, live)
