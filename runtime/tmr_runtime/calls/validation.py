"""What the runtime demands of a task or accessor, whoever made the call."""

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import COMPARISONS, Accessor, Kind, Predicate, Task
from tmr_runtime.calls.scopes import Scopes
from tmr_runtime.regions.region import Dims
from tmr_runtime.tensors.tensor import Tensor

MAX_TENSORS = 32
MAX_SCALARS = 16
MAX_BLOCKS = 32_767


def validate_task(task: Task, scopes: Scopes, config: Config) -> None:
    """Raises ``FatalError`` if the runtime rejects this submit."""
    problem = _task_problem(task, scopes, config)
    for dep in task.deps + task.wait_deps:
        problem = problem or scopes.dependency_problem(task, dep)
    if problem:
        raise FatalError(ErrorCode.INVALID_ARGS, f"{task}: {problem}", task.site)
    if task.sync_start and task.lanes:
        room, what = room_for_blocks(task, config)
        if task.block_num > room:
            raise FatalError(
                ErrorCode.REQUIRE_SYNC_START_INVALID,
                f"{task} must start {task.block_num} blocks together, and there are {room} {what}",
                task.site,
            )


def room_for_blocks(task: Task, config: Config) -> tuple[int, str]:
    """How many of its blocks can run at once, and on what."""
    is_vector = len(task.lanes) == 1 and task.lanes[0][0] != "aic"
    kind, what = ("aiv", "AIV cores") if is_vector else ("aic", "clusters")
    return config.topology.count(kind), what


def validate_accessor(call: Accessor, scopes: Scopes) -> None:
    """Raises ``FatalError`` if the runtime rejects this accessor."""
    problem = _index_problem(call.tensor, call.index) or _owner_problem(call.tensor, scopes)
    if call.op == "set" and call.tensor.buffer.read_only:
        problem = _read_only(call.tensor)
    for dep in call.deps:
        problem = problem or scopes.dependency_problem(call, dep)
    if problem:
        raise FatalError(ErrorCode.INVALID_ARGS, f"{call}: {problem}", call.site)


def validate_host_accessor(call: Accessor, producers: list[TaskId]) -> None:
    """Under host_build_graph no task has run yet, so there must be nothing to wait for."""
    if producers or call.deps:
        problem = f"{producers[0]} produces {call.tensor}" if producers else "it has deps"
        message = f"{call}: under host_build_graph no task has run yet, and {problem}"
        raise FatalError(ErrorCode.INVALID_ARGS, message, call.site)


def _task_problem(task: Task, scopes: Scopes, config: Config) -> str | None:
    if (task.op == "graph") != scopes.graph_is_due:
        return "a graph's task must directly follow its scope: its body must balance its own scopes"
    if len(task.args) > MAX_TENSORS and task.op != "graph":
        return f"a task takes at most {MAX_TENSORS} tensors, not {len(task.args)}"
    if len(task.scalars) > MAX_SCALARS:
        return f"a task takes at most {MAX_SCALARS} scalars, not {len(task.scalars)}"
    if not 1 <= task.block_num <= MAX_BLOCKS:
        return f"block_num must be from 1 to {MAX_BLOCKS}, not {task.block_num}"
    if task.block_num > 1 and task.units > (most := config.variant.max_units):
        units = f"{task.block_num} blocks on {len(task.lanes)} lanes"
        return f"under host_build_graph blocks times lanes is at most {most}, and it has {units}"
    if task.wait_deps and not config.variant.wait_deps:
        return "host_build_graph has no add_dep_wait: use add_dep"
    if task.op == "task" and not task.lanes:
        return "it names no kernel for any lane"
    if task.op == "alloc" and {argument.kind for argument in task.args} != {Kind.OUTPUT}:
        return "an alloc takes one or more new outputs, and nothing else"
    for argument in task.args:
        if argument.initial_value is not None and not config.variant.initial_values:
            return "host_build_graph has no initial values: write them with a kernel"
        if argument.tensor.buffer.read_only and argument.kind not in (Kind.INPUT, Kind.NO_DEP):
            return _read_only(argument.tensor)
        if argument.tensor.assigned_owner and (problem := _owner_problem(argument.tensor, scopes)):
            return problem
    return predicate_problem(task.predicate) if task.predicate else None


def predicate_problem(predicate: Predicate) -> str | None:
    if not isinstance(predicate.op, str) or predicate.op not in COMPARISONS:
        return f"a predicate compares with one of {' '.join(COMPARISONS)}, not {predicate.op!r}"
    if predicate.tensor.dtype.kind not in "biu":
        return f"a predicate reads an integer, and {predicate.tensor} is {predicate.tensor.dtype}"
    return _index_problem(predicate.tensor, predicate.index)


def _owner_problem(tensor: Tensor, scopes: Scopes) -> str | None:
    owner = tensor.assigned_owner
    if owner and owner.is_valid() and not scopes.has_submitted(owner):
        return f"the owner_task_id of {tensor} is {owner}, which has not been submitted in this run"
    return None


def _index_problem(tensor: Tensor, index: Dims) -> str | None:
    shape = tensor.region.shape
    if len(index) == len(shape) and all(0 <= i < n for i, n in zip(index, shape, strict=True)):
        return None
    return f"the index {index} is out of range for {tensor}, whose shape is {shape}"


def _read_only(tensor: Tensor) -> str:
    return f"it writes {tensor.buffer.name}, and that NumPy array is read-only"
