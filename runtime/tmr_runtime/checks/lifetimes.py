"""Finds uses of a runtime output that can come after its memory was handed out again."""

import functools
import math

from tmr_runtime.base.wording import at
from tmr_runtime.calls.call import Accessor, Scope, ScopeEnd, Task
from tmr_runtime.calls.scopes import may_depend
from tmr_runtime.checks.graph import Graph
from tmr_runtime.checks.protocol import Check
from tmr_runtime.checks.waits.order import HandoverOrder
from tmr_runtime.findings import spelling
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.findings.groups import Groups
from tmr_runtime.record.accesses import Access
from tmr_runtime.record.token import Hold, Token, Work
from tmr_runtime.rings.ring import heap_bytes_of


class LifetimeCheck(Check):
    def __init__(self, graph: Graph, handovers: HandoverOrder | None, groups: Groups) -> None:
        super().__init__(graph, handovers, groups)
        self._reclaims = self.recording.config.variant.reclaims
        self._oldest_pinned: dict[int, list[float]] = {}  # by ring

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        last = None
        for access in accesses if self._reclaims else ():
            if (owner := access.buffer.owner) is None or access.buffer is last:
                continue
            last = access.buffer
            user, creator = access.call, self.graph.task(owner)
            if not creator.scope.encloses(user.scope):
                self.groups.add(_escape(creator, access))
            elif isinstance(user, Task) and self._is_unpinned(node, creator):
                self.groups.add(self._unpinned(creator, user, access))

    def _is_unpinned(self, node: int, creator: Task) -> bool:
        origin, ring = self.graph.node[creator.id], creator.id.ring
        if origin == node or origin in self.graph.pins.get(node, ()):
            return False
        if self._last_allocation.get(ring, -1) < self._closed_at.get(creator.scope, math.inf):
            return False
        if ring not in self._oldest_pinned:
            self._oldest_pinned[ring] = self._find_oldest_pinned(ring)
        return self._oldest_pinned[ring][node] > creator.id.local

    def _find_oldest_pinned(self, ring: int) -> list[float]:
        """For each node, the oldest task of ``ring`` that cannot retire before it is done."""
        graph = self.graph
        oldest: list[float] = [math.inf] * len(graph.calls)
        for call in graph.calls:
            if isinstance(call, Task) and call.id.ring == ring and call.scope in self._closed_at:
                closing = self._closed_at[call.scope]
                oldest[closing] = min(oldest[closing], call.id.local)
        for node in reversed(range(len(oldest))):
            for pinned in graph.pins.get(node, ()):
                task = graph.calls[pinned]
                if isinstance(task, Task) and task.id.ring == ring:
                    oldest[node] = min(oldest[node], task.id.local)
            for pred in graph.preds[node]:
                oldest[pred] = min(oldest[pred], oldest[node])
        return oldest

    @functools.cached_property
    def _closed_at(self) -> dict[Scope, int]:
        calls = enumerate(self.graph.calls)
        return {call.scope: node for node, call in calls if isinstance(call, ScopeEnd)}

    @functools.cached_property
    def _last_allocation(self) -> dict[int, int]:
        calls = enumerate(self.graph.calls)
        return {c.id.ring: node for node, c in calls if isinstance(c, Task) and heap_bytes_of(c)}

    def _unpinned(self, creator: Task, user: Task, access: Access) -> Finding:
        if access.is_operand:
            cause, why = "predicate", "a predicate's operand adds no pin"
        elif access.tensor.assigned_owner or access.tensor.buffer.base:
            cause, why = "no_owner", f"the view lacks the owner_task_id of {creator.name}"
        else:
            cause, why = "manual_scope", f"{user.name} has no creator edge in {user.scope}"
        if may_depend(user, creator.id, self.recording.config):
            fix = spelling.add_dep(creator, user)
        else:
            fix = f"also pass {access.buffer.name} to {user}{at(user.site)} with add_input"
        return Finding(
            kind="unpinned_use",
            summary=f"{access.who} may {access.verb} {access.what} after its memory is reclaimed",
            tensor=access.buffer.name,
            first=creator_side(creator, access),
            second=Side.of(access),
            cause=cause,
            why=f"{why}, so nothing keeps {creator.name} from retiring once its scope closes",
            fix=fix,
            witnesses=_witnesses(user),
        )


def creator_side(creator: Task, access: Access) -> Side:
    return Side.of_call(creator, "create", access.buffer.name)


def _escape(creator: Task, access: Access) -> Finding:
    user, name = access.call, access.buffer.name
    return Finding(
        kind="scope_escape",
        summary=f"{access.who} {access.verb}s {access.what} after the scope that owns it closed",
        tensor=name,
        first=creator_side(creator, access),
        second=Side.of(access),
        cause="scope_closed",
        why=f"{name} lives only as long as {creator.scope}; after that its bytes are reused",
        fix=f"create {name} with alloc_tensors in a scope that is still open{at(user.site)}, "
        f"or move {user} into {creator.scope}",
        witnesses=_witnesses(user),
    )


def _witnesses(user: Task | Accessor) -> tuple[str, ...]:
    """Run the user as late as can be. An accessor is latest when every task runs at once."""
    holds = (Hold(Work(user.id), "start", None),) if isinstance(user, Task) else ()
    return (str(Token("order", holds)),)
