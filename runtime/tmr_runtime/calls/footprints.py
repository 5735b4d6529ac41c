"""Evaluates what a task's kernels declare: the parts they touch, and what they do atomically."""

import itertools
from collections.abc import Mapping

import msgspec

from tmr_runtime.base.errors import FatalError, KernelError, misuse
from tmr_runtime.base.wording import at, kind_of
from tmr_runtime.calls.call import Regions, Task
from tmr_runtime.calls.kernels import Kernel
from tmr_runtime.calls.validation import MAX_BLOCKS
from tmr_runtime.regions.elements import lies_within
from tmr_runtime.tensors.tensor import Tensor


def with_footprints(task: Task) -> Task:
    """``task`` with each argument's ``touches``, ``unit_touches`` and ``atomic`` filled in."""
    for _, kernel in task.lanes:
        if (kernel.footprint or kernel.atomic) and 1 <= task.block_num <= MAX_BLOCKS:
            return _declared(task)
    return task


def _declared(task: Task) -> Task:
    kernels = [task.unit(unit)[2] for unit in range(task.units)]
    for _, kernel in task.lanes:
        for index in kernel.atomic:
            _check_index(task, index, "atomic")
    footprints = [_evaluate(task, unit) for unit in range(task.units)]
    arguments = []
    for index, argument in enumerate(task.args):
        parts = [footprint.get(index) for footprint in footprints]
        users = [kernel for kernel, part in zip(kernels, parts, strict=True) if part != ()]
        known = [part for part in parts if part is not None]
        own = tuple(
            p if _is_per_block(k, task) else None for k, p in zip(kernels, parts, strict=True)
        )
        arguments.append(
            msgspec.structs.replace(
                argument,
                atomic=bool(users) and all(index in kernel.atomic for kernel in users),
                touches=tuple(dict.fromkeys(itertools.chain(*known))) if known == parts else None,
                unit_touches=own if task.units > 1 and known else None,
            )
        )
    return msgspec.structs.replace(task, args=tuple(arguments))


def _is_per_block(kernel: Kernel, task: Task) -> bool:
    """A footprint that ignores the block, of a kernel that does not, speaks for all its units."""
    units = task.block_num * sum(other == kernel for _, other in task.lanes)
    by_block = kernel.body is not None and kernel.body.takes_block and units > 1
    return not by_block or (kernel.footprint is not None and kernel.footprint.takes_block)


def _evaluate(task: Task, unit: int) -> dict[int, Regions]:
    block, lane, kernel = task.unit(unit)
    if kernel.footprint is None:
        return {}
    arguments = [*(argument.tensor for argument in task.args), *task.scalars]
    try:
        declared = kernel.footprint.call(arguments, block, task.block_num, lane)
    except FatalError:
        raise
    except Exception as error:
        raise KernelError(
            f"the footprint of {task}, submitted{at(task.site)}, raised {error!r}"
        ) from error
    if not isinstance(declared, Mapping):
        raise misuse(
            f"the footprint of {task} must return a dict, not {kind_of(declared)}", task.site
        )
    return {index: _regions(task, index, views) for index, views in declared.items()}


def _regions(task: Task, index: int, views: object) -> Regions:
    _check_index(task, index, "the footprint")
    outer = task.args[index].tensor
    regions = []
    for view in views if isinstance(views, list | tuple) else [views]:
        if not isinstance(view, Tensor):
            raise misuse(f"the footprint of {task} gives {kind_of(view)}, not a view", task.site)
        if view.region.is_empty:
            continue
        if view.buffer is not outer.buffer or not lies_within(view.region, [outer.region]):
            raise misuse(
                f"the footprint of {task} gives {view}, outside argument {index}, {outer}",
                task.site,
            )
        regions.append(view.region)
    return tuple(regions)


def _check_index(task: Task, index: object, source: str) -> None:
    if type(index) is not int or not 0 <= index < len(task.args):
        raise misuse(
            f"{source} of {task} names argument {index!r}, and it has {len(task.args)} tensors",
            task.site,
        )
