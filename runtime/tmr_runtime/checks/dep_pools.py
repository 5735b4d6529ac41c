"""Finds dependency pools that suffice here, but not on the device, which frees them late."""

from tmr_runtime.base.ids import RINGS
from tmr_runtime.calls.call import Task
from tmr_runtime.checks.protocol import Check
from tmr_runtime.checks.waits.floors import sure_floors
from tmr_runtime.findings.finding import Finding, Side
from tmr_runtime.rings.late_reclaim import LateReclaim
from tmr_runtime.rings.sizing import Demand, Floors

_MOST_FOLLOWED = 1 << 16  # entries. Past an overflow, they can grow with the square of the tasks.


class DepPoolCheck(Check):
    def finish(self) -> None:
        recording, config = self.recording, self.recording.config
        is_real = recording.imported_edges is None and recording.finished
        if not (is_real and config.profile_name == "device" and config.variant.concurrent):
            return
        windows, pools = config.sizes("task_window"), config.sizes("dep_pool")
        edges = self._edges_if_nothing_retired()
        if sum(count for _, count in edges) <= min(pools):
            return
        floors = sure_floors(self.graph, self.handovers)
        if self._surely_fits(edges, floors):
            return
        needs, firsts = [0] * RINGS, dict[int, Task]()
        for task, held in Demand(recording.calls, floors, config).dep_entries(windows):
            ring = task.id.ring
            needs[ring] = max(needs[ring], held)
            if held > pools[ring]:
                firsts.setdefault(ring, task)
                if held > _MOST_FOLLOWED:
                    break
        is_all = max(needs) <= _MOST_FOLLOWED
        sizes = ",".join(map(str, map(max, needs, pools))) if is_all else None
        for ring, task in firsts.items():
            self.groups.add(_finding(task, needs[ring], pools[ring], sizes))

    def _edges_if_nothing_retired(self) -> list[tuple[Task, int]]:
        """At least as many for each task as it can have live. A join counts all that it joins."""
        weights: list[int] = []
        edges = []
        for call, preds in zip(self.graph.calls, self.graph.preds, strict=True):
            count = sum([weights[pred] for pred in preds])
            weights.append(count if call is None else 1)
            if isinstance(call, Task):
                edges.append((call, count))
        return edges

    def _surely_fits(self, edges: list[tuple[Task, int]], floors: list[Floors]) -> bool:
        """A bound that spares most programs the work of finding their live edges again."""
        config = self.recording.config
        pools, sizes = list(map(LateReclaim, config.sizes("task_window"))), config.sizes("dep_pool")
        for (task, count), floor in zip(edges, floors, strict=True):
            ring = task.id.ring
            if pools[ring].held_after(task, count, floor[ring]) > sizes[ring]:
                return False
        return True


def _finding(task: Task, need: int, size: int, sizes: str | None) -> Finding:
    side, ring = Side.of_call(task, "submit", ""), task.id.ring
    enough = f"at least {need} (--dep-pool {sizes})" if sizes else "what `tmr size` prints"
    return Finding(
        kind="dep_pool_overflow",
        summary=f"on the device, {task} can overflow the dependency pool of ring {ring} (code 4)",
        tensor="",
        first=side,
        second=side,
        cause="late_reclaim",
        why=f"the device frees entries at most once in 64 retirements, so the pool can need "
        f"{need:,}, and it has {size:,}",
        fix=f"raise dep_pool of ring {ring} to {enough}",
    )
