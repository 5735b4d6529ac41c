"""What all kinds of advice ask of a run, each worked out once."""

import functools
from collections.abc import Hashable, Iterator

import attrs
from msgspec import structs

from tmr_runtime.calls.call import Accessor, Call, Task
from tmr_runtime.checks.happens_before.graph import Graph, Preds
from tmr_runtime.checks.pins import Pins, Use
from tmr_runtime.findings.finding import line_of
from tmr_runtime.record.accesses import Access, declared_accesses
from tmr_runtime.record.recording import Recording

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
    def safe_uses(self) -> list[Use]:
        """Each task's uses of outputs that surely outlive it. Advice must keep them so."""
        graph, uses = self.graph, []
        pins = Pins(graph, graph.preds, graph.pins)
        for node, task in self.tasks() if self.config.variant.reclaims else ():
            for owner, access in {a.buffer.owner: a for a in self.accesses[node]}.items():
                creator = graph.task(owner) if owner else None
                if creator and creator.scope.encloses(task.scope) and pins.protect(node, creator):
                    uses.append(Use(node, access, creator))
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
