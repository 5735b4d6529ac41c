"""How much shorter the longest chain of kernels would be without some of its edges."""

import itertools
from collections.abc import Collection

from tmr_runtime.advice.study import Pair, Study
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.happens_before.graph import Preds
from tmr_runtime.dispatch import costs
from tmr_runtime.record.recording import Recording

_MOST_STEPS = 3_000_000  # after which a saving is bounded by its own edges, and not worked out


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
