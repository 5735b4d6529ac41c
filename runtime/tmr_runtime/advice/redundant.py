"""Finds explicit dependencies that can all be removed together.

An edge that a longer path implies can go, and so can any number of those at once. A dependency must
stay if some other edge exists only through it, or if it pins an output that nothing else does.

Only submits have sites, so which dependencies one piece of source makes is a guess. A submit's
dependencies on one other line are a *group*. ``add_dep(previous)`` may name one line in the first
pass and another later, so groups that ever take each other's place can only go together.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence

from tmr_runtime.advice.advice import Advice, edit
from tmr_runtime.advice.study import Pair, Study, preds_of
from tmr_runtime.calls.call import Task
from tmr_runtime.edges.dependencies import Edge, Wait, hybrid_skips_lookup
from tmr_runtime.findings.finding import Side
from tmr_runtime.fixes import spelling
from tmr_runtime.fixes.missing_edges import latest
from tmr_runtime.order.ancestors import Ordering, as_pages
from tmr_runtime.order.reuse import Pins

_Holders = dict[tuple[int, int], Pair]  # by ring and node: the oldest pin at or after that node


class RedundantDeps:
    def __init__(self, study: Study) -> None:
        self._study, self._graph = study, study.graph
        self._together = {dep: deps for deps in deps_by_source(study) for dep in deps}
        self._kept = set[Pair]()
        self._edges = {
            (study.graph.node[link.pred], node): link
            for node in {node for _, node in self._together}
            for link in study.graph.links[node]
            if isinstance(link, Edge)
        }
        if self._together:
            for for_device in study.rule_sets:
                self._keep_order(for_device)
            self._keep_skipped_lookups()
            self._keep_pins()
        self.deps = [dep for dep in self._together if dep not in self._kept]

    def is_only_reason(self, dep: Pair) -> bool:
        """Whether an edge between two tasks goes with it."""
        return dep in self._edges and len(self._edges[dep].reasons) == 1

    def advice(self) -> Iterator[Advice]:
        groups: dict[object, list[Pair]] = {}
        for first, second in self.deps:
            line = self._graph.call(second).site or second
            groups.setdefault((self._study.line(first), line), []).append((first, second))
        ordering = Ordering(self._graph.preds)
        return (self._advice(deps, ordering) for deps in groups.values())

    def _keep(self, dep: Pair) -> Sequence[Pair]:
        """Returns all that this newly keeps."""
        deps = () if dep in self._kept else self._together.get(dep, ())
        self._kept.update(deps)
        return deps

    def _keep_order(self, for_device: bool) -> None:
        graph = self._graph
        ordering = Ordering(preds := preds_of(graph, for_device))
        for node, call in graph.steps():
            if isinstance(call, Task) and not (call.deps or call.wait_deps):
                continue
            grounds: dict[int, list[set[Pair]]] = {}
            for pred, deps in self._grounds(node, for_device):
                grounds.setdefault(pred, []).append(deps)
            for pred in latest(ordering, as_pages(preds[node])):
                for dep in min(grounds.get(pred, [set()]), key=lambda d: len(d - self._kept)):
                    self._keep(dep)
            # A recorded graph drops a dependency on what is outside it, so nothing can be said.
            for pred in {graph.node[dep] for dep in call.deps} - grounds.keys():
                self._keep((pred, node))

    def _grounds(self, node: int, for_device: bool) -> Iterator[tuple[int, set[Pair]]]:
        """Each reason why a node waits, with the explicit dependencies that it rests on."""
        graph, links = self._graph, self._graph.links[node]
        found = {w.task for w in links if isinstance(w, Wait) and w.role in ("creator", "writer")}
        for link in links:
            if isinstance(link, Edge):
                pred = graph.node[link.pred]
                for reason in link.reasons:
                    if not (for_device and reason.hazard == "war"):
                        yield pred, {(pred, node)} if reason.source == "explicit" else set()
            elif link.producer:  # a set waits for a consumer only if it retains that producer
                pred, producer = graph.node[link.task], graph.node[link.producer]
                deps = {(producer, pred)} if self._only_pins((producer, pred)) else set()
                yield pred, deps if link.producer in found else deps | {(producer, node)}
            elif not (for_device and link.role == "reader"):
                pred = graph.node[link.task]
                yield pred, {(pred, node)} if link.role == "declared" else set()

    def _only_pins(self, dep: Pair) -> bool:
        """Whether it retains its task, and no creator edge does."""
        reasons = self._edges[dep].reasons if dep in self._edges else ()
        return {reason.source for reason in reasons if reason.retains} == {"explicit"}

    def _keep_skipped_lookups(self) -> None:
        for node, task in (
            self._study.tasks() if self._study.config.manual_scope == "hybrid" else ()
        ):
            for argument in task.args:
                if hybrid_skips_lookup(task, argument):
                    self._keep((self._graph.node[argument.tensor.owner_task_id], node))

    def _keep_pins(self) -> None:
        """Each use that would lose its protection keeps the oldest pin that follows it."""
        graph = self._graph
        every_pin = ((pinned, node) for node, pins in graph.pins.items() for pinned in pins)
        doubtful = {dep for dep in every_pin if dep not in self._kept and self._only_pins(dep)}
        if not doubtful:
            return
        sure = {n: tuple(p for p in ps if (p, n) not in doubtful) for n, ps in graph.pins.items()}
        pins = Pins(graph, graph.preds, sure)
        exposed = [use for use in self._study.safe_uses if not pins.protect(use.node, use.creator)]
        offered: _Holders = {}
        held: _Holders = {}
        for dep in sorted(doubtful, key=lambda dep: (dep[0], -dep[1])) if exposed else ():
            self._spread(dep, offered)
        for use in sorted(exposed, key=lambda use: (use.creator.order, -use.node)):
            key = use.creator.id.ring, use.node
            if key not in held or held[key][0] > graph.node[use.creator.id]:
                for dep in doubtful.intersection(self._keep(offered[key])):
                    self._spread(dep, held)

    def _spread(self, pin: Pair, holders: _Holders) -> None:
        pinned, stack = pin[0], [pin[1]]
        ring = self._study.task(pinned).id.ring
        while stack:
            key = ring, (node := stack.pop())
            if node > pinned and (key not in holders or holders[key][0] > pinned):
                holders[key] = pin
                stack += self._graph.preds[node]

    def _advice(self, deps: list[Pair], ordering: Ordering) -> Advice:
        graph, (first, second) = self._graph, deps[0]
        earlier, later = self._study.task(first), graph.call(second)
        between = max(
            (p for p in graph.preds[second] if ordering.is_before(first, p)), default=None
        )
        if between is None:
            cause, why = "discovered", f"the runtime makes {later.name} wait for it anyway"
        else:
            through = graph.calls[between] or "other tasks"
            cause, why = "implied", f"{later.name} already follows it, through {through}"
        return Advice(
            kind="redundant_dep",
            summary=f"{later} need not name {earlier}",
            tensor="",
            first=Side.of_call(earlier, "named", ""),
            second=Side.of_call(later, "by", ""),
            count=len(deps),
            cause=cause,
            why=f"{why}, and no output's life depends on it",
            fix=spelling.remove_dep(earlier, later),
            saves_entries=sum(map(self.is_only_reason, deps)),
            edits=[edit(graph.call(b), "remove_dep", dep=graph.call(a).name) for a, b in deps],
        )


_MOST_PATTERNS = 200  # of presence at one line, past which all its groups go together


def deps_by_source(study: Study) -> list[list[Pair]]:
    """Every explicit dependency, in lists that must stay or go as a whole."""
    graph, passes = study.graph, dict[Hashable, list[list[Pair]]]()
    for node, call in graph.steps():
        if deps := call.deps + (call.wait_deps if isinstance(call, Task) else ()):
            # By its site alone: a helper's own add_dep serves every caller and every kernel.
            passes.setdefault(call.site or node, []).append([(graph.node[d], node) for d in deps])
    return [together for each in passes.values() for together in _split(study, each)]


def _split(study: Study, passes: list[list[Pair]]) -> Iterator[list[Pair]]:
    groups: dict[Hashable, list[Pair]] = {}
    patterns: dict[tuple[Hashable, ...], None] = {}
    for deps in passes:
        lines = tuple(study.line(first) for first, _ in deps)
        patterns[lines] = None
        for line, dep in zip(lines, deps, strict=True):
            groups.setdefault(line, []).append(dep)
    mixed = set(groups) if len(patterns) > _MOST_PATTERNS else _interchanged(list(patterns))
    if mixed:
        yield list(dict.fromkeys(d for line in groups if line in mixed for d in groups[line]))
    yield from (list(dict.fromkeys(deps)) for line, deps in groups.items() if line not in mixed)


def _interchanged(patterns: list[tuple[Hashable, ...]]) -> set[Hashable]:
    """The lines that one pass names where another pass names some other."""
    found = set[Hashable]()
    for one, other in itertools.combinations(patterns, 2):
        if len(one) == len(other):
            found.update(*((a, b) for a, b in zip(one, other, strict=True) if a != b))
        elif (lost := set(one) - set(other)) and (gained := set(other) - set(one)):
            found |= lost | gained
    return found
