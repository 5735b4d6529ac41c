"""A chip's cores, and which ready task goes onto them next.

A set of cores is an int, with a bit for each core's number.
"""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from tmr_runtime.base.config import CORE_KINDS, LANES, Config, Topology, kind_of_lane
from tmr_runtime.base.errors import ErrorCode, FatalError
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.edges.dependencies import Edge

Placement = tuple[Task, int, int, int]  # a task, a unit of it, its core, and how soon it starts


class Blocks(msgspec.Struct, eq=False):
    """Those of one task, as they are given cores."""

    task: Task
    lanes: tuple[int, ...]  # of a MIX task
    usable: int  # the cores of the kinds that it runs on
    next_block: int = 0

    def take(self, openings: int) -> Iterator[tuple[int, int]]:
        """The next block's units, each with its core, in the first of the ``openings``."""
        first = (openings & -openings).bit_length() - 1
        unit = self.next_block * len(self.task.lanes)
        self.next_block += 1
        return enumerate([first + lane for lane in self.lanes or (0,)], unit)


Queue = collections.deque[Blocks]


class Queues(NamedTuple):
    """In the order in which they are served."""

    sync: Queue
    mix: Queue
    aic: Queue
    aiv: Queue

    @classmethod
    def empty(cls) -> "Queues":
        return cls(Queue(), Queue(), Queue(), Queue())

    def of(self, task: Task, starts_together: bool) -> Queue:
        if starts_together:
            return self.sync
        return self.mix if task.lanes[1:] else self.aic if task.lanes[0][0] == "aic" else self.aiv


class Cores:
    """Each has one slot. It is busy from the ``dispatch`` that names it until its ``release``."""

    def __init__(self, topology: Topology, max_ready: float = math.inf) -> None:
        self._max_ready = max_ready
        self._each_cluster = sum(1 << core for core in topology.cores(0))
        self._of_kind = {kind: self._on_lanes(lanes) for kind, lanes in CORE_KINDS.items()}
        self._busy_time = dict.fromkeys(CORE_KINDS, 0)
        self._idle = sum(self._of_kind.values())
        self._ready = Queues.empty()

    def enqueue(self, task: Task) -> None:
        """It is ready. Raises ``FatalError`` if its queue is full."""
        self._join(self._ready.of(task, task.sync_start), self._blocks_of(task))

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
        if not any(self._ready):
            return placed
        reserved, (sync, *others) = 0, self._ready
        while sync and not reserved:
            if self._openings(sync[0], self._idle).bit_count() >= sync[0].task.block_num:
                self._place(sync.popleft(), 0, placed)
            else:
                # Its kinds of core drain, or a stream of small tasks would starve it.
                reserved = sync[0].usable
        for queue in others:
            while queue and self._place(queue[0], reserved, placed):
                queue.popleft()
        return placed

    def _blocks_of(self, task: Task) -> Blocks:
        if len(task.lanes) == 1:
            return Blocks(task, (), self._of_kind[kind_of_lane(task.lanes[0][0])])
        lanes = tuple(LANES.index(lane) for lane, _ in task.lanes)
        return Blocks(task, lanes, self._on_lanes(lanes))

    def _join(self, queue: Queue, blocks: Blocks) -> None:
        if len(queue) >= self._max_ready:
            raise FatalError(
                ErrorCode.READY_QUEUE_OVERFLOW,
                f"{blocks.task} is ready, and its queue already holds {len(queue)} tasks, which is "
                "all that host_build_graph allows\n  fix      submit fewer tasks with more blocks "
                "each (block_num), or add_dep some of them on others",
                blocks.task.site,
            )
        queue.append(blocks)

    def _on_lanes(self, lanes: tuple[int, ...]) -> int:
        return sum(self._each_cluster << lane for lane in lanes)

    def _openings(self, blocks: Blocks, free: int) -> int:
        """A bit for each core, or for a MIX task each cluster, that could take a block."""
        if not blocks.lanes:
            return free & blocks.usable
        clusters = self._each_cluster
        for lane in blocks.lanes:
            clusters &= free >> lane
        return clusters

    def _place(self, blocks: Blocks, reserved: int, placed: list[Placement]) -> bool:
        """Place as many blocks as fit, and say whether that was all of them."""
        while blocks.next_block < blocks.task.block_num:
            if not (openings := self._openings(blocks, self._idle & ~reserved)):
                return False
            for unit, core in blocks.take(openings):
                self._idle ^= 1 << core
                placed.append((blocks.task, unit, core, costs.DISPATCH_TO_START))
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
