"""Guesses who could change a cell, from the arguments of tasks and launches that have not ended."""

from collections.abc import Iterable, Iterator, Mapping

from tmr_runtime.calls.call import INPUT, Task
from tmr_runtime.calls.launch import Launch, Reach
from tmr_runtime.dispatch.handovers import Cell
from tmr_runtime.regions.region import overlaps
from tmr_runtime.tensors.tensor import Tensor
from tmr_runtime.tensors.windows import LASTING_ADDRESSES


def may_write(task: Task, cell: Cell) -> bool:
    views = (a.tensor.buffer.in_base(a.tensor.region) for a in task.args if a.kind is not INPUT)
    holds = any(buffer is cell.buffer and overlaps(view, cell.region) for buffer, view in views)
    return holds and bool(task.lanes)


def reaches_windows(task: Task) -> bool:
    """Whether it has an argument in one, or a scalar such as a context that can lead to any."""
    if task.scope.chip is None:
        return False
    has_address = any(type(each) is int and each in LASTING_ADDRESSES for each in task.scalars)
    return has_address or any(argument.tensor.buffer.window for argument in task.args)


def reaches_of(written: Iterable[Tensor]) -> Iterator[Reach]:
    for tensor in written:
        if window := tensor.buffer.window:
            width, start = tensor.dtype.itemsize, tensor.buffer.base_offset
            yield window.domain, start + tensor.offset * width, start + tensor.region.end * width


def likeliest_on_other_chips(
    waiter: Task,
    own: Launch,
    cell: Cell,
    tasks: Mapping[Task, bool],
    launches: Iterable[Launch],
) -> Task | Launch | None:
    """``tasks`` tells whether each has started. Launches on the waiter's chip count too.

    A sender usually has the same cell in its own window among its arguments. One that runs the
    waiter's own code is likely to wait just as that does, so it comes after the others.
    """
    window = cell.buffer.window
    assert window

    def has_cell(reaches: Iterable[Reach]) -> bool:
        return any(name == window.domain and a <= cell.offset < b for name, a, b in reaches)

    ranks: list[tuple[tuple[bool, ...], Task | Launch]] = []
    for task, has_started in tasks.items():
        if task.id.launch != own.number and task.lanes and task.scope.chip in window.chips:
            is_near = has_cell(reaches_of(a.tensor for a in task.args if a.kind is not INPUT))
            is_alike = task.kernel == waiter.kernel
            if reaches_windows(task):
                ranks.append(((is_alike, not is_near, has_started != is_alike, False), task))
    for launch in launches:
        if launch != own and any(name == window.domain for name, _, _ in launch.reaches):
            is_alike, is_far = launch.name == own.name, not has_cell(launch.reaches)
            ranks.append(((is_alike, is_far, is_alike, launch.chip == own.chip), launch))
    return min(ranks, key=lambda ranked: ranked[0])[1] if ranks else None
