"""How two graphs differ, each as if nothing retired.

Ids depend on scopes, so the runs' tasks are matched in other ways: in order if they have the same
kernels, else by the names that program files give, or else as the nth task of each kernel.
"""

import collections
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import attrs

from tmr_runtime.base.config import Config
from tmr_runtime.calls.call import Call, Task
from tmr_runtime.edges.dependencies import Dependencies

MOST_EDGES = 20_000_000


class IncomparableError(ValueError):
    """The difference between two graphs would mean nothing, or cost too much."""


class EdgeKind(NamedTuple):
    hazard: str  # of its first reason: raw, war or waw from the TensorMap, else its source
    first: str  # these two are kernels
    second: str


@attrs.frozen
class Difference:
    edges: tuple[int, int]  # of each graph
    unmatched: tuple[int, int]  # tasks that only one has
    removed: collections.Counter[EdgeKind]
    added: collections.Counter[EdgeKind]


def difference(runs: Sequence[tuple[Sequence[Call], Config]]) -> Difference:
    """From the first of two runs to the second. Raises ``IncomparableError``."""
    tasks = [[call for call in calls if isinstance(call, Task)] for calls, _ in runs]
    keys = _matching_keys(*tasks)
    shared = len(set(keys[0]) & set(keys[1]))
    if not shared and all(tasks):
        raise IncomparableError("they have no kernel in common, so no task matches another")
    numbers: dict[Hashable, int] = {}
    old, new = ([numbers.setdefault(key, len(numbers)) for key in each] for each in keys)
    before = dict(_preds(tasks[0], old, runs[0][1]))
    total, added, removed = 0, collections.Counter[EdgeKind](), collections.Counter[EdgeKind]()
    counted = sum(map(len, before.values()))
    for task, preds in _preds(tasks[1], new, runs[1][1]):
        total += len(preds)
        added.update(kind for p, kind in preds.items() if before.get(task, {}).pop(p, None) is None)
    removed.update(kind for preds in before.values() for kind in preds.values())
    return Difference((counted, total), (len(old) - shared, len(new) - shared), removed, added)


def _matching_keys(*runs: list[Task]) -> list[Sequence[Hashable]]:
    kernels = [[task.kernel for task in tasks] for tasks in runs]
    if kernels[0] == kernels[1]:
        return [range(len(each)) for each in kernels]
    named = [[(t.kernel, t.label) for t in tasks if t.name != str(t.id)] for tasks in runs]
    if list(map(len, named)) == list(map(len, runs)) and set(named[0]) & set(named[1]):
        return list(named)
    return [list(_numbered(each)) for each in kernels]


def _numbered(kernels: list[str]) -> Iterator[tuple[str, int]]:
    seen = collections.Counter[str]()
    for kernel in kernels:
        seen[kernel] += 1
        yield kernel, seen[kernel]


def _preds(
    tasks: list[Task], numbers: list[int], config: Config
) -> Iterator[tuple[int, dict[int, EdgeKind]]]:
    dependencies, room = Dependencies(config), MOST_EDGES
    known = {task.id: (number, task.kernel) for task, number in zip(tasks, numbers, strict=True)}
    kinds: dict[tuple[str, str, str], EdgeKind] = {}
    for task in tasks:
        (number, kernel), preds = known[task.id], {}
        for edge in dependencies.add(task).edges:
            (pred, earlier), reason = known[edge.pred], edge.reasons[0]
            kind = reason.hazard or reason.source, earlier, kernel
            preds[pred] = kinds.get(kind) or kinds.setdefault(kind, EdgeKind(*kind))
        if (room := room - len(preds)) < 0:
            raise IncomparableError(f"one has over {MOST_EDGES:,} edges; try a smaller case")
        yield number, preds
