"""Tries all remedies at once, and finds the explicit dependencies that must come with each change.

An edge that is needless itself may carry an order that other calls need. Such a pair is charged to
every change on a path that used to order it, so each change is safe with or without the others.
"""

import itertools
from collections.abc import Iterable, Iterator

import attrs
from msgspec import structs

from tmr_runtime.advice.needs import needs_by_rules
from tmr_runtime.advice.redundant import RedundantDeps
from tmr_runtime.advice.remedies import UNTRACKED, Change, Remedies, Remedy
from tmr_runtime.advice.study import Pair, Study, changed, preds_of
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import INPUT, Accessor, Argument, Call, Task
from tmr_runtime.calls.scopes import may_depend
from tmr_runtime.checks.happens_before.graph import Graph, Preds
from tmr_runtime.checks.happens_before.ordering import Ordering
from tmr_runtime.checks.pins import Pins
from tmr_runtime.checks.roots.edges import path_back

_MOST_NEW_LINES = 3  # of dependencies for one change; with more it is not worth making


class Freeing:
    """``freed`` are the remedies that work. ``costs`` gives each change's new dependencies."""

    def __init__(self, study: Study, remedies: Remedies, redundant: RedundantDeps) -> None:
        self._study, self._remedies, self._redundant = study, remedies, redundant
        self._dropped = set(redundant.deps)
        self.freed: list[Remedy] = list(remedies)
        self.costs: dict[Change, dict[Pair, None]] = {}
        self.needs: dict[bool, Preds] = {}
        # Leaving a change out brings edges back, which may order another's pair after all.
        tried: set[Change] = set()
        while (changes := self._changes()) != tried:
            if not self.needs or remedies.has_extents:
                self.needs = needs_by_rules(study, remedies.checked_after(changes))
                self._keep_those_unordered_by(self.needs[False], None)
            if changes == self._changes():
                self._try(tried := changes)

    def _changes(self) -> set[Change]:
        return {change for remedy in self.freed for change in remedy.changes}

    def edited(self, node: int, change: Change) -> Argument | None:
        """An argument as the change leaves it, if it does anything to it in this pass."""
        task = self._study.task(node)
        if change.argument >= len(task.args) or task.op != "task":
            return None
        old = task.args[change.argument]
        return new if (new := self._edited(old, node, change)) != old else None

    def _edited(self, argument: Argument, node: int, change: Change) -> Argument:
        if argument.kind in UNTRACKED:
            return argument
        if change.action == "add_input":
            return structs.replace(argument, kind=INPUT)
        tensor = attrs.evolve(argument.tensor, manual_dep=True)
        if change.action == "view":
            view = self._remedies.view(node, change.argument)
            tensor = attrs.evolve(argument.tensor, region=view)
        return structs.replace(argument, tensor=tensor)

    def _try(self, changes: set[Change]) -> None:
        self._changes_at: dict[int, list[Change]] = {}
        self.costs = {change: {} for change in changes}
        for change in changes:
            for node in self._remedies.passes[change.line]:
                if self.edited(node, change):
                    self._changes_at.setdefault(node, []).append(change)
        graph, nodes = self._study.rewritten(list(self._calls()))
        for for_device in self.needs:
            self._charge_lost_order(preds_of(graph, for_device), nodes, for_device)
        self._charge_lost_pins(graph, nodes)
        refused = {change for change in changes if not self._is_affordable(change)}
        self.freed = [remedy for remedy in self.freed if refused.isdisjoint(remedy.changes)]
        preds = list(graph.preds)
        for first, second in {pair for c in changes - refused for pair in self.costs[c]}:
            preds[nodes[second]] += (nodes[first],)
        self._keep_those_unordered_by(preds, nodes)

    def _keep_those_unordered_by(self, preds: Preds, nodes: dict[int, int] | None) -> None:
        ordering, place = Ordering(preds), nodes.__getitem__ if nodes else int
        self.freed = [r for r in self.freed if not ordering.is_before(*map(place, r.pair))]

    def _calls(self) -> Iterator[Call]:
        """The program with every change made, and no redundant dependency."""
        graph, namers = self._study.graph, {node for _, node in self._dropped}
        for node, call in enumerate(graph.calls):
            if isinstance(call, Task) and node in self._changes_at:
                args = list(call.args)
                for change in self._changes_at[node]:
                    args[change.argument] = self._edited(args[change.argument], node, change)
                call = structs.replace(call, args=tuple(args))
            if isinstance(call, Task | Accessor) and node in namers:
                call = changed(call, deps=self._left(call.deps, node))
            if isinstance(call, Task) and call.wait_deps:
                call = changed(call, wait_deps=self._left(call.wait_deps, node))
            if call is not None:
                yield call

    def _left(self, deps: tuple[TaskId, ...], node: int) -> tuple[TaskId, ...]:
        return tuple(d for d in deps if (self._study.graph.node[d], node) not in self._dropped)

    def _charge_lost_order(self, preds: Preds, nodes: dict[int, int], for_device: bool) -> None:
        graph, now = self._study.graph, Ordering(preds)
        gone = set(filter(self._redundant.is_only_reason, self._dropped))
        old = list(preds_of(graph, for_device))
        for node in {node for _, node in gone}:
            old[node] = tuple(pred for pred in old[node] if (pred, node) not in gone)
        before = Ordering(old)
        for second, firsts in enumerate(self.needs[for_device]):
            for first in (node for node in firsts if isinstance(graph.calls[node], Task)):
                if not now.is_before(nodes[first], nodes[second]):
                    edges = path_back(old, before, first, second)
                    path = [second, *(pred for _, pred in edges)]
                    for change in self._changes_along(path) or self.costs:
                        self.costs[change][first, second] = None

    def _changes_along(self, path: Iterable[int]) -> set[Change]:
        """Those of an argument whose buffer the next or the last call on the path names too."""
        graph, found = self._study.graph, set()
        for ends in itertools.pairwise(node for node in path if graph.calls[node]):
            for node, other in ends, ends[::-1]:
                call = graph.call(other)
                tensors = [a.tensor for a in call.args] if isinstance(call, Task) else [call.tensor]
                buffers = {tensor.buffer.twin or tensor.buffer for tensor in tensors}
                for change in self._changes_at.get(node, ()):
                    buffer = self._study.task(node).args[change.argument].tensor.buffer
                    if (buffer.twin or buffer) in buffers:
                        found.add(change)
        return found

    def _charge_lost_pins(self, graph: Graph, nodes: dict[int, int]) -> None:
        """A pin protects only the tasks that come before it. This is rare, so all changes pay."""
        pins = Pins(graph, graph.preds, graph.pins)
        for use in self._study.safe_uses:
            if not pins.protect(nodes[use.node], use.creator):
                for pairs in self.costs.values():
                    pairs[self._study.graph.node[use.creator.id], use.node] = None

    def _is_affordable(self, change: Change) -> bool:
        study, pairs = self._study, self.costs[change]
        for first, second in pairs:
            call = study.graph.call(second)
            if isinstance(call, Accessor) or not may_depend(
                call, study.task(first).id, study.config
            ):
                return False
        return len({study.line(second) for _, second in pairs}) <= _MOST_NEW_LINES
