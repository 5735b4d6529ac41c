"""The stack of open scopes. It numbers tasks, and knows which ids a call may name."""

from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.ids import RINGS, TaskId
from tmr_runtime.base.sites import Site
from tmr_runtime.calls.call import (
    Accessor,
    Argument,
    Call,
    Graph,
    Scope,
    ScopeBegin,
    ScopeEnd,
    Task,
)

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

    def __init__(self, config: Config) -> None:
        self.current = ROOT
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
        graph = Graph(boundary, self.current, site) if boundary else self.current.graph
        return ScopeBegin(Scope(path, ring, self.submitted[ring], manual, site, graph))

    def end(self) -> ScopeEnd:
        return ScopeEnd(self.current)

    def next_id(self) -> TaskId:
        ring = self.current.ring
        return TaskId(ring, self.submitted[ring])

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
        return 0 <= task.ring < RINGS and 0 <= task.local < self.submitted[task.ring]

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
