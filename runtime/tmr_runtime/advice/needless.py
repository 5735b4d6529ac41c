"""Words the remedies that work, as ``needless_edge`` and ``needless_inout``."""

import itertools
from collections.abc import Collection, Iterator
from typing import Any

import attrs

from tmr_runtime.advice.advice import Advice, Edit, edit
from tmr_runtime.advice.redundant import RedundantDeps
from tmr_runtime.advice.remedies import ArgumentEdit, Freeing, Remedies, Remedy
from tmr_runtime.advice.study import Pair, Study
from tmr_runtime.base.wording import at_stack
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.findings.finding import Side
from tmr_runtime.fixes import spelling
from tmr_runtime.order.ancestors import Preds
from tmr_runtime.record.accesses import READ
from tmr_runtime.record.recording import Extents, Recording

_SEEN_WRITES = (
    "; this rests only on the writes that were seen, since a NumPy kernel's reads cannot be, "
    "and on its giving the same results with other bytes around them"
)


class CriticalPath:
    """Of the graph as if nothing retired. The ``needs`` stay, whatever else goes."""

    def __init__(self, study: Study, needs: Preds) -> None:
        self._graph, self._needs = study.graph, needs
        self._times = [0] * len(needs)
        for node, task in study.tasks():
            self._times[node] = _duration(task, study.recording)
        self._finishes = self._finish_times(())
        self._steps_left = _MOST_STEPS
        path = [max(range(len(needs)), key=self._finishes.__getitem__)]
        while preds := self._graph.preds[path[-1]]:
            path.append(max(preds, key=self._finishes.__getitem__))
        self._next = {first: second for second, first in itertools.pairwise(path)}

    def saved_without(self, pairs: Collection[Pair]) -> int:
        """A pair's edge may come from a join of its first task with others."""
        edges = {(self._pred_towards(*pair), pair[1]) for pair in pairs}
        on_path = [second for first, second in edges if self._next.get(first) == second]
        if not on_path:
            return 0
        self._steps_left -= len(self._times)
        if self._steps_left < 0:
            return sum(self._times[node] for node in on_path)
        return max(self._finishes) - max(self._finish_times(edges))

    def _pred_towards(self, first: int, second: int) -> int:
        preds = self._graph.preds[second]
        joins = (pred for pred in preds if pred > first and self._graph.calls[pred] is None)
        return first if first in preds else min(joins, default=first)

    def _finish_times(self, without: Collection[Pair]) -> list[int]:
        finishes, cut = list[int](), {second for _, second in without}
        for node, preds in enumerate(self._graph.preds):
            if node in cut:
                preds = tuple(pred for pred in preds if (pred, node) not in without)
            start = max(map(finishes.__getitem__, preds + self._needs[node]), default=0)
            finishes.append(start + self._times[node])
        return finishes


def _duration(task: Task, recording: Recording) -> int:
    seen = recording.observations.get(task.id, {})
    units = range(task.units if recording.ran(task) else 0)
    times = (costs.duration(task, u, seen[u].bytes_touched if u in seen else None) for u in units)
    return max(times, default=0)


class Needless:
    def __init__(self, study: Study, extents: Extents, redundant: RedundantDeps) -> None:
        self._study, self._remedies = study, Remedies(study, extents)
        self._freeing = Freeing(study, self._remedies, redundant)

    def advice(self) -> Iterator[Advice]:
        by_retag: dict[ArgumentEdit, list[Remedy]] = {}
        by_lines: dict[object, list[Remedy]] = {}
        for remedy in self._freeing.freed:
            if all(change.action == "add_input" for change in remedy.changes):
                for change in remedy.changes:
                    by_retag.setdefault(change, []).append(remedy)
            else:
                by_lines.setdefault(tuple(map(self._study.line, remedy.pair)), []).append(remedy)
        if self._freeing.freed:
            path = CriticalPath(self._study, self._freeing.needs[False])
            yield from (self._inout(change, group, path) for change, group in by_retag.items())
            yield from (self._edge(group, path) for group in by_lines.values())

    def _edge(self, group: list[Remedy], path: CriticalPath) -> Advice:
        example = group[0]
        ends = list(zip(example.pair, example.arguments, strict=True))
        first, second = (self._side(*end) for end in ends)
        earlier, later = map(self._study.task, example.pair)
        named = earlier.args[ends[0][1]].tensor, later.args[ends[1][1]].tensor
        why = f"the TensorMap finds that the views {named[0]} and {named[1]} overlap"
        changes = list(dict.fromkeys(change for remedy in group for change in remedy.changes))
        return Advice(
            kind="needless_edge",
            summary=f"{later} waits for {earlier}, but they touch different bytes",
            tensor=named[1].buffer.name,
            first=first,
            second=second,
            count=len(group),
            **self._common(group, changes, why, path),
        )

    def _inout(self, change: ArgumentEdit, group: list[Remedy], path: CriticalPath) -> Advice:
        ends = list(zip(group[0].pair, group[0].arguments, strict=True))
        other, own = ends if self._study.line(ends[1][0]) == change.line else ends[::-1]
        task = self._study.task(own[0])
        name = task.args[change.argument].tensor.buffer.name
        why = f"so it and {self._study.task(other[0])}, which only reads {name} too, run in turn"
        return Advice(
            kind="needless_inout",
            summary=f"{task} takes {name} as INOUT, but only reads it",
            tensor=name,
            first=self._side(*other),
            second=self._side(own[0], change.argument),
            count=len(self._remedies.passes[change.line]),
            **self._common(group, [change], f"an INOUT counts as a write, {why}", path),
        )

    def _common(
        self, group: list[Remedy], changes: list[ArgumentEdit], why: str, path: CriticalPath
    ) -> dict[str, Any]:
        study, example = self._study, group[0]
        ends = list(zip(example.pair, example.arguments, strict=True))
        is_seen = any(
            self._remedies.rests_on_seen_writes(*end)
            for remedy in group
            for end in zip(remedy.pair, remedy.arguments, strict=True)
        )
        is_observed = any(study.recording.is_observed(study.task(node)) for node, _ in ends)
        pairs = {remedy.pair for remedy in group}
        costs = sorted({pair for change in changes for pair in self._freeing.costs[change]})
        steps = [self._step(change, example) for change in changes]
        edits = [each for change in changes for each in self._edits(change)]
        edits += [edit(study.task(b), "add_dep", dep=study.task(a).name) for a, b in costs]
        return {
            "cause": "seen_writes" if is_seen else "observed" if is_observed else "declared",
            "basis": "observed" if is_seen or is_observed else "declared",
            "why": why + (_SEEN_WRITES if is_seen else ""),
            "fix": "; ".join(steps + self._new_deps(costs)),
            "saves_time": path.saved_without(pairs),
            "saves_entries": max(0, len(pairs) - len(costs)),
            "edits": edits,
        }

    def _side(self, node: int, number: int) -> Side:
        task = self._study.task(node)
        accesses = [a for a in self._remedies.accesses[node] if a.argument == number]
        action = "read" if all(access.mode is READ for access in accesses) else "write"
        buffer = task.args[number].tensor.buffer
        what = accesses[0].what if len(accesses) == 1 else f"none of {buffer.name}"
        if len(accesses) > 1:
            what = f"within {buffer.describe(self._remedies.view(node, number))}"
        return attrs.evolve(Side.of_call(task, action, what), argument=number)

    def _step(self, change: ArgumentEdit, example: Remedy) -> str:
        passes = self._remedies.passes[change.line]
        own = [node for node in example.pair if self._study.line(node) == change.line]
        node = next(n for n in own + passes if self._freeing.edited(n, change))
        task = self._study.task(node)
        tensor, who = task.args[change.argument].tensor, f"{task}{at_stack(task.site)}"
        if change.action == "add_input":
            return f"pass {tensor} to {who} with add_input, not add_inout"
        if change.action == "manual_dep":
            return f"pass {tensor} to {who} as a view marked manual_dep"
        view = tensor.buffer.describe(self._remedies.view(node, change.argument))
        each = ", and in each pass its own part" if len(passes) > 1 else ""
        return f"pass only {view} to {who}{each}, and have the kernel index from the view's start"

    def _new_deps(self, costs: list[Pair]) -> list[str]:
        """For the first call of each line that needs any."""
        study, examples = self._study, dict[object, int]()
        for _, second in sorted(costs, key=lambda pair: pair[1]):
            examples.setdefault(study.line(second), second)
        return [
            spelling.add_dep([study.task(a) for a, b in costs if b == second], study.task(second))
            + ", to keep an order that the old edges gave"
            for second in examples.values()
        ]

    def _edits(self, change: ArgumentEdit) -> Iterator[Edit]:
        for node in self._remedies.passes[change.line]:
            if argument := self._freeing.edited(node, change):
                offset, shape, strides, _ = argument.tensor.region
                view = {"offset": offset, "shape": list(shape), "strides": list(strides)}
                details = view if change.action == "view" else {}
                yield edit(
                    self._study.task(node), change.action, argument=change.argument, **details
                )


_MOST_STEPS = 3_000_000  # after which a saving is bounded by its own edges, and not worked out
