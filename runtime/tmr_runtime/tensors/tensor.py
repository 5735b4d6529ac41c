"""Buffers, which are external arrays or runtime outputs, and tensors, which are views of them."""

import math
import operator
from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import Any, NoReturn

import attrs

from tmr_runtime.base.config import MAX_SIZE
from tmr_runtime.base.errors import misuse
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import kind_of
from tmr_runtime.regions.region import (
    Dims,
    Region,
    axes,
    coordinates,
    is_contiguous_on_device,
    is_dense,
    is_row_major,
    strided,
    whole,
)
from tmr_runtime.tensors.dtypes import DType, Scalar, as_dtype, as_element
from tmr_runtime.tensors.windows import Window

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
    chip: int | None = None  # where it lies, if the program has a host and it is no output
    window: Window | None = None  # if other chips can reach it

    def rewrapped(
        self, key: str, byte_offset: int, dtype: DType, shape: Dims | None = None
    ) -> "Buffer":
        """This buffer's bytes from ``byte_offset`` on, as elements of ``dtype``.

        The device knows a buffer by its address alone. So at offset 0 the two share their TensorMap
        entries, and at any other they have no edges to each other.
        """
        size = max(0, self.capacity * self.dtype.itemsize - byte_offset) // dtype.itemsize
        shape = shape or (size,)
        other = Buffer(key, shape, dtype, math.prod(shape), self.run, read_only=self.read_only)
        other.base, other.base_offset = self, byte_offset
        other.chip, other.window = self.chip, self.window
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

    def name_of(self, region: Region) -> str:
        """Its name, or in a window that of the part in which ``region`` begins."""
        part = self.window.part_at(region.offset) if self.window and not self.base else None
        return part.name if part else self.name

    @property
    def padded_bytes(self) -> int:
        return -(-self.size * self.dtype.itemsize // ALIGNMENT) * ALIGNMENT

    @property
    def capacity(self) -> int:
        """The element count as the device has it, which includes an output's padding."""
        return self.padded_bytes // self.dtype.itemsize if self.owner else self.size

    def describe(self, region: Region) -> str:
        """``region`` as a person would slice it, such as ``x[2:4, 0:16]``."""
        if not self.window:
            return self._describe(region)
        part = None if self.base else self.window.part_at(region.offset)
        if not part:
            return f"{self._describe(region)} on chip {self.chip}"
        own, size = part.elements_in(region), math.prod(part.shape)
        if own and own.end <= size:
            text = Buffer(part.name, part.shape, part.dtype, size).describe(own)
        else:
            text = f"{part.name}.bytes[{region.offset - part.start}:{region.end - part.start}]"
        return f"{text} on chip {self.chip}"

    def _describe(self, region: Region) -> str:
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
            str(r.start)
            if len(r) == 1
            else f"{r.start}:{r.stop}" + (f":{r.step}" if r.step > 1 else "")
            for r in ranges
        )


MAX_DIMS = 5
_Key = int | slice | EllipsisType


@attrs.frozen(repr=False, weakref_slot=False)
class Tensor:
    """A view of an external array or of a task's output.

    No view inherits ``manual_dep``. A view that is not possible raises ``FatalError``.
    """

    buffer: Buffer
    region: Region
    manual_dep: bool = False
    # C++ can assign a view's owner_task_id. This is that id, if it is not the buffer's owner.
    assigned_owner: TaskId | None = None

    @property
    def shape(self) -> Dims:
        return self.region.shape

    @property
    def strides(self) -> Dims:
        """In elements."""
        return self.region.strides

    @property
    def offset(self) -> int:
        """In elements, from the buffer's start."""
        return self.region.offset

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def owner_task_id(self) -> TaskId:
        """The task that created the buffer; invalid for an external tensor."""
        return self.assigned_owner or self.buffer.owner or TaskId.invalid()

    def view(
        self, shape: Sequence[int], offsets: Sequence[int], *, manual_dep: bool = False
    ) -> "Tensor":
        """The box of ``shape`` whose first corner is at ``offsets``."""
        shape, offsets = whole_numbers(shape, "shape"), whole_numbers(offsets, "offsets")
        outer = self.region
        if not len(shape) == len(offsets) == len(outer.shape):
            raise misuse(f"a view of {self} takes {len(outer.shape)} sizes and as many offsets")
        for count, first, most in zip(shape, offsets, outer.shape, strict=True):
            if count < 0 or ((first < 0 or first + count > most) and 0 not in shape):
                raise misuse(
                    f"a view of shape {shape} at {offsets} is out of bounds for {self}, "
                    f"whose shape is {outer.shape}"
                )
        region = strided(outer.element(offsets), shape, outer.strides)
        return Tensor(self.buffer, region, manual_dep)

    def __getitem__(self, key: _Key | tuple[_Key, ...]) -> "Tensor":
        """Slice as NumPy does, with positive steps. A single element keeps one dimension."""
        offset, shape, strides = self.offset, [], []
        for part, count, stride in zip(self._keys(key), self.shape, self.strides, strict=True):
            try:
                picked = range(count)[part]
            except (IndexError, TypeError, ValueError):
                raise misuse(f"{part!r} is no index into an axis of {count}, in {self}") from None
            if isinstance(picked, int):
                offset += picked * stride
                continue
            if picked.step < 0:
                raise misuse(f"strides must be positive, so {self} cannot be sliced backwards")
            offset += picked.start * stride
            shape.append(len(picked))
            strides.append(stride * picked.step)
        return Tensor(self.buffer, strided(offset, tuple(shape or [1]), tuple(strides or [1])))

    def reshape(self, shape: Sequence[int], *, manual_dep: bool = False) -> "Tensor":
        """The same contiguous elements in another shape. One size may be -1."""
        wanted = shape = whole_numbers(shape, "shape")
        if shape.count(-1) == 1 and (rest := -math.prod(shape)) > 0:
            shape = tuple(self.region.size // rest if count == -1 else count for count in shape)
        if math.prod(shape) != self.region.size:
            raise misuse(f"{self} has {self.region.size} elements, so it cannot become {wanted}")
        if not is_row_major(self.region):
            raise misuse(f"{self} is not contiguous, so it cannot be reshaped")
        is_device = self.buffer.run and self.buffer.run.is_device
        if is_device and not is_contiguous_on_device(self.region):
            rule = "each stride, on an axis of one element too, must be the product of later sizes"
            raise misuse(
                f"the device holds {self} to be not contiguous, so cannot reshape it: {rule}"
            )
        return self.as_strided(shape, whole(shape).strides, self.offset, manual_dep=manual_dep)

    def transpose(self, a: int, b: int, *, manual_dep: bool = False) -> "Tensor":
        order = list(range(len(self.shape)))
        if a not in order or b not in order:
            raise misuse(f"{self} has axes {order}, so {a!r} and {b!r} cannot be swapped")
        return self.permute([{a: b, b: a}.get(axis, axis) for axis in order], manual_dep=manual_dep)

    def permute(self, order: Sequence[int], *, manual_dep: bool = False) -> "Tensor":
        order = whole_numbers(order, "order")
        if sorted(order) != list(range(len(self.shape))):
            raise misuse(f"{order} does not name each of the {len(self.shape)} axes of {self} once")
        shape = [self.shape[axis] for axis in order]
        strides = [self.strides[axis] for axis in order]
        return self.as_strided(shape, strides, self.offset, manual_dep=manual_dep)

    def as_strided(
        self,
        shape: Sequence[int],
        strides: Sequence[int],
        offset: int = 0,
        *,
        manual_dep: bool = False,
    ) -> "Tensor":
        """Any view of the same buffer. ``offset`` counts from the buffer's start."""
        (offset,) = whole_numbers([offset], "offset")
        shape, strides = whole_numbers(shape, "shape"), whole_numbers(strides, "strides")
        try:
            return Tensor(
                self.buffer, region_within(self.buffer, offset, shape, strides), manual_dep
            )
        except ValueError as error:
            raise misuse(str(error)) from None

    def with_manual_dep(self) -> "Tensor":
        """The same view, which the TensorMap will neither look up nor register."""
        return Tensor(self.buffer, self.region, True)

    def __str__(self) -> str:
        return self.buffer.describe(self.region)

    def __repr__(self) -> str:
        return f"<Tensor {self} {self.dtype}{' manual_dep' * self.manual_dep}>"

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise misuse(f"{self} holds no data here: use a kernel, get_tensor_data or set_tensor_data")

    __setitem__ = __iter__ = __array__

    def _keys(self, key: _Key | tuple[_Key, ...]) -> list[Any]:
        keys = list(key) if isinstance(key, tuple) else [key]
        dots = next((place for place, part in enumerate(keys) if part is ...), len(keys))
        before, after = keys[:dots], keys[dots + 1 :]
        missing = len(self.shape) - len(before) - len(after)
        if missing < 0:
            raise misuse(f"too many indices for {self}, whose shape is {self.shape}")
        return before + [slice(None)] * missing + after


@attrs.frozen(init=False)
class TensorCreateInfo:
    """Describes a new output. Without ``initial_value`` it starts as poison, not as zeros."""

    shape: Dims
    dtype: DType
    initial_value: Scalar | None
    manual_dep: bool
    name: str | None

    def __init__(
        self,
        shape: Sequence[int],
        dtype: Any = "float32",
        *,
        initial_value: Any = None,
        manual_dep: bool = False,
        name: str | None = None,
    ) -> None:
        shape = whole_numbers(shape, "shape")
        try:
            check_shape(shape)
            dtype = as_dtype(dtype)
            initial = None if initial_value is None else as_element(initial_value, dtype)
        except ValueError as error:
            raise misuse(str(error)) from None
        self.__attrs_init__(shape, dtype, initial, manual_dep, name and str(name))


def whole_numbers(values: Iterable[Any] | int, what: str) -> Dims:
    """``values`` as a tuple of ints. One number alone counts as a tuple of one."""
    try:
        return tuple(map(operator.index, values))  # type: ignore[arg-type]
    except TypeError:
        try:
            return (operator.index(values),)  # type: ignore[arg-type]
        except TypeError:
            shown = repr(values) if isinstance(values, tuple | list) else kind_of(values)
            raise misuse(f"{what} must be whole numbers, not {shown}") from None


def check_shape(shape: Dims) -> None:
    if not 1 <= len(shape) <= MAX_DIMS:
        raise ValueError(f"a tensor has 1 to {MAX_DIMS} dimensions, not {len(shape)}")
    if min(shape) < 0:
        raise ValueError(f"the shape {shape} has a negative size")
    if math.prod(filter(None, shape)) > MAX_SIZE:
        raise ValueError("a tensor has at most 2**56 elements")


def region_within(buffer: Buffer, offset: int, shape: Dims, strides: Dims) -> Region:
    """The region, if it is a view that the runtime allows of ``buffer``; else ``ValueError``."""
    check_shape(shape)
    if len(strides) != len(shape):
        raise ValueError(f"the shape {shape} and the strides {strides} differ in length")
    if min(strides) < 1 or max(strides) > MAX_SIZE:
        raise ValueError(f"strides must be positive and at most 2**56, not {strides}")
    region = strided(offset, shape, strides)
    if not region.is_empty and (offset < 0 or region.end > buffer.size):
        raise ValueError(
            f"a view of elements {offset} to {region.end - 1} is out of bounds for "
            f"{buffer.name}, which has {buffer.size}"
        )
    return region
