"""Dispatch as on the device, where each core has a second slot, and tasks can be staged early.

Both are meant to save time, and both can hang a program whose kernels wait. A block in a second
slot starts only when the one in front has ended, and never moves. A *staged* block holds its slot
before its task is ready, and its core takes nothing else meanwhile.

The device's choice among busy cores depends on its threads and their timing, so any may be taken.
"""

import collections
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from tmr_runtime.base.config import Config
from tmr_runtime.base.ids import TaskId
from tmr_runtime.calls.call import Task
from tmr_runtime.dispatch import costs
from tmr_runtime.dispatch.cores import Blocks, Cores, Placement, Queue, Queues
from tmr_runtime.dispatch.lifecycle import TaskState

_MOST_CANDIDATES = 256  # in each queue. Any more are simply not staged.


class InSlot(NamedTuple):
    """A unit that has been given a core, and cannot start yet."""

    task: Task
    unit: int
    core: int
    is_staged: bool


class Candidates:
    """Tells when a task may be staged: once all its producers allow it, and all have cores."""

    def __init__(self) -> None:
        self._launched: set[TaskId] = set()  # those that allow it, until they complete
        self._lacking: dict[TaskId, int] = {}  # how many producers a task has yet to see launched
        self._consumers = collections.defaultdict[TaskId, list[Task]](list)

    def submit(self, task: Task, producers: Iterable[TaskState]) -> bool:
        """Returns whether it may be staged at once."""
        unfinished = set()
        for producer in producers:
            if not (producer.task.early_resolve or producer.task.op == "alloc"):
                if not producer.consumed:
                    return False
            elif not producer.completed:
                unfinished.add(producer.task.id)
        if not (unfinished and task.lanes) or task.predicate:
            return False
        for producer_id in (unlaunched := unfinished - self._launched):
            self._consumers[producer_id].append(task)
            self._lacking[task.id] = len(unlaunched)
        return not unlaunched

    def launch(self, producer: Task) -> list[Task]:
        """All its blocks are in slots, and none is staged. Returns those that now may be."""
        self._launched.add(producer.id)
        consumers = self._consumers.pop(producer.id, [])
        for task in consumers:
            self._lacking[task.id] -= 1
        return [task for task in consumers if not self._lacking[task.id]]

    def forget(self, task: Task) -> None:
        """It has completed."""
        self._launched.discard(task.id)
        self._lacking.pop(task.id, None)
        self._consumers.pop(task.id, None)


class Slots(Cores):
    """
    Args:
        waiting: the cores whose units wait, kept up to date by the caller.
        seeks_hangs: of the busy cores, prefer those. Otherwise they are avoided, so that one run
            gets as far as it can.
        on_queued: told of each unit that is given a core, but cannot start.
    """

    def __init__(
        self,
        config: Config,
        waiting: Collection[int],
        seeks_hangs: bool,
        on_queued: Callable[[InSlot], None],
    ) -> None:
        super().__init__(config.topology, config.variant.max_ready)
        self._waiting, self._seeks_hangs, self._on_queued = waiting, seeks_hangs, on_queued
        self._candidates = Candidates() if config.variant.concurrent else None
        self._busy = 0  # the cores that are running a unit
        self._with_room = 0  # those of them whose second slot is free
        self._queued: dict[int, InSlot] = {}  # by core, in either slot
        self._starts: list[Placement] = []
        self._stageable = Queues.empty()
        self._early: dict[TaskId, Blocks] = {}  # those that are in those queues, or staged
        self._cores_of: dict[TaskId, int] = {}  # of a task that is partly placed, or is staged
        self._gathering: dict[TaskId, Task] = {}  # ready and sync-start, but not all in front
        self._is_draining = False  # a sync-start task is to be staged, and all else waits for that

    @property
    def queued(self) -> Sequence[InSlot]:
        return list(self._queued.values())

    @property
    def in_the_way(self) -> Task | None:
        """The task that must be placed before any that needs just one core can be."""
        first = self._stageable.sync if self._is_draining else self._ready.sync or self._ready.mix
        return first[0].task if first else None

    def submit(self, task: Task, producers: Iterable[TaskState]) -> None:
        if self._candidates and self._candidates.submit(task, producers):
            self._offer(task)

    def forget(self, task: Task) -> None:
        """It has completed."""
        if self._candidates:
            self._candidates.forget(task)

    def enqueue(self, task: Task) -> None:
        blocks = self._early.pop(task.id, None) if self._early else None
        if blocks and blocks in (queue := _queue_for(task, self._stageable)):
            self._is_draining &= not (queue is self._stageable.sync and queue[0] is blocks)
            queue.remove(blocks)
        if not blocks or blocks.next_block < task.block_num:
            self._join(_queue_for(task, self._ready), blocks or self._blocks_of(task))
        if blocks and blocks.next_block:
            self._gathering[task.id] = task
            self._ungate(task)
            if blocks.next_block == task.block_num and task.id not in self._gathering:
                self._launch(task)

    def release(self, core: int, busy_for: int) -> None:
        super().release(core, busy_for)
        self._busy &= ~(1 << core)
        self._with_room &= ~(1 << core)
        if not (behind := self._queued.get(core)):
            return
        self._idle ^= 1 << core
        if not behind.is_staged:
            self._start(*self._queued.pop(core)[:3], 0)
        elif behind.task.id in self._gathering:
            self._ungate(behind.task)
            if behind.task.id not in self._gathering:
                self._launch(behind.task)

    def dispatch(self) -> list[Placement]:
        if self._is_draining:
            self._is_draining = not self._serve_sync(self._stageable.sync, is_staged=True)
        if not self._is_draining and any(self._ready):
            self._serve(self._ready, is_staged=False)
        if self._early and not (self._is_draining or any(self._ready)):
            self._is_draining = not self._serve(self._stageable, is_staged=True)
        starts, self._starts = self._starts, []
        return starts

    def _serve(self, queues: Queues, *, is_staged: bool) -> bool:
        """Returns false if a sync-start task lacks room, which stops all other dispatch."""
        if queues.sync and not self._serve_sync(queues.sync, is_staged=is_staged):
            return False
        for may_queue in False, True:
            for queue in queues[1:]:
                while queue and self._fill(queue[0], may_queue, is_staged):
                    queue.popleft()
                if queues.mix:
                    break
        return True

    def _serve_sync(self, queue: Queue, *, is_staged: bool) -> bool:
        while queue:
            room = self._idle | self._with_room if is_staged else self._idle
            if self._openings(queue[0], room).bit_count() < queue[0].task.block_num:
                return False
            self._fill(queue.popleft(), is_staged, is_staged)
        return True

    def _fill(self, blocks: Blocks, may_queue: bool, is_staged: bool) -> bool:
        """Place as many blocks as fit, and say whether that was all of them."""
        task, own = blocks.task, self._cores_of.pop(blocks.task.id, 0)
        while blocks.next_block < task.block_num:
            openings = self._openings(blocks, self._idle)
            if not (openings := openings or (may_queue and self._busy_openings(blocks, own))):
                break
            for unit, core in blocks.take(openings):
                own |= 1 << core
                self._put(task, unit, core, is_staged)
        is_whole = blocks.next_block == task.block_num
        if is_staged or not is_whole:
            self._cores_of[task.id] = own
        elif task.early_resolve:
            self._launch(task)
        return is_whole

    def _busy_openings(self, blocks: Blocks, own: int) -> int:
        room = self._idle | self._with_room
        if not (openings := self._openings(blocks, room)):
            return 0
        harmless = self._openings(blocks, room & ~own & ~sum(1 << core for core in self._waiting))
        return (openings & ~harmless if self._seeks_hangs else harmless) or openings

    def _put(self, task: Task, unit: int, core: int, is_staged: bool) -> None:
        is_idle, self._idle = self._idle >> core & 1, self._idle & ~(1 << core)
        if is_idle and not is_staged:
            self._start(task, unit, core, costs.DISPATCH_TO_START)
            return
        self._with_room &= ~(1 << core)
        self._queued[core] = InSlot(task, unit, core, is_staged)
        self._on_queued(self._queued[core])

    def _start(self, task: Task, unit: int, core: int, delay: int) -> None:
        self._busy |= 1 << core
        self._with_room |= 1 << core
        self._starts.append((task, unit, core, delay))

    def _ungate(self, task: Task) -> None:
        """Its staged blocks may start, unless they must do so together and some cannot."""
        if starts_together(task) and self._cores_of[task.id] & self._busy:
            return
        del self._gathering[task.id]
        for slot in [slot for slot in self._queued.values() if slot.task is task]:
            if self._busy >> slot.core & 1:
                self._queued[slot.core] = slot._replace(is_staged=False)
            else:
                self._start(*self._queued.pop(slot.core)[:3], 0)

    def _launch(self, task: Task) -> None:
        self._cores_of.pop(task.id, None)
        if task.early_resolve and self._candidates:
            for consumer in self._candidates.launch(task):
                self._offer(consumer)

    def _offer(self, task: Task) -> None:
        if len(queue := _queue_for(task, self._stageable)) < _MOST_CANDIDATES:
            queue.append(self._early.setdefault(task.id, self._blocks_of(task)))


def starts_together(task: Task) -> bool:
    """Unless it is staged, it then takes only idle cores."""
    return task.sync_start and task.block_num > 1


def _queue_for(task: Task, queues: Queues) -> Queue:
    return queues.of(task, starts_together(task))
