"""Turns what a Python orchestration passes to ``rt`` into calls."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from tmr_runtime.base.errors import FatalError, misuse
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.base.topology import Lane
from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls.args import Arg, as_task_ids, as_tensor
from tmr_runtime.calls.call import Accessor, Argument, Kind, Op, Task
from tmr_runtime.calls.footprints import with_footprints
from tmr_runtime.calls.kernels import Function, Kernel, as_kernel
from tmr_runtime.calls.scopes import Scopes
from tmr_runtime.regions.region import whole
from tmr_runtime.tensors.buffer import Buffer, Run
from tmr_runtime.tensors.dtypes import as_element
from tmr_runtime.tensors.tensor import Tensor, TensorCreateInfo, whole_numbers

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
            elif tensor.buffer.run is self._run:
                arguments.append(Argument(kind, tensor))
            else:
                raise _foreign(tensor)
        predicate = args.predicate if lanes else None
        if predicate and predicate.tensor.buffer.run is not self._run:
            raise _foreign(predicate.tensor)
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
        if as_tensor(tensor, f"{op}_tensor_data").buffer.run is not self._run:
            raise _foreign(tensor)
        if op == "set":
            try:
                value = as_element(value, tensor.dtype)
            except ValueError as error:
                raise misuse(f"set_tensor_data cannot write {tensor}: {error}") from None
        index = whole_numbers(indices, "the indices")
        declared = as_task_ids(deps, "deps=")
        scopes = self._scopes
        return Accessor(op, scopes.accessors, scopes.current, site, tensor, index, declared, value)

    def _new_output(self, info: TensorCreateInfo, owner: TaskId, number: int) -> Argument:
        region = whole(info.shape)
        key = f"{owner}.{number}"
        buffer = Buffer(key, info.shape, info.dtype, region.end, self._run, owner, info.name)
        return Argument(Kind.OUTPUT, Tensor(buffer, region, info.manual_dep), info.initial_value)


def _lane(lane: Lane, function: Function) -> Lanes:
    return ((lane, as_kernel(function)),)


def _foreign(tensor: Tensor) -> FatalError:
    return misuse(f"{tensor} belongs to another run: a Tensor lasts only as long as its own")
