"""The stack of open scopes, which numbers tasks, and what the runtime demands of each call."""

from collections.abc import Iterable, Iterator

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import (
    COMPARISONS,
    Accessor,
    Argument,
    Call,
    Kind,
    Predicate,
    RecordedGraph,
    Scope,
    ScopeBegin,
    ScopeEnd,
    Task,
)
from tmr_runtime.calls.launch import ALONE, Launch
from tmr_runtime.regions.region import Dims
from tmr_runtime.tensors.tensor import Tensor

MAX_LEVELS = 64
ROOT = Scope((0,), ring=0, first_local=0, manual=False, site=None)


def may_depend(task: Task, dep: TaskId, config: Config) -> bool:
    """Whether the rules let ``task`` name the earlier task ``dep`` as an explicit dependency."""
    scope = task.scope
    # Nothing nests in a hybrid scope, so all of its ring's tasks since it opened are its own.
    is_sibling = dep.ring == scope.ring and dep.local >= scope.first_local
    return config.manual_scope == "bypass" or (scope.manual and is_sibling)


class Scopes:
    """The counts are those of the calls that ``follow`` has been given, and of no others."""

    def __init__(self, config: Config, launch: Launch = ALONE) -> None:
        self.current = ROOT
        if not launch.is_alone:
            self.current = attrs.evolve(ROOT, launch=launch.number, chip=launch.chip)
        self.submitted = [0] * RINGS
        self.tasks = 0
        self.accessors = 0
        self.owned = 0  # tasks of the current scope itself
        self.graph_is_due = False  # a graph's scope has closed, and its task must come next
        self._outer: list[tuple[Scope, int]] = []
        self._opened = 0
        self._config = config

    def begin(
        self, manual: bool, site: Site | None, boundary: tuple[Argument, ...] = ()
    ) -> ScopeBegin:
        """The call that opens a scope here, or a graph. ``follow`` carries it out."""
        path = (*self.current.path, self._opened + 1)
        ring = min(len(path), self._config.variant.rings) - 1
        graph = RecordedGraph(boundary, self.current, site) if boundary else self.current.graph
        place = self.current.launch, self.current.chip
        return ScopeBegin(Scope(path, ring, self.submitted[ring], manual, site, graph, *place))

    def end(self) -> ScopeEnd:
        return ScopeEnd(self.current)

    def next_id(self) -> TaskId:
        ring = self.current.ring
        return TaskId(ring, self.submitted[ring], self.current.launch)

    def follow(self, call: Call) -> None:
        """Count a call that has been accepted, or open or close its scope."""
        if isinstance(call, Task):
            self.submitted[call.id.ring] += 1
            self.tasks += 1
            self.owned += 1
            self.graph_is_due = False
        elif isinstance(call, Accessor):
            self.accessors += 1
        elif isinstance(call, ScopeBegin):
            self._outer.append((self.current, self.owned))
            self.current, self.owned = call.scope, 0
            self._opened += 1
        elif isinstance(call, ScopeEnd):
            self.current, self.owned = self._outer.pop()
            self.graph_is_due = call.scope.graph is not self.current.graph

    def check_nesting(self, scope: Scope) -> None:
        if scope.depth >= MAX_LEVELS:
            problem = f"scopes nest at most {MAX_LEVELS} levels deep, the root included"
        elif self.graph_is_due or (scope.graph is not self.current.graph and self.current.graph):
            problem = "a graph must end, with its own task, before another scope or graph begins"
        elif scope.graph is not self.current.graph:
            if self._config.variant.graphs:
                return
            problem = "only host_build_graph has recorded graphs"
        elif self.current.manual and not scope.manual:
            problem = f"an auto scope cannot open inside {self.current}"
        elif self.current.manual and self._config.manual_scope == "hybrid":
            problem = f'with manual_scope="hybrid", no scope can open inside {self.current}'
        else:
            return
        raise FatalError(ErrorCode.INVALID_ARGS, problem, scope.site)

    def has_submitted(self, task: TaskId) -> bool:
        is_own = task.launch == self.current.launch and 0 <= task.ring < RINGS
        return is_own and 0 <= task.local < self.submitted[task.ring]

    def dependency_problem(self, call: Task | Accessor, dep: TaskId) -> str | None:
        """Why ``call`` may not name ``dep``, if it may not."""
        if not dep.is_valid():
            return "a dependency is TaskId.invalid()"
        if not 0 <= dep.ring < RINGS:
            return f"the dependency {dep} names ring {dep.ring}, and the rings are 0 to {RINGS - 1}"
        if not self.has_submitted(dep):
            return f"the dependency {dep} has not been submitted in this run"
        if isinstance(call, Accessor) or may_depend(call, dep, self._config):
            return None
        if not self.current.manual:
            return 'with manual_scope="hybrid", explicit dependencies need a manual scope'
        return f'with manual_scope="hybrid", the dependency {dep} must be in {self.current}'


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


def rejections(
    calls: Iterable[Call], config: Config, launch: Launch = ALONE
) -> Iterator[tuple[Task | Accessor | ScopeBegin, FatalError]]:
    scopes = Scopes(config, launch)
    for call in calls:
        if isinstance(call, Task | Accessor | ScopeBegin):
            try:
                if isinstance(call, Task):
                    validate_task(call, scopes, config)
                elif isinstance(call, Accessor):
                    validate_accessor(call, scopes)
                else:
                    scopes.check_nesting(call.scope)
            except FatalError as error:
                yield call, error
        scopes.follow(call)
