"""A buffer: one external array, or one allocation of a runtime output."""

import attrs

from tmr_runtime.base.ids import TaskId
from tmr_runtime.regions.region import Dims, Region, axes, coordinates, is_dense, strided, whole
from tmr_runtime.tensors.dtypes import DType

ALIGNMENT = 1024


@attrs.frozen
class Alias:
    """Where an external array lies among those that share its memory."""

    group: str
    byte_offset: int


@attrs.frozen(eq=False)
class Run:
    """What tells one run's tensors from another's."""

    is_device: bool  # under that profile, what only the device refuses is refused too


@attrs.define(eq=False)
class Buffer:
    """Compared by identity: a later allocation at the same address is another buffer."""

    key: str  # unique in its run
    shape: Dims
    dtype: DType
    size: int  # in elements
    run: Run | None = None  # of a Python orchestration
    owner: TaskId | None = None
    label: str | None = None
    alias: Alias | None = None
    read_only: bool = False
    address: int = 0  # in its ring's heap; set once, when the block is taken
    # C++ can wrap a pointer into one buffer as another buffer. See ``rewrapped``.
    base: "Buffer | None" = None
    base_offset: int = 0  # in bytes
    twin: "Buffer | None" = None  # the base, if the device takes the two for the same buffer
    has_twins: bool = False

    def rewrapped(self, key: str, byte_offset: int, dtype: DType) -> "Buffer":
        """This buffer's bytes from ``byte_offset`` on, as elements of ``dtype``.

        The device knows a buffer by its address alone. So at offset 0 the two share their TensorMap
        entries, and at any other they have no edges to each other.
        """
        size = max(0, self.capacity * self.dtype.itemsize - byte_offset) // dtype.itemsize
        other = Buffer(key, (size,), dtype, size, self.run, read_only=self.read_only)
        other.base, other.base_offset = self, byte_offset
        other.label = f"{self.name}{f'+{byte_offset}B' if byte_offset else ''} as {dtype}"
        if not byte_offset:
            other.twin, self.has_twins = self, True
        return other

    def in_base(self, region: Region) -> tuple["Buffer", Region]:
        """The buffer that really has the bytes of ``region``, and the elements that hold them."""
        if self.base is None or region.is_empty:
            return self.root, region
        width, unit = self.dtype.itemsize, self.base.dtype.itemsize
        first, into = divmod(self.base_offset + region.offset * width, unit)
        steps = list(axes(region.shape, region.strides))
        run = steps.pop()[1] if steps and steps[-1][0] == 1 else 1
        if any(stride * width % unit for stride, _ in steps):  # its runs are not evenly spaced
            steps, run = [], region.end - region.offset
        length = -(-(into + run * width) // unit)
        shape, strides = [n for _, n in steps], [stride * width // unit for stride, _ in steps]
        return self.base, strided(first, (*shape, length), (*strides, 1))

    def place(self, region: Region) -> tuple[object, Region]:
        """Where ``region`` is stored, in terms that are equal for buffers that share memory."""
        if self.base:
            return self.base.place(self.in_base(region)[1])
        if self.alias is None:
            return self, region
        width = self.dtype.itemsize
        offset = self.alias.byte_offset + region.offset * width
        strides = (*(stride * width for stride in region.strides), 1)
        return self.alias.group, strided(offset, (*region.shape, width), strides)

    @property
    def root(self) -> "Buffer":
        """The buffer that really has its bytes."""
        return self.base or self

    @property
    def name(self) -> str:
        return self.label or self.key

    @property
    def padded_bytes(self) -> int:
        return -(-self.size * self.dtype.itemsize // ALIGNMENT) * ALIGNMENT

    @property
    def capacity(self) -> int:
        """The element count as the device has it, which includes an output's padding."""
        return self.padded_bytes // self.dtype.itemsize if self.owner else self.size

    def describe(self, region: Region) -> str:
        """``region`` as a person would slice it, such as ``x[2:4, 0:16]``."""
        slices = None if region.is_empty else self._slices(region)
        if slices:
            return f"{self.name}[{slices}]"
        if is_dense(region) or region.is_empty:
            return f"{self.name}.flat[{region.offset}:{region.end}]"
        return f"{self.name}.as_strided({region.shape}, {region.strides}, {region.offset})"

    def _slices(self, region: Region) -> str | None:
        pitches = whole(self.shape).strides
        first = coordinates(region.offset, pitches) or []
        last = coordinates(region.end - 1, pitches) or []
        steps = [1] * len(pitches)
        for count, stride in zip(region.shape, region.strides, strict=True):
            axis = next(axis for axis, pitch in enumerate(pitches) if pitch <= stride)
            if count > 1 and not is_dense(region):
                steps[axis] = stride // pitches[axis]
        ranges = [range(a, b + 1, step) for a, b, step in zip(first, last, steps, strict=True)]
        shape = tuple(map(len, ranges))
        strides = tuple(pitch * step for pitch, step in zip(pitches, steps, strict=True))
        if 0 in shape or axes(shape, strides) != axes(region.shape, region.strides):
            return None
        return ", ".join(
            str(r.start) if len(r) == 1 else f"{r.start}:{r.stop}" + f":{r.step}" * (r.step > 1)
            for r in ranges
        )
