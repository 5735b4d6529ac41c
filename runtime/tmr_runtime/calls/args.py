"""``Arg`` gathers a submit's arguments, and ``CallBuilder`` makes calls, with their footprints."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import msgspec

from tmr_runtime.base.config import Lane
from tmr_runtime.base.errors import FatalError, KernelError, misuse
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.base.wording import at, kind_of
from tmr_runtime.calls.call import Accessor, Argument, Kind, Op, Predicate, Regions, Task
from tmr_runtime.calls.kernels import Function, Kernel, as_kernel
from tmr_runtime.calls.scopes import MAX_BLOCKS, Scopes
from tmr_runtime.regions.elements import lies_within
from tmr_runtime.regions.region import whole
from tmr_runtime.tensors.dtypes import as_element, is_scalar
from tmr_runtime.tensors.tensor import Buffer, Run, Tensor, TensorCreateInfo, whole_numbers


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


class Arg:
    """Tensors first, then scalars; the kernel receives them in that order.

    Every method returns the ``Arg``. A submit takes a snapshot, so one can be reused.
    A value of the wrong type raises ``FatalError``.
    """

    def __init__(self, *, block_num: int = 1, sync_start: bool = False) -> None:
        self.reset()
        self.block_num = block_num
        self.sync_start = sync_start

    def reset(self) -> Self:
        """Forget everything, as if newly made with no options."""
        self.tensors: list[tuple[Kind, Tensor | TensorCreateInfo]] = []
        self.scalars: list[Any] = []
        self.deps: tuple[TaskId, ...] = ()
        self.wait_deps: tuple[TaskId, ...] = ()
        self.predicate: Predicate | None = None
        self.block_num = 1
        self.sync_start = self.early_resolve = False
        return self

    def add_input(self, *tensors: Tensor) -> Self:
        """Read only."""
        return self._add(Kind.INPUT, tensors)

    def add_inout(self, *tensors: Tensor) -> Self:
        """Read and written."""
        return self._add(Kind.INOUT, tensors)

    def add_output(self, *outputs: Tensor | TensorCreateInfo) -> Self:
        """Written only: a new tensor for a create-info, else one that exists."""
        return self._add(Kind.OUTPUT_EXISTING, outputs)

    def add_no_dep(self, *tensors: Tensor) -> Self:
        """Passed to the kernel, with no edge but the one from its creator."""
        return self._add(Kind.NO_DEP, tensors)

    def add_scalar(self, *values: Any) -> Self:
        for value in values:
            if not is_scalar(value):
                raise misuse(f"add_scalar takes numbers, not {kind_of(value)}")
        self.scalars += values
        return self

    def add_dep(self, *task_ids: TaskId) -> Self:
        """Wait for these tasks, and keep their outputs alive until this one completes."""
        self.deps += as_task_ids(task_ids, "add_dep")
        return self

    def add_dep_wait(self, *task_ids: TaskId) -> Self:
        """Wait for these tasks, without keeping their outputs alive."""
        self.wait_deps += as_task_ids(task_ids, "add_dep_wait")
        return self

    def set_dependencies(self, task_ids: Iterable[TaskId]) -> Self:
        """Replace all explicit dependencies with these, which act as ``add_dep``'s do."""
        self.deps, self.wait_deps = as_task_ids(task_ids, "set_dependencies"), ()
        return self

    def set_predicate(self, tensor: Tensor, index: Sequence[int], op: str, value: int) -> Self:
        """Run only if ``tensor[index] op value`` holds when the task becomes ready."""
        tensor = as_tensor(tensor, "set_predicate")
        (value,) = whole_numbers([value], "a predicate's value")
        self.predicate = Predicate(tensor, whole_numbers(index, "the index"), op, value)
        return self

    def set_block_num(self, block_num: int) -> Self:
        self.block_num = block_num
        return self

    def set_require_sync_start(self, required: bool = True) -> Self:
        self.sync_start = required
        return self

    def set_allow_early_resolve(self, allowed: bool = True) -> Self:
        """Recorded in logs and exports. It changes nothing here."""
        self.early_resolve = allowed
        return self

    def _add(self, kind: Kind, tensors: tuple[Tensor | TensorCreateInfo, ...]) -> Self:
        if self.scalars:
            raise misuse("a tensor was added after a scalar: all tensors come first")
        for tensor in tensors:
            if type(tensor) is Tensor:
                self.tensors.append((kind, tensor))
            elif kind is Kind.OUTPUT_EXISTING and isinstance(tensor, TensorCreateInfo):
                self.tensors.append((Kind.OUTPUT, tensor))
            else:
                as_tensor(tensor, f"add_{kind.removesuffix('_existing')}")
        return self


def as_tensor(value: object, taker: str) -> Tensor:
    if type(value) is Tensor:
        return value
    hint = {
        "ndarray": ": pass the array to run() or emulate(), and it arrives as a Tensor",
        "TensorCreateInfo": ": only add_output and alloc_tensors make new tensors",
    }.get(type(value).__name__, "")
    raise misuse(f"{taker} takes a Tensor, not {kind_of(value)}{hint}")


def as_task_ids(values: Iterable[TaskId], taker: str) -> tuple[TaskId, ...]:
    if isinstance(values, TaskId) or not isinstance(values, Iterable):
        raise misuse(f"{taker} takes a list of task ids, not {kind_of(values)}")
    task_ids = tuple(values)
    for task_id in task_ids:
        if not isinstance(task_id, TaskId):
            raise misuse(f"{taker} takes task ids, not {kind_of(task_id)}")
        if type(task_id.ring) is not int or type(task_id.local) is not int:
            raise misuse(f"{task_id!r} is no task id: its parts must be ints")
    return task_ids


Lanes = tuple[tuple[Lane, Kernel], ...]


class CallBuilder:
    """Every method raises ``FatalError`` for a value of the wrong type or from another run."""

    def __init__(self, scopes: Scopes, run: Run | None) -> None:
        self._scopes = scopes
        self._run = run
        # Bounded, because an orchestration may make a new closure for every task.
        self._known_lane = functools.lru_cache(maxsize=256)(_lane)

    def lane(self, lane: Lane, function: Function) -> Lanes:
        hashable = type(function).__hash__ is not None
        return (self._known_lane if hashable else _lane)(lane, function)

    def task(self, op: Op, lanes: Lanes, args: Arg, site: Site) -> Task:
        if not isinstance(args, Arg):
            raise misuse(f"a submit takes an Arg, not {kind_of(args)}")
        scopes = self._scopes
        task_id = scopes.next_id()
        arguments, outputs = [], 0
        for kind, tensor in args.tensors:
            if isinstance(tensor, TensorCreateInfo):
                arguments.append(self._new_output(tensor, task_id, outputs))
                outputs += 1
            elif tensor.buffer.run is self._run or tensor.buffer.window:
                arguments.append(Argument(kind, tensor))
            else:
                raise _foreign(tensor)
        predicate = args.predicate if lanes else None
        if predicate:
            self._require_own(predicate.tensor)
        blocks = args.block_num
        task = Task(
            op,
            task_id,
            scopes.tasks,
            scopes.current,
            site,
            lanes,
            tuple(arguments),
            tuple(args.scalars),
            args.deps,
            args.wait_deps,
            blocks if type(blocks) is int else whole_numbers([blocks], "block_num")[0],
            bool(args.sync_start),
            bool(args.early_resolve),
            predicate,
        )
        return with_footprints(task)

    def accessor(
        self,
        op: Literal["get", "set"],
        tensor: Tensor,
        indices: Sequence[int],
        value: Any,
        deps: Iterable[TaskId],
        site: Site,
    ) -> Accessor:
        self._require_own(as_tensor(tensor, f"{op}_tensor_data"))
        if op == "set":
            try:
                value = as_element(value, tensor.dtype)
            except ValueError as error:
                raise misuse(f"set_tensor_data cannot write {tensor}: {error}") from None
        index = whole_numbers(indices, "the indices")
        declared = as_task_ids(deps, "deps=")
        scopes = self._scopes
        return Accessor(op, scopes.accessors, scopes.current, site, tensor, index, declared, value)

    def _require_own(self, tensor: Tensor) -> None:
        if tensor.buffer.run is not self._run and not tensor.buffer.window:
            raise _foreign(tensor)

    def _new_output(self, info: TensorCreateInfo, owner: TaskId, number: int) -> Argument:
        region = whole(info.shape)
        key = f"{owner}.{number}"
        buffer = Buffer(key, info.shape, info.dtype, region.end, self._run, owner, info.name)
        return Argument(Kind.OUTPUT, Tensor(buffer, region, info.manual_dep), info.initial_value)


def _lane(lane: Lane, function: Function) -> Lanes:
    return ((lane, as_kernel(function)),)


def _foreign(tensor: Tensor) -> FatalError:
    return misuse(f"{tensor} belongs to another run: a Tensor lasts only as long as its own")
