"""Lays out a task's tensors and scalars as a C++ kernel gets them."""

import struct

from tmr_actors.kernels.cpp.remote_memory import RemoteMemory
from tmr_actors.native.dtypes import dtype_code
from tmr_runtime.calls.call import Task
from tmr_runtime.regions.region import is_contiguous_on_device
from tmr_runtime.tensors.tensor import Tensor

_CHIP_TENSOR = struct.Struct("=4QiIB??B5IQ6I32x")  # as in host/kernels/launch.h


def launch_of(task: Task, memory: RemoteMemory) -> bytes:
    """The part of a request to run a unit that is the same for all the task's units."""
    head = struct.pack("=3Q", task.order, len(task.args), len(task.words))
    tensors = [_descriptor(argument.tensor, memory) for argument in task.args]
    return b"".join([head, *tensors, struct.pack(f"={len(task.words)}Q", *task.words)])


def _descriptor(tensor: Tensor, memory: RemoteMemory) -> bytes:
    buffer, region = tensor.buffer, tensor.region
    offset, shape, strides, end = region
    unused = (0,) * (5 - len(shape))
    return _CHIP_TENSOR.pack(
        *(memory.address_of(buffer), buffer.capacity * buffer.dtype.itemsize),
        *(tensor.owner_task_id.raw, offset, 0, len(shape)),
        *(dtype_code(buffer.dtype), tensor.manual_dep, is_contiguous_on_device(region), 0),
        *(*shape, *unused, end - offset, *strides, *unused, buffer.dtype.itemsize),
    )
