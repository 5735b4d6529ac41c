"""Finds edges between tasks that do not conflict, and the changes that would remove them."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Literal, NamedTuple

from tmr_runtime.advice.study import Pair, Study
from tmr_runtime.calls.call import INPUT, Kind, Task
from tmr_runtime.edges.dependencies import Edge, Reason
from tmr_runtime.record.accesses import READ, Access
from tmr_runtime.record.extents import Extents
from tmr_runtime.regions.boxes import enclosing_box
from tmr_runtime.regions.overlap import Relation, overlaps, relate_as_device, relate_exactly
from tmr_runtime.regions.region import Region

UNTRACKED = Kind.OUTPUT, Kind.NO_DEP  # these leave no TensorMap entry


class Change(NamedTuple):
    """An edit of one argument, in every pass of its line."""

    action: Literal["add_input", "view", "manual_dep"]
    line: Hashable
    argument: int


class Remedy(NamedTuple):
    pair: Pair
    arguments: tuple[int, int]  # through which the two meet; the first such, if there are several
    changes: tuple[Change, ...]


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
        self._only_read: dict[Change, bool] = {}
        self._views: dict[tuple[int, int], Region] = {}

    def __iter__(self) -> Iterator[Remedy]:
        graph = self._study.graph
        for node, task in self._study.tasks():
            for edge in graph.links[node] if self._has_kernels(task) else ():
                if isinstance(edge, Edge) and all(reason.entry for reason in edge.reasons):
                    pred = graph.node[edge.pred]
                    while graph.calls[pred] is None:  # one of a join's tasks stands for them all
                        pred = graph.preds[pred][-1]
                    if remedy := self._remedy((pred, node), edge.reasons):
                        yield remedy

    def view(self, node: int, argument: int) -> Region:
        """The smallest box of an argument's view that holds all that its task touches there."""
        if (node, argument) not in self._views:
            task = self._study.task(node)
            tensor = task.args[argument].tensor
            near = (a for a in self.accesses[node] if a.buffer is tensor.buffer)
            touched = [access.region for access in near if access.argument == argument]
            self._views[node, argument] = enclosing_box(tensor.region, touched)
        return self._views[node, argument]

    def checked_after(self, changes: set[Change]) -> Mapping[int, list[Access]]:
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
        return access._replace(region=written) if written else access._replace(mode=READ)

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
            entry = reason.entry.tensor.buffer, reason.entry.tensor.region
            for number, argument in enumerate(first.args):
                is_tracked = argument.kind not in UNTRACKED and not argument.tensor.manual_dep
                if is_tracked and (argument.tensor.buffer, argument.tensor.region) == entry:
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

    def _parting(self, pair: Pair, numbers: tuple[int, int]) -> list[Change] | None:
        """The plainest changes after which these two arguments give no edge."""
        study, ends = self._study, list(zip(pair, numbers, strict=True))
        arguments = [study.task(node).args[number] for node, number in ends]
        retags = [
            Change("add_input", study.line(node), number)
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
                Change("view", study.line(node), number)
                for (node, number), argument, view in zip(ends, arguments, views, strict=True)
                if view != argument.tensor.region
            ]
        touched = [[a.region for a in self.accesses[n] if a.argument == i] for n, i in ends]
        if any(overlaps(one, other) for one in touched[0] for other in touched[1]):
            return None  # both only read here, but another pass writes
        return [Change("manual_dep", study.line(pair[1]), numbers[1])]

    def _is_only_read(self, change: Change) -> bool:
        if change not in self._only_read:
            passes = self.passes[change.line]
            self._only_read[change] = all(self._only_reads(n, change.argument) for n in passes)
        return self._only_read[change]

    def _only_reads(self, node: int, number: int) -> bool:
        task, accesses = self._study.task(node), self.accesses[node]
        kind = task.args[number].kind if task.op == "task" and number < len(task.args) else None
        modes = {access.mode for access in accesses if access.argument == number}
        return kind in (INPUT, Kind.INOUT) and modes <= {READ}
