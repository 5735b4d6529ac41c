"""Words the remedies that work, as ``needless_edge`` and ``needless_inout``."""

from collections.abc import Iterator
from typing import Any

import attrs

from tmr_runtime.advice.advice import Advice, Edit, edit
from tmr_runtime.advice.critical_path import CriticalPath
from tmr_runtime.advice.freeing import Freeing
from tmr_runtime.advice.redundant import RedundantDeps
from tmr_runtime.advice.remedies import Change, Remedies, Remedy
from tmr_runtime.advice.study import Pair, Study
from tmr_runtime.base.wording import at_stack
from tmr_runtime.findings import spelling
from tmr_runtime.findings.finding import Side
from tmr_runtime.record.accesses import READ
from tmr_runtime.record.extents import Extents

_SEEN_WRITES = (
    "; this rests only on the writes that were seen, since a NumPy kernel's reads cannot be, "
    "and on its giving the same results with other bytes around them"
)


class Needless:
    def __init__(self, study: Study, extents: Extents, redundant: RedundantDeps) -> None:
        self._study, self._remedies = study, Remedies(study, extents)
        self._freeing = Freeing(study, self._remedies, redundant)

    def advice(self) -> Iterator[Advice]:
        by_retag: dict[Change, list[Remedy]] = {}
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

    def _inout(self, change: Change, group: list[Remedy], path: CriticalPath) -> Advice:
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
        self, group: list[Remedy], changes: list[Change], why: str, path: CriticalPath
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
            "why": why + _SEEN_WRITES * is_seen,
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

    def _step(self, change: Change, example: Remedy) -> str:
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
        each = ", and in each pass its own part" * (len(passes) > 1)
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

    def _edits(self, change: Change) -> Iterator[Edit]:
        for node in self._remedies.passes[change.line]:
            if argument := self._freeing.edited(node, change):
                offset, shape, strides, _ = argument.tensor.region
                view = {"offset": offset, "shape": list(shape), "strides": list(strides)}
                details = view if change.action == "view" else {}
                yield edit(
                    self._study.task(node), change.action, argument=change.argument, **details
                )
