"""What all kinds of advice ask of a run, each worked out once.

A program *needs* the fewest edges that imply all its ordered conflicts. Any graph that orders those
pairs is free of new races, however else it differs from the run's own.
"""

import functools
from collections.abc import Hashable, Iterator, Mapping

import attrs
from msgspec import structs

from tmr_runtime.calls.call import Accessor, Call, Task
from tmr_runtime.findings.finding import line_of
from tmr_runtime.fixes.missing_edges import latest
from tmr_runtime.order.ancestors import Ordering, Pages, Preds, add_node, as_pages
from tmr_runtime.order.graph import Graph
from tmr_runtime.order.reuse import OutputUse, Pins
from tmr_runtime.record.accesses import WRITE, Access, Mode, declared_accesses
from tmr_runtime.record.recording import Recording
from tmr_runtime.regions.lookup.index import RegionIndex
from tmr_runtime.regions.region import covers, overlaps

Pair = tuple[int, int]  # an earlier node and a later one


class Study:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.config = recording, recording.config
        self.graph = Graph(recording, keep_links=True)
        # The values of ``for_device`` to try: what is safe on today's device must stay so.
        self.rule_sets = [True, False] if self.config.track_readers else [False]

    @functools.cached_property
    def accesses(self) -> dict[int, list[Access]]:
        """By node. A task that its predicate skipped may run on other data, so it counts too."""
        found = {node: self.recording.accesses(call) for node, call in self.graph.steps()}
        for node, task in self.tasks():
            if task.op == "task" and not self.recording.ran(task):
                found[node] += [access.in_base() for access in declared_accesses(task)]
        return found

    @functools.cached_property
    def safe_uses(self) -> list[OutputUse]:
        """Each task's uses of outputs that surely outlive it. Advice must keep them so."""
        graph, uses = self.graph, []
        pins = Pins(graph, graph.preds, graph.pins)
        for node, task in self.tasks() if self.config.variant.reclaims else ():
            for owner, access in {a.buffer.owner: a for a in self.accesses[node]}.items():
                creator = graph.task(owner) if owner else None
                if creator and creator.scope.encloses(task.scope) and pins.protect(node, creator):
                    uses.append(OutputUse(node, access, creator))
        return uses

    def tasks(self) -> Iterator[tuple[int, Task]]:
        return ((n, call) for n, call in enumerate(self.graph.calls) if isinstance(call, Task))

    def task(self, node: int) -> Task:
        task = self.graph.calls[node]
        assert isinstance(task, Task)
        return task

    def line(self, node: int) -> Hashable:
        """The same for the calls that one edit changes. A call with no site is its own line."""
        call = self.graph.call(node)
        return line_of(call) if call.site else node

    def rewritten(self, calls: list[Call]) -> tuple[Graph, dict[int, int]]:
        """The graph of edited calls, and its node for each task and accessor of this one."""
        graph = Graph(attrs.evolve(self.recording, calls=calls))
        steps = zip(self.graph.steps(), graph.steps(), strict=True)
        return graph, {old: new for (old, _), (new, _) in steps}


def preds_of(graph: Graph, for_device: bool) -> Preds:
    return graph.untracked_preds if for_device else graph.preds


def changed(call: Task | Accessor, **fields: object) -> Task | Accessor:
    if isinstance(call, Task):
        return structs.replace(call, **fields)
    return attrs.evolve(call, **fields)  # type: ignore[arg-type]


_History = dict[object, dict[Mode, RegionIndex[Pages]]]


def needs_by_rules(study: Study, accesses: Mapping[int, list[Access]]) -> dict[bool, Preds]:
    """For each of the study's rule sets. Pairs that race under it are left out."""
    graph = study.graph
    needs = device_needs = _needed_preds(graph, graph.preds, accesses)
    if graph.untracked_preds != graph.preds:
        device_needs = _needed_preds(graph, graph.untracked_preds, accesses)
    return {for_device: device_needs if for_device else needs for for_device in study.rule_sets}


def _needed_preds(graph: Graph, preds: Preds, accesses: Mapping[int, list[Access]]) -> Preds:
    needs: Preds = [()] * len(preds)
    given, needed = Ordering(preds), Ordering(needs)
    history: _History = {}
    gate = None  # the last accessor that must wait: all later calls follow it for free
    for node, call in graph.steps():
        places = dict.fromkeys((*access.place(), access.mode) for access in accesses[node])
        rivals = as_pages([] if gate is None else [gate])
        for storage, region, mode in places:
            indices = history.get(storage, {})
            for index in (indices[m] for m in indices if mode is WRITE or m is not mode):
                for other, pages in index.near(region):
                    if overlaps(region, other):
                        _meet(given, node, pages, rivals, mode is WRITE and covers(region, other))
                        if not pages:
                            index.remove(other)
        needs[node] = tuple(latest(needed, rivals))
        if isinstance(call, Task):
            for storage, region, mode in places:
                index = history.setdefault(storage, {}).setdefault(mode, RegionIndex())
                add_node(index.values.get(region) or index.add(region, {}), node)
        elif needs[node] not in ((), (gate,)):
            gate = node
    return needs


def _meet(given: Ordering, node: int, pages: Pages, rivals: Pages, shields: bool) -> None:
    """Add those of ``pages`` that precede ``node``. If it ``shields`` them, they are forgotten."""
    for page, members in list(pages.items()):
        racing = given.unordered(node, page, members)
        rivals[page] = rivals.get(page, 0) | members ^ racing
        if shields and racing:
            pages[page] = racing
        elif shields:
            del pages[page]
