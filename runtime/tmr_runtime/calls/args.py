"""``Arg``: the arguments of a submit, gathered call by call."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from tmr_runtime.base.errors import misuse
from tmr_runtime.base.ids import TaskId
from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls.call import Kind, Predicate
from tmr_runtime.tensors.dtypes import is_scalar
from tmr_runtime.tensors.tensor import Tensor, TensorCreateInfo, whole_numbers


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
