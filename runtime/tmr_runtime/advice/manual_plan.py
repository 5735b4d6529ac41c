"""Plans how to make a scope manual, with the fewest explicit dependencies.

They order no two calls that need no order. No auto scope can open in a manual one, so those inside
it are removed, which also spares each of them a pin. If the whole would then not fit its ring, they
are made manual too.
"""

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs

from tmr_runtime.advice.advice import Advice, edit
from tmr_runtime.advice.study import Pair, Study, changed, needs_by_rules, preds_of
from tmr_runtime.base.config import Config
from tmr_runtime.base.wording import listed, many
from tmr_runtime.calls.call import Accessor, Call, External, Scope, ScopeBegin, Task
from tmr_runtime.findings.finding import Side
from tmr_runtime.fixes.ordering import last_uses, ordering_fix
from tmr_runtime.order.ancestors import Ordering, Preds
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import OutputUse, Pins
from tmr_runtime.rings.ring import heap_bytes_of


class Edited(NamedTuple):
    calls: list[Call]
    inner_sites: list[str]  # of the scopes inside those
    is_flattened: bool  # these are removed, and not made manual


def made_manual(calls: Sequence[Call], scopes: list[Scope], config: Config) -> Edited:
    outer: dict[Scope, Scope] = {}  # for each scope at or inside one of those, that one
    by_number = {scope.number: scope for scope in scopes}
    for scope in (call.scope for call in calls if isinstance(call, ScopeBegin)):
        if around := next((by_number[n] for n in scope.path if n in by_number), None):
            outer[scope] = around
    flattens = config.manual_scope == "hybrid" or _would_fit(calls, outer, config)
    new = {scope: attrs.evolve(scope, manual=True) for scope in outer}
    edited: list[Call] = []
    for call in calls:
        if isinstance(call, External) or call.scope not in outer:
            edited.append(call)
        elif isinstance(call, Task | Accessor):
            edited.append(changed(call, scope=new[outer[call.scope] if flattens else call.scope]))
        elif not flattens or outer[call.scope] is call.scope:
            edited.append(type(call)(new[call.scope]))
    inner = (scope for scope, around in outer.items() if scope is not around)
    sites = dict.fromkeys(scope.site or f"number {scope.number}" for scope in inner)
    return Edited(edited, list(sites), flattens)


def _would_fit(calls: Sequence[Call], outer: dict[Scope, Scope], config: Config) -> bool:
    """With half of its ring to spare, for wrapping and for the scopes that share that ring."""
    tasks, heap = collections.Counter[Scope](), collections.Counter[Scope]()
    for call in calls:
        if isinstance(call, Task) and call.scope in outer:
            tasks[outer[call.scope]] += 1
            heap[outer[call.scope]] += heap_bytes_of(call)
    return not config.variant.reclaims or all(
        2 * tasks[scope] < config.sizes("task_window")[scope.ring]
        and 2 * heap[scope] <= config.sizes("heap")[scope.ring]
        for scope in tasks
    )


class NoPlanError(ValueError):
    """The rules allow no dependencies that would make this scope a correct manual one."""


@attrs.frozen
class ManualPlan:
    """What a plan comes to. Its dependencies are pieces of advice."""

    scope: str  # the site
    passes: int  # how often the scope opens
    fix: str  # what to do to the scopes themselves
    inner_scopes: str | None  # "removed" or "manual", if there are any
    dependencies: int
    lookups_saved: int
    lookups_left: int


class Planner:
    def __init__(self, study: Study, scopes: list[Scope]) -> None:
        self._study, self._scopes = study, scopes
        self._edited = made_manual(study.recording.calls, scopes, study.config)
        self._graph, self._nodes = study.rewritten(self._edited.calls)
        self._old_nodes = {new: old for old, new in self._nodes.items()}
        self._added: dict[Pair, str] = {}  # in the nodes of the study's graph, with their causes
        for for_device, needs in needs_by_rules(study, study.accesses).items():
            self._add_order(needs, for_device)
        self._rebuild()
        self._add_pins()
        self._refuse_what_the_rules_do()

    def plan(self) -> ManualPlan:
        scope, inner = self._scopes[0], self._edited.inner_sites
        fix, fate = f"make {scope} manual", "removed" if self._edited.is_flattened else "manual"
        if inner:
            those = f"each scope inside it ({listed(inner)})"
            fix += f", and remove {those}" if fate == "removed" else f", and {those} too"
        left = self._graph.lookups
        counts = len(self._added), self._study.graph.lookups - left, left
        return ManualPlan(str(scope.site), len(self._scopes), fix, fate if inner else None, *counts)

    def advice(self) -> Iterator[Advice]:
        groups: dict[object, list[Pair]] = {}
        for pair in sorted(self._added, key=lambda pair: pair[::-1]):
            groups.setdefault((*map(self._study.line, pair), self._added[pair]), []).append(pair)
        plan = self.plan()
        yield from (self._advice(pairs, plan) for pairs in groups.values())
        if not groups:
            nobody, scope = Side(None, "", "", "", "", plan.scope), self._scopes[0]
            yield Advice(
                kind="manual_scope_plan",
                summary=f"{scope} can be manual with no new dependency",
                tensor="",
                first=nobody,
                second=nobody,
                count=0,
                cause="none",
                why="nothing relies on the edges that the runtime finds for it",
                fix=plan.fix,
                saves_lookups=plan.lookups_saved,
            )

    def _add_order(self, needs: Preds, for_device: bool) -> None:
        study, nodes = self._study, self._nodes
        preds, gate = list(preds_of(self._graph, for_device)), None
        for first, second in self._added:
            preds[nodes[second]] += (nodes[first],)
        ordering = Ordering(preds)
        for second, call in study.graph.steps():
            node = nodes[second]
            preds[node] += () if gate is None else (gate,)
            # The latest first, since an edge from it may bring the others along.
            for first in reversed(needs[second]):
                if not ordering.is_before(nodes[first], node):
                    self._added[first, second] = "order"
                    preds[node] += (nodes[first],)
                    ordering.forget(node)
            gate = node if isinstance(call, Accessor) else gate

    def _rebuild(self) -> None:
        """Take the graph of the program with its new dependencies."""
        deps: dict[int, list[Task]] = {}
        for first, second in self._added:
            deps.setdefault(self._nodes[second], []).append(self._study.task(first))
        calls: list[Call] = []
        for node, call in enumerate(self._graph.calls):
            if isinstance(call, Task | Accessor) and node in deps:
                calls.append(changed(call, deps=(*call.deps, *(task.id for task in deps[node]))))
            elif call is not None:
                calls.append(call)
        self._graph, self._nodes = self._study.rewritten(calls)
        self._old_nodes = {new: old for old, new in self._nodes.items()}

    def _add_pins(self) -> None:
        graph, pins = self._graph, Pins(self._graph, self._graph.preds, self._graph.pins)
        uses = (OutputUse(self._nodes[n], a, graph.task(c.id)) for n, a, c in self._study.safe_uses)
        exposed = [use for use in uses if not pins.protect(use.node, use.creator)]
        by_scope: dict[Scope, list[OutputUse]] = {}
        for use in last_uses(graph.preds, exposed):
            by_scope.setdefault(use.creator.scope, []).append(use)
        for scope, last in by_scope.items():
            for holder, held in _by_last_follower(graph, scope, last).items():
                oldest = min(self._study.graph.node[use.creator.id] for use in held)
                node = holder if len(held) > 1 else held[0].node
                self._added[oldest, self._old_nodes[node]] = "pin"

    def _refuse_what_the_rules_do(self) -> None:
        for pair in self._added if self._study.config.manual_scope == "hybrid" else ():
            first, second = (self._graph.call(self._nodes[node]) for node in pair)
            if isinstance(second, Task) and not (
                second.scope.manual and first.scope is second.scope
            ):
                raise NoPlanError(
                    f"{second} would have to name {first}, and a hybrid scope allows "
                    "dependencies only among its own tasks"
                )

    def _advice(self, pairs: list[Pair], plan: ManualPlan) -> Advice:
        study, (first, second), cause = self._study, pairs[0], self._added[pairs[0]]
        earlier, later = study.task(first), study.graph.call(second)
        firsts = [study.task(a) for a, b in pairs if b == second]
        # As it will be, since the rules for a dependency, and for a dummy, depend on its scope.
        edited = self._graph.call(self._nodes[second])
        bypassing = attrs.evolve(study.config, manual_scope="bypass")
        why = {
            "order": "they touch the same bytes, and nothing else would order them",
            "pin": f"this keeps {earlier.name}, and all behind it in its ring, from retiring early",
        }[cause]
        whole = many(plan.dependencies, "dependency", "dependencies")
        return Advice(
            kind="manual_scope_plan",
            summary=f"{later} must name {earlier}",
            tensor="",
            first=Side.of_call(earlier, "named", ""),
            second=Side.of_call(later, "by", ""),
            count=len(pairs),
            cause=cause,
            why=f"{why}; the plan has {whole} in all",
            fix=ordering_fix(firsts, edited, bypassing),
            saves_lookups=plan.lookups_saved,
            edits=[edit(study.graph.call(b), "add_dep", dep=study.task(a).name) for a, b in pairs],
        )


def _by_last_follower(
    graph: Graph, scope: Scope, uses: list[OutputUse]
) -> dict[int, list[OutputUse]]:
    """One pin on a task that follows several uses does for them all."""
    start = end = min(use.node for use in uses)
    while end < len(graph.calls) and _is_open_at(scope, graph.calls[end]):
        end += 1
    last: dict[int, int] = {}
    for node in reversed(range(start, end)):
        call = graph.calls[node]
        if isinstance(call, Task) and call.op in ("task", "dummy"):
            last.setdefault(node, node)
        for pred in graph.preds[node] if node in last else ():
            last[pred] = max(last.get(pred, 0), last[node])
    found: dict[int, list[OutputUse]] = {}
    for use in uses:
        found.setdefault(last[use.node], []).append(use)
    return found


def _is_open_at(scope: Scope, call: Call | None) -> bool:
    return not isinstance(call, Task) or scope.encloses(call.scope)
