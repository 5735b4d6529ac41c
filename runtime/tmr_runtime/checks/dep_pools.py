"""Finds dependency pools that suffice here, but not on the device, which frees them late.

The rule is that of ``LateReclaim``, by which pools are sized. Only an unfinished producer
takes an entry, so the worst case is that of the slowest kernels: each task finishes only when the
orchestration can go no further without it.
"""

import collections
from collections.abc import Iterator

from tmr_runtime.base.ids import RINGS
from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.check import Check
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.order.reuse import sure_floors
from tmr_runtime.rings.ring import LateReclaim
from tmr_runtime.rings.sizing import Demand, Floors

Entries = Iterator[tuple[Task, int]]  # how many each task takes


class DepPoolCheck(Check):
    def finish(self) -> None:
        recording, config = self.recording, self.recording.config
        is_real = recording.imported_edges is None and recording.finished
        if not (is_real and config.profile_name == "device" and config.variant.concurrent):
            return
        if sum(count for _, count in self._at_most()) <= min(config.sizes("dep_pool")):
            return
        floors = sure_floors(self.graph)
        # The first is a bound, which spares most programs the work of finding their edges again.
        if self._overflow(self._at_most(), floors) and (
            found := self._overflow(self._with_slowest_kernels(floors), floors)
        ):
            self.groups.add(found)

    def _overflow(self, entries: Entries, floors: list[Floors]) -> Finding | None:
        config = self.recording.config
        pools = [LateReclaim(n, fears_each_alloc=False) for n in config.sizes("task_window")]
        sizes = config.sizes("dep_pool")
        for (task, count), floor in zip(entries, floors, strict=True):
            ring = task.id.ring
            if pools[ring].held_after(task, count, floor[ring]) > sizes[ring]:
                return _finding(task, sizes[ring])
        return None

    def _at_most(self) -> Entries:
        """As if nothing finished. A join counts all that it joins."""
        weights: list[int] = []
        for call, preds in zip(self.graph.calls, self.graph.preds, strict=True):
            count = sum([weights[pred] for pred in preds])
            weights.append(count if call is None else 1)
            if isinstance(call, Task):
                yield call, count

    def _with_slowest_kernels(self, floors: list[Floors]) -> Entries:
        config, node_of = self.recording.config, self.graph.node
        windows, sizes = config.sizes("task_window"), config.sizes("dep_pool")
        wired = Demand(self.recording.calls, floors, config).most_edges(windows)
        live = [collections.deque[tuple[int, int]]() for _ in range(RINGS)]  # nodes and entries
        used, finished = [0] * RINGS, set[int]()
        for node, call in self.graph.steps():
            if isinstance(call, Accessor):
                self._finish(node, finished)
                continue
            ring = call.id.ring
            count = sum(node_of[edge.pred] not in finished for edge in next(wired)[1])
            yield call, count
            live[ring].append((node, count))
            used[ring] += count
            while used[ring] > sizes[ring] or len(live[ring]) >= windows[ring]:
                oldest, freed = live[ring].popleft()
                used[ring] -= freed
                self._finish(oldest, finished)

    def _finish(self, last: int, finished: set[int]) -> None:
        """With all that comes before it."""
        nodes = [last]
        while nodes:
            if (node := nodes.pop()) not in finished:
                finished.add(node)
                nodes += self.graph.preds[node]


def _finding(task: Task, size: int) -> Finding:
    side, ring = Side.of_call(task, "submit", ""), task.id.ring
    return Finding(
        kind="dep_pool_overflow",
        summary=f"on the device, {task} can overflow the dependency pool of ring {ring} (code 4)",
        tensor="",
        first=side,
        second=side,
        cause="late_reclaim",
        why=f"the device frees entries at most once in 64 retirements, and {size:,} may not last",
        fix=f"raise dep_pool of ring {ring} to what `tmr size` prints under this profile",
    )
