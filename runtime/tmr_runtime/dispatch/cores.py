"""A chip's cores, and which ready task goes onto them next.

A set of cores is an int, with a bit for each core's number.
"""

import collections
import math
from collections.abc import Sequence

import msgspec

from tmr_runtime.base.config import CORE_KINDS, LANES, Config, Topology, kind_of_lane
from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.edges.dependencies import Edge

Placement = tuple[Task, int, int]  # a task, one of its units, and the core for it


class _Ready(msgspec.Struct):
    task: Task
    lanes: tuple[int, ...]  # of a MIX task
    usable: int  # the cores of the kinds that it runs on
    next_block: int = 0


class Cores:
    """A core is busy from the ``dispatch`` that names it until its ``release``."""

    def __init__(self, topology: Topology, max_ready: float = math.inf) -> None:
        self._max_ready = max_ready
        self._each_cluster = sum(1 << core for core in topology.cores(0))
        self._of_kind = {kind: self._on_lanes(lanes) for kind, lanes in CORE_KINDS.items()}
        self._busy_time = dict.fromkeys(CORE_KINDS, 0)
        self._idle = sum(self._of_kind.values())
        self._sync, self._mix, self._aic, self._aiv = (
            collections.deque[_Ready]() for _ in range(4)
        )

    def enqueue(self, task: Task) -> None:
        """Raises ``FatalError`` if its queue is full."""
        if len(task.lanes) > 1:
            lanes = tuple(LANES.index(lane) for lane, _ in task.lanes)
            queue, ready = self._mix, _Ready(task, lanes, self._on_lanes(lanes))
        else:
            kind = kind_of_lane(task.lanes[0][0])
            queue = self._aic if kind == "aic" else self._aiv
            ready = _Ready(task, (), self._of_kind[kind])
        queue = self._sync if task.sync_start else queue
        if len(queue) >= self._max_ready:
            raise FatalError(
                ErrorCode.READY_QUEUE_OVERFLOW,
                f"{task} is ready, and its queue already holds {len(queue)} tasks, which is all "
                "that host_build_graph allows\n  fix      submit fewer tasks with more blocks "
                "each (block_num), or add_dep some of them on others",
                task.site,
            )
        queue.append(ready)

    def release(self, core: int, busy_for: int) -> None:
        self._idle |= 1 << core
        self._busy_time["aic" if self._of_kind["aic"] >> core & 1 else "aiv"] += busy_for

    def use(self, makespan: int) -> dict[str, float]:
        """For each kind of core, the share of ``makespan`` that they spent in kernels."""
        available = {kind: cores.bit_count() * makespan for kind, cores in self._of_kind.items()}
        return {kind: busy / (available[kind] or 1) for kind, busy in self._busy_time.items()}

    def dispatch(self) -> list[Placement]:
        """Fill idle cores: sync-start tasks first, then MIX, then AIC and AIV."""
        placed: list[Placement] = []
        if not (self._aiv or self._aic or self._mix or self._sync):
            return placed
        reserved = 0
        while self._sync and not reserved:
            first = self._sync[0]
            if self._openings(first, self._idle).bit_count() >= first.task.block_num:
                self._place(self._sync.popleft(), 0, placed)
            else:
                # Its kinds of core drain, or a stream of small tasks would starve it.
                reserved = first.usable
        for queue in self._mix, self._aic, self._aiv:
            while queue and self._place(queue[0], reserved, placed):
                queue.popleft()
        return placed

    def _on_lanes(self, lanes: tuple[int, ...]) -> int:
        return sum(self._each_cluster << lane for lane in lanes)

    def _openings(self, ready: _Ready, idle: int) -> int:
        """A bit for each core, or for a MIX task each cluster, that could take a block."""
        if not ready.lanes:
            return idle & ready.usable
        clusters = self._each_cluster
        for lane in ready.lanes:
            clusters &= idle >> lane
        return clusters

    def _place(self, ready: _Ready, reserved: int, placed: list[Placement]) -> bool:
        """Place as many blocks as fit, and say whether that was all of them."""
        task = ready.task
        while ready.next_block < task.block_num:
            openings = self._openings(ready, self._idle & ~reserved)
            if not openings:
                return False
            first = (openings & -openings).bit_length() - 1
            unit = ready.next_block * len(task.lanes)
            for lane in ready.lanes or (0,):
                self._idle ^= 1 << first + lane
                placed.append((task, unit, first + lane))
                unit += 1
            ready.next_block += 1
        return True


class GraphLimits:
    """Takes each task in submit order. What a recorded graph holds is not counted."""

    def __init__(self, config: Config) -> None:
        self._max_producers = config.variant.max_producers
        # The device queues every task that waits for nothing before it dispatches the first.
        self._at_start = Cores(config.topology, config.variant.max_ready)
        self._allocs: set[TaskId] = set()
        self._in_graphs: set[TaskId] = set()

    def admit(self, task: Task, edges: Sequence[Edge]) -> None:
        """Raises ``FatalError`` if the device has no room for ``task``."""
        if task.scope.graph:
            self._in_graphs.add(task.id)
            return
        producers = {edge.pred for edge in edges} - self._in_graphs
        if len(producers) > self._max_producers:
            raise FatalError(
                ErrorCode.DEP_POOL_OVERFLOW,
                f"{task} has {len(producers)} producers, and host_build_graph allows "
                f"{self._max_producers}\n  fix      in a manual scope, gather them with dummy "
                f"tasks of at most {self._max_producers} each, and add_dep those in their place",
                task.site,
            )
        if task.op == "alloc":
            self._allocs.add(task.id)
        elif task.lanes and not task.predicate and producers <= self._allocs:
            self._at_start.enqueue(task)
