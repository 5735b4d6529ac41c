"""Durations in virtual ns. They order a timeline, and predict nothing.

The first three are rough figures from simpler's published a2a3 measurements.
"""

import math

from tmr_runtime.calls.call import Task
from tmr_runtime.calls.kernels import Callback, as_cost

SUBMIT = 900
DISPATCH_TO_START = 500
FINISH_TO_COMPLETION = 600
DEVICE_TIME_OUT = 500_000_000  # for which a submit waits, if nothing retires
HANDOVER = 10
REPEATED_ACCESSOR = 10  # so that time passes for an orchestration that spins on a flag


def duration(task: Task, unit: int, bytes_touched: int | None = None) -> int:
    """What the kernel declares, or else 1 µs and 1 ns for every 100 bytes touched, or named."""
    if bytes_touched is not None:
        return _moving(bytes_touched)
    block, lane, kernel = task.unit(unit)
    if isinstance(kernel.cost, Callback):
        arguments = [*(argument.tensor for argument in task.args), *task.scalars]
        return as_cost(kernel.cost.call(arguments, block, task.block_num, lane))
    if kernel.cost is not None:
        return kernel.cost
    named = 0
    for argument in task.args:
        tensor = argument.tensor
        named += math.prod(tensor.region.shape) * tensor.buffer.dtype.itemsize
    return _moving(named)


def going_on(bytes_touched: int) -> int:
    """The same for a later part of a unit's run, which has no start-up to pay for."""
    return _moving(bytes_touched) - _moving(0) + HANDOVER


def _moving(size: int) -> int:
    return 1000 + size // 100
