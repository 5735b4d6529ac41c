"""Finds edges between tasks that do not conflict, and the changes that would safely remove them.

An edge that is needless itself may carry an order that other calls need. Such a pair is charged to
every change on a path that used to order it, so each change is safe with or without the others.
"""

import itertools
import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

import attrs
from msgspec import structs

from tmr_runtime.advice.redundant import RedundantDeps
from tmr_runtime.advice.study import Pair, Study, changed, needs_by_rules, preds_of
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import INPUT, Accessor, Argument, Call, Kind, Task
from tmr_runtime.calls.scopes import may_depend
from tmr_runtime.edges.dependencies import Edge, Entry, Reason
from tmr_runtime.fixes.missing_edges import path_back
from tmr_runtime.order.ancestors import Ordering, Preds
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import Pins
from tmr_runtime.record.accesses import READ, Access
from tmr_runtime.record.recording import Extents
from tmr_runtime.regions.elements import enclosing_box
from tmr_runtime.regions.region import Region, Relation, overlaps, relate_as_device, relate_exactly
from tmr_runtime.tensors.tensor import Tensor

UNTRACKED = Kind.OUTPUT, Kind.NO_DEP  # these leave no TensorMap entry


class ArgumentEdit(NamedTuple):
    """An edit of one argument, in every pass of its line."""

    action: Literal["add_input", "view", "manual_dep"]
    line: Hashable
    argument: int


class Remedy(NamedTuple):
    pair: Pair
    arguments: tuple[int, int]  # through which the two meet; the first such, if there are several
    changes: tuple[ArgumentEdit, ...]


class Remedies:
    """``extents`` stand in for the declared views of NumPy kernels."""

    def __init__(self, study: Study, extents: Extents) -> None:
        self._study, self._extents, self.has_extents = study, extents, bool(extents)
        self.accesses: Mapping[int, list[Access]] = study.accesses | {
            node: [self._as_seen(task, access) for access in study.accesses[node]]
            for node, task in study.tasks()
            if task.id in extents
        }
        self.passes: dict[Hashable, list[int]] = {}
        for node, _ in study.tasks():
            self.passes.setdefault(study.line(node), []).append(node)
        self._only_read: dict[ArgumentEdit, bool] = {}
        self._views: dict[tuple[int, int], Region] = {}

    def __iter__(self) -> Iterator[Remedy]:
        graph = self._study.graph
        for node, task in self._study.tasks():
            for edge in graph.links[node] if self._has_kernels(task) else ():
                if isinstance(edge, Edge) and all(reason.entry for reason in edge.reasons):
                    for pred in _stand_ins(graph, graph.node[edge.pred]):
                        if remedy := self._remedy((pred, node), edge.reasons):
                            yield remedy
                            break

    def view(self, node: int, argument: int) -> Region:
        """The smallest box of an argument's view that holds all that its task touches there."""
        if (node, argument) not in self._views:
            task = self._study.task(node)
            tensor = task.args[argument].tensor
            near = (a for a in self.accesses[node] if a.buffer is tensor.buffer)
            touched = [access.region for access in near if access.argument == argument]
            self._views[node, argument] = enclosing_box(tensor.region, touched)
        return self._views[node, argument]

    def checked_after(self, changes: set[ArgumentEdit]) -> Mapping[int, list[Access]]:
        """What a check will go by. It knows an extent only where a view or a tag says as much."""
        study, told = self._study, {c[1:] for c in changes if c.action != "manual_dep"}
        return study.accesses | {
            node: [
                seen if (study.line(node), seen.argument) in told else declared
                for seen, declared in zip(self.accesses[node], study.accesses[node], strict=True)
            ]
            for node, task in study.tasks()
            if task.id in self._extents
        }

    def rests_on_seen_writes(self, node: int, argument: int) -> bool:
        return argument in self._extents.get(self._study.task(node).id, ())

    def _as_seen(self, task: Task, access: Access) -> Access:
        extents = self._extents[task.id]
        if access.argument not in extents:
            return access
        written = extents[access.argument]
        return access.but(region=written) if written else access.but(mode=READ)

    def _has_kernels(self, task: Task) -> bool:
        """A dummy's arguments are there for their edges, and a graph's boundary has its own."""
        return self._study.recording.ran(task) and not task.scope.graph

    def _remedy(self, pair: Pair, reasons: tuple[Reason, ...]) -> Remedy | None:
        first = self._study.task(pair[0])
        if not self._has_kernels(first) or self._meet(pair):
            return None
        meetings, changes = [], []
        for reason in reasons:
            assert reason.entry
            assert reason.argument is not None
            for number, argument in enumerate(first.args):
                is_tracked = argument.kind not in UNTRACKED and not argument.tensor.manual_dep
                if is_tracked and _stands_for(reason.entry, first, argument.tensor):
                    meetings.append((number, reason.argument))
                    if (parting := self._parting(pair, meetings[-1])) is None:
                        return None
                    changes += parting
        return Remedy(pair, meetings[0], tuple(dict.fromkeys(changes))) if changes else None

    def _meet(self, pair: Pair) -> bool:
        """Whether either writes what the other touches. Two atomic updates count."""
        earlier, later = ([(a.place(), a.mode) for a in self.accesses[node]] for node in pair)
        by_storage: dict[object, dict[tuple[Region, bool], None]] = {}
        for (storage, region), mode in earlier:
            by_storage.setdefault(storage, {})[region, mode is READ] = None
        return any(
            not (is_read and mode is READ) and overlaps(region, other)
            for (storage, region), mode in dict.fromkeys(later)
            for other, is_read in by_storage.get(storage, ())
        )

    def _parting(self, pair: Pair, numbers: tuple[int, int]) -> list[ArgumentEdit] | None:
        """The plainest changes after which these two arguments give no edge."""
        study, ends = self._study, list(zip(pair, numbers, strict=True))
        arguments = [study.task(node).args[number] for node, number in ends]
        retags = [
            ArgumentEdit("add_input", study.line(node), number)
            for (node, number), argument in zip(ends, arguments, strict=True)
            if argument.kind is not INPUT
        ]
        if all(map(self._is_only_read, retags)):
            return retags
        older, newer = views = [self.view(*end) for end in ends]
        relate = relate_exactly if study.config.overlap == "exact" else relate_as_device
        buffer = arguments[1].tensor.buffer
        if arguments[0].tensor.buffer is not buffer:
            return None
        if relate(newer, older, buffer.capacity) is Relation.DISJOINT:
            return [
                ArgumentEdit("view", study.line(node), number)
                for (node, number), argument, view in zip(ends, arguments, views, strict=True)
                if view != argument.tensor.region
            ]
        touched = [[a.region for a in self.accesses[n] if a.argument == i] for n, i in ends]
        if any(overlaps(one, other) for one in touched[0] for other in touched[1]):
            return None  # both only read here, but another pass writes
        return [ArgumentEdit("manual_dep", study.line(pair[1]), numbers[1])]

    def _is_only_read(self, change: ArgumentEdit) -> bool:
        if change not in self._only_read:
            passes = self.passes[change.line]
            self._only_read[change] = all(self._only_reads(n, change.argument) for n in passes)
        return self._only_read[change]

    def _only_reads(self, node: int, number: int) -> bool:
        task, accesses = self._study.task(node), self.accesses[node]
        kind = task.args[number].kind if task.op == "task" and number < len(task.args) else None
        modes = {access.mode for access in accesses if access.argument == number}
        return kind in (INPUT, Kind.INOUT) and modes <= {READ}


def _stand_ins(graph: Graph, node: int) -> Iterator[int]:
    """The node of a task. Of a join, its last task and its first stand for them all."""
    for end in (-1,) if graph.calls[node] else (-1, 0):
        member = node
        while graph.calls[member] is None:
            member = graph.preds[member][end]
        yield member


def _stands_for(entry: Entry, task: Task, view: Tensor) -> bool:
    """The entry of a join may have any region that overlaps those of its tasks."""
    is_met = operator.eq if entry.task == task.id else overlaps
    return view.buffer is entry.tensor.buffer and is_met(view.region, entry.tensor.region)


_MOST_NEW_LINES = 3  # of dependencies for one change; with more it is not worth making


class Freeing:
    """``freed`` are the remedies that work. ``costs`` gives each change's new dependencies."""

    def __init__(self, study: Study, remedies: Remedies, redundant: RedundantDeps) -> None:
        self._study, self._remedies, self._redundant = study, remedies, redundant
        self._dropped = set(redundant.deps)
        self.freed: list[Remedy] = list(remedies)
        self.costs: dict[ArgumentEdit, dict[Pair, None]] = {}
        self.needs: dict[bool, Preds] = {}
        # Leaving a change out brings edges back, which may order another's pair after all.
        tried: set[ArgumentEdit] = set()
        while (changes := self._changes()) != tried:
            if not self.needs or remedies.has_extents:
                self.needs = needs_by_rules(study, remedies.checked_after(changes))
                self._keep_those_unordered_by(self.needs[False], None)
            if changes == self._changes():
                self._try(tried := changes)

    def _changes(self) -> set[ArgumentEdit]:
        return {change for remedy in self.freed for change in remedy.changes}

    def edited(self, node: int, change: ArgumentEdit) -> Argument | None:
        """An argument as the change leaves it, if it does anything to it in this pass."""
        task = self._study.task(node)
        if change.argument >= len(task.args) or task.op != "task":
            return None
        old = task.args[change.argument]
        return new if (new := self._edited(old, node, change)) != old else None

    def _edited(self, argument: Argument, node: int, change: ArgumentEdit) -> Argument:
        if argument.kind in UNTRACKED:
            return argument
        if change.action == "add_input":
            return structs.replace(argument, kind=INPUT)
        tensor = attrs.evolve(argument.tensor, manual_dep=True)
        if change.action == "view":
            view = self._remedies.view(node, change.argument)
            tensor = attrs.evolve(argument.tensor, region=view)
        return structs.replace(argument, tensor=tensor)

    def _try(self, changes: set[ArgumentEdit]) -> None:
        self._changes_at: dict[int, list[ArgumentEdit]] = {}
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

    def _changes_along(self, path: Iterable[int]) -> set[ArgumentEdit]:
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

    def _is_affordable(self, change: ArgumentEdit) -> bool:
        study, pairs = self._study, self.costs[change]
        for first, second in pairs:
            call = study.graph.call(second)
            if isinstance(call, Accessor) or not may_depend(
                call, study.task(first).id, study.config
            ):
                return False
        return len({study.line(second) for _, second in pairs}) <= _MOST_NEW_LINES
